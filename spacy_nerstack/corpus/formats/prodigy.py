"""Prodigy's exports: an answer to each task, whose spans may be all of a text's or just one."""

from spacy_nerstack.corpus.formats.json_values import first_of
from spacy_nerstack.corpus.spanned_text import Offsets

ANSWERS = ("accept", "reject", "ignore")
_KEYS_OF_A_QUESTION = {"score", "rank", "priority", "pattern"}


def judges_whole_text(record: dict) -> bool:
    """The yes-or-no interface asks about the highlighted spans alone.

    Older exports do not name their interface. Manual annotation needs tokens, and the spans of
    questions have the score or pattern that chose them.
    """
    if record.get("no_missing"):
        return True
    if "_view_id" in record:
        return record["_view_id"] != "ner"
    if "answer" not in record:
        return True
    spans = [span for span in first_of(record, ("spans",), list) or () if isinstance(span, dict)]
    if "tokens" in record:
        return not any("rank" in span for span in spans)
    is_single_task = len(spans) == 1 and ("_task_hash" in record or "answer" in spans[0])
    return not is_single_task and not any(span.keys() & _KEYS_OF_A_QUESTION for span in spans)


def own_tokens(record: dict, text: str) -> Offsets | None:
    """The record's tokens, if they are pieces of its text with at most a space between them."""
    offsets, reach = [], 0
    for token in first_of(record, ("tokens",), list) or ():
        start, end = (token.get("start"), token.get("end")) if isinstance(token, dict) else (0, 0)
        if type(start) is not int or type(end) is not int or not reach <= start < end <= len(text):
            return None
        if text[reach:start] not in ("", " "):
            return None
        offsets.append((start, end))
        reach = end
    return offsets if text[reach:] in ("", " ") else None
