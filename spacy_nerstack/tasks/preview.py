"""The first sentence as it was understood, so that a user sees a misreading before training."""

from collections.abc import Sequence

from spacy.tokens import Doc

from spacy_nerstack.doc_io.gold_spans import inner_ranges, token_range
from spacy_nerstack.doc_io.sources import source_of
from spacy_nerstack.files.outputs import printable

MOST_TOKENS = 40


def first_sentence(docs: Sequence[Doc]) -> str:
    """A line to print, as in `First sentence (a.conll, line 1): [Ana Paz]PER left ?Lugo .`

    If that sentence shows no entity, a second line has the first one that does.
    """
    if not docs:
        return ""
    end = _sentence_end(docs[0], 0)
    lines = [_show("First sentence", docs[0], 0, end)]
    doc = next((doc for doc in docs if doc.ents), None)
    if doc is not None and (doc is not docs[0] or doc.ents[0].start >= end):
        start = first = doc.ents[0].start
        while start > max(0, first - MOST_TOKENS // 4) and not doc[start].is_sent_start:
            start -= 1
        lines.append(_show("First entity", doc, start, _sentence_end(doc, start)))
    return "\n".join(lines)


def _sentence_end(doc: Doc, start: int) -> int:
    limit = min(len(doc), start + MOST_TOKENS)
    return next((i for i in range(start + 1, limit) if doc[i].is_sent_start), limit)


def _show(title: str, doc: Doc, start: int, end: int) -> str:
    """Tokens are parted by spaces, and `?` marks one that is not annotated."""
    words = ["?" * (token.ent_iob == 0) + token.text[:60] for token in doc[start:end]]
    for first, stop, label in reversed([*map(token_range, doc.ents), *inner_ranges(doc)]):
        if start <= first < end:
            words[first - start] = "[" + words[first - start]
            words[min(stop, end) - 1 - start] += f"]{label}"
    if end < len(doc) and not doc[end].is_sent_start:
        words.append("...")
    source = source_of(doc, doc[start].idx)
    return printable(f"{title}{f' ({source})' if source else ''}: {' '.join(words)}")
