"""Knowing a model's own guesses when they come back as annotation.

`suggest` writes a digest of its spans into each record's `meta`, which annotation tools carry
through to their exports. Spans that still give that digest were changed by nobody. In a sheet
the digest has a column, and for brat it ends the file's name. `audit` marks its queue likewise,
with the round of review before the digest.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.overlaps import split_outermost
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText, code_points

MARK_KEY = "nerstack_suggested"
REMARK_COLUMNS = ("Confidence", "Notes")  # The last in a sheet of `suggest`, and of `audit`.
MODEL_LABELLED = "model-labelled: these entities are a pipeline's, not a person's"
_HAS_RECORDS = re.compile(r"\.(jsonl?|ndjson|[ct]sv|xls[xm])\b", re.I)
_MARKED_NAME = re.compile(r".*-(?:suggested-|(?=review))((?:review\d{1,6}-)?[0-9a-f]{12})")
_REVIEW_MARK = re.compile(r"review([1-9]\d{0,5})-(.+)")


def suggestion_mark(spans: Iterable[tuple[object, object, object]]) -> str:
    """A short digest of (start, end, label) triples, with offsets as the file writes them."""
    lines = sorted({f"{start} {end} {label}" for start, end, label in spans})
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:12]


def marks_for_doccano(spans: Sequence[tuple[int, int, str]]) -> str:
    """The spans' digest and, since doccano drops inner spans on import, the outermost ones'."""
    versions = spans, split_outermost(spans)[0]
    return " ".join(dict.fromkeys(map(suggestion_mark, versions)))


def quoted_mark(entities: Iterable[tuple[str, str]]) -> str:
    """The same for (words, label) pairs, for a sheet that has no offsets."""
    return suggestion_mark(("", " ".join(words.split()), label) for words, label in entities)


def sheet_mark(spans: Iterable[MarkedSpan]) -> str:
    """The same for a sheet that has both, of which a person may change either."""
    return suggestion_mark(
        (*span[:2], quoted_mark([(str(span.text), span.label)])) for span in spans
    )


def review_mark(review: int, digest: str) -> str:
    return f"review{review}-{digest}"


def marked_name(name: str, mark: str | None) -> str:
    if mark is None:
        return name
    return f"{name}-{mark}" if _REVIEW_MARK.fullmatch(mark) else f"{name}-suggested-{mark}"


def screen_by_name(item: SpannedText, name: str, options: ReadOptions, findings: Findings) -> None:
    if match := _MARKED_NAME.fullmatch(name):
        screen_by_mark(item, match[1], _marks(item), options, findings)


def screen_by_mark(
    item: SpannedText, mark: str, digests: Sequence[str], options: ReadOptions, findings: Findings
) -> None:
    """Leave an unchanged suggestion unknown. `digests` are those of the item's present spans."""
    item.may_be_unread = False
    if not _take_review(item, mark, digests):
        item.is_chosen = True
        if mark in digests and not options.accept_suggestions:
            _leave_unknown(item, findings)


def screen_review(item: SpannedText, record: dict, entries: list) -> bool:
    """Whether the record is from `audit`'s queue. If so, the item notes if it was changed."""
    mark = meta.get(MARK_KEY) if isinstance(meta := record.get("meta"), dict) else None
    is_review = isinstance(mark, str) and _take_review(item, mark, _marks(item))
    if is_review and item.counts_utf16:  # It has been through doccano.
        item.lacks_inner = not split_outermost(span[:3] for span in item.spans)[1]
    if is_review and _was_never_shown(record, entries):
        item.review, item.complete = -1, False
    return is_review


def _take_review(item: SpannedText, mark: str, digests: Sequence[str]) -> bool:
    if match := _REVIEW_MARK.fullmatch(mark):
        item.review = int(match[1]) if set(match[2].split()).isdisjoint(digests) else -1
        item.may_be_unread, item.is_submitted, item.is_chosen = False, True, False
    return bool(match)


def _was_never_shown(record: dict, entries: list) -> bool:
    """doccano shows no entities if it is not told their column, and then carries them along."""
    return not entries and bool(record.get("spans"))


def _leave_unknown(item: SpannedText, findings: Findings) -> None:
    item.spans, item.complete = [], False
    findings.note(
        item.line,
        "an unchanged suggestion, which nobody may have checked; left unknown. If a "
        "person approved every text here, pass --accept-suggestions",
    )


def screen_suggestion(item: SpannedText, record: dict, entries: list, findings: Findings) -> None:
    """Leave the text of an unchanged suggestion unknown, and report other guesses of a model.

    `entries` is the list in `record` that the item's spans were read from.
    """
    meta = record["meta"] if isinstance(record.get("meta"), dict) else {}
    if meta.get("agreed") is True or (
        entries and entries is record.get("ents") and _have_confidences(entries)
    ):
        findings.note(item.line, MODEL_LABELLED)
    elif MARK_KEY in meta:
        is_unchanged = set(str(meta[MARK_KEY]).split()).intersection(_marks(item))
        if is_unchanged or _was_never_shown(record, entries):
            _leave_unknown(item, findings)


def was_suggested(record: dict) -> bool:
    return isinstance(meta := record.get("meta"), dict) and bool(meta.keys() & {MARK_KEY, "agreed"})


def suggested_from(record: dict) -> str | None:
    """The file, or the row or record of it, from which `suggest` cut this record's sentence."""
    if not was_suggested(record) or "file" not in (meta := record["meta"]):
        return None
    file = str(meta["file"])
    return f"{file} #{meta.get('line')}" if _HAS_RECORDS.search(file) else file


def _marks(item: SpannedText) -> tuple[str, str]:
    """The marks of the spans as they are, and from UTF-16 offsets, which doccano returns."""
    spans = [span[:3] for span in item.spans]
    converted = [
        (*(code_points(item.text, at) if type(at) is int else at for at in (start, end)), label)
        for start, end, label in spans
    ]
    return suggestion_mark(spans), suggestion_mark(converted)  # type: ignore[arg-type]


def _have_confidences(entries: list) -> bool:
    return all(isinstance(entry, dict) and "confidence" in entry for entry in entries)
