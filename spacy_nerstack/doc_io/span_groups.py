"""Gold Docs whose annotation comes as a span group, as `spancat` takes it.

`gold_spans` says which form such a Doc has once it is settled.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE
from spacy.tokens import Doc, Span

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.overlaps import crossing, resolve_overlaps, split_outermost
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io import gold_spans
from spacy_nerstack.doc_io.gold import IOB_BEGIN, IOB_INSIDE, IOB_MISSING, IOB_OUTSIDE
from spacy_nerstack.doc_io.gold_spans import NESTED_KEY, UNKNOWN_INSIDE_KEY, token_range


def entity_group(docs: Sequence[Doc], asked: object, findings: Findings) -> str | None:
    """The span group that holds a file's entities, or None if `doc.ents` does.

    A group beside entities may be another component's annotation. So it is only read unasked if
    its outermost spans are those entities.
    """
    keys = {key for doc in docs for key in doc.spans} - {UNKNOWN_INSIDE_KEY}
    if isinstance(asked, str) and asked in keys:
        return asked
    if not keys:
        return None
    if any(doc.ents for doc in docs):
        if NESTED_KEY not in keys:
            return None
        if all(_has_outermost_as_entities(doc) for doc in docs if NESTED_KEY in doc.spans):
            return NESTED_KEY
        advice = f"--ner-column {NESTED_KEY} reads it instead"
        findings.note(0, f"span group {NESTED_KEY!r} differs from the entities; {advice}")
        return None
    if NESTED_KEY not in keys and len(keys) > 1:
        names = " and ".join(map(repr, sorted(keys)))
        raise findings.error(0, f"it has the span groups {names}. Choose one with --ner-column.")
    return NESTED_KEY if NESTED_KEY in keys else keys.pop()


def group_ranges(doc: Doc, key: str) -> list[LabelledRange]:
    """A group's distinct spans. On the same words the Doc's entity is first, then by label."""
    entities = set(map(token_range, doc.ents))
    spans = set(map(token_range, doc.spans.get(key, ())))
    return sorted(spans, key=lambda span: (span not in entities, span))


def mark_unannotated_as_outside(docs: Sequence[Doc], key: str) -> None:
    """Where groups are all the annotation, as for `spancat`, any other token is outside."""
    if not _have_entity_tags(docs):
        for doc in docs:
            if key in doc.spans:
                doc.set_ents([])


def settle_group(doc: Doc, key: str, overlap: str, findings: Findings, number: int) -> None:
    """Make the Doc's entities, and its nested spans, of those in a group."""
    lines, unusable = {}, []
    for span in group_ranges(doc, key):
        if span.label and span.start < span.end:
            lines[span] = number
        else:
            findings.fault(number, f"span {span.start}-{span.end} is empty or has no label")
            unusable.append(span)
    outermost, inner, left_over = resolve_overlaps(lines, overlap, findings)

    values = np.zeros((len(doc), 2), np.uint64)
    iob, types = values.T
    iob[doc.to_array(ENT_IOB) != IOB_MISSING] = IOB_OUTSIDE
    for start, end, _ in [*left_over, *unusable]:
        iob[start:end] = IOB_MISSING
    for start, end, label in outermost:
        iob[start:end], types[start:end] = IOB_INSIDE, doc.vocab.strings.add(label)
        iob[start] = IOB_BEGIN
    doc.from_array([ENT_IOB, ENT_TYPE], values)  # type: ignore[arg-type]
    if left_over:
        lost = [gold_spans.char_span(Span(doc, *span)) for span in left_over]
        unplaced = sorted({*gold_spans.unplaced_spans(doc), *lost})
        doc.user_data[gold_spans.UNPLACED_KEY] = list(map(tuple, unplaced))
    if overlap == "nested":
        unknown = [*map(token_range, doc.spans.get(UNKNOWN_INSIDE_KEY, ())), *left_over, *unusable]
        gold_spans.set_nested(doc, inner, unknown)
    elif left_over or key != NESTED_KEY:
        doc.spans.pop(NESTED_KEY, None)


def as_settled(docs: Sequence[Doc]) -> Sequence[Doc]:
    """Gold Docs that may not have come through our reader. Those that change are copies."""
    if not any(NESTED_KEY in doc.spans for doc in docs):
        return docs
    only_groups = not _have_entity_tags(docs) and any(doc.spans.get(NESTED_KEY) for doc in docs)
    findings, settled = Findings("the gold Docs", unit="Doc"), list(docs)
    for i, doc in enumerate(docs):
        if NESTED_KEY in doc.spans and (only_groups or crossing(gold_spans.inner_ranges(doc))):
            settled[i] = doc.copy()
            mark_unannotated_as_outside(settled[i : i + 1], NESTED_KEY)
            settle_group(settled[i], NESTED_KEY, "nested", findings, i + 1)
    for message in findings.messages():
        warnings.warn(message, stacklevel=1)
    return settled


def _have_entity_tags(docs: Sequence[Doc]) -> bool:
    return any(doc.has_annotation(ENT_IOB) for doc in docs if len(doc))


def _has_outermost_as_entities(doc: Doc) -> bool:
    spans, entities = group_ranges(doc, NESTED_KEY), set(map(token_range, doc.ents))
    crossed = crossing(spans)
    outermost, _ = split_outermost(spans)
    return entities <= set(spans) and all(s in entities or s in crossed for s in outermost)
