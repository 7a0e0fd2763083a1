"""Docs that someone else has made, read as annotation: their entities, or a span group."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.attrs import ENT_IOB
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.overlaps import crossing, resolve_overlaps, split_outermost
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io import gold
from spacy_nerstack.doc_io.gold import NESTED_KEY, UNKNOWN_INSIDE_KEY, token_range
from spacy_nerstack.doc_io.spacy_internals import unpack_docs


class StoredDocs:
    """A .spacy file or given Docs. What `--overlap` makes of them depends on all other files."""

    def __init__(self, origin: Path | DocBin, vocab: Vocab, options: ReadOptions) -> None:
        name = str(origin) if isinstance(origin, Path) else "the given Docs"
        self.findings = Findings(name, strict=options.strict, unit="Doc")
        try:
            stored = DocBin().from_disk(origin) if isinstance(origin, Path) else origin
        except ValueError, KeyError, TypeError:
            raise ValueError(
                f"{name}: not a .spacy file, or a damaged one. Convert it again."
            ) from None
        self._docs = docs = unpack_docs(stored, vocab)
        if not docs:
            raise self.findings.empty_error()
        if options.untyped and any(gold.COVERAGE_KEY in doc.user_data for doc in docs):
            raise ValueError(f"{name} covers only some labels, so --untyped cannot be used.")
        self._options = options
        self.key = key = _entity_group(docs, options, self.findings)
        groups = {name for doc in docs for name in doc.spans} - {key, UNKNOWN_INSIDE_KEY}
        self.findings.pass_over("span group", sorted(groups))
        self._is_complete = key is not None and _is_all_annotation(docs, key)

    @property
    def is_nested(self) -> bool:
        """Whether it was saved as nested annotation, so that the choice has been made."""
        return self.key == NESTED_KEY and any(map(gold.inner_ranges, self._docs))

    def spans(self) -> Iterator[list[LabelledRange]]:
        """The spans of each Doc."""
        for doc in self._docs:
            has_group = self.key is not None and self.key in doc.spans
            yield _group_ranges(doc, self.key) if has_group else list(map(token_range, doc.ents))

    def number_docs(self) -> None:
        """Give each Doc that does not say where it is from its number here as its source."""
        for number, doc in enumerate(self._docs, 1):
            doc.user_data.setdefault(gold.SOURCE_KEY, (self.findings.path, "Doc", ((0, number),)))

    def resolved(self, overlap: str) -> Iterator[Doc | AnnotatedText]:
        """Each Doc as it is, or the annotation of its group."""
        for number, doc in enumerate(self._docs, 1):
            if self._options.relabels:
                self._relabel(doc)
            if self.key is None or self.key not in doc.spans:
                yield doc
                continue
            text = _text_of_group(doc, self.key, self._is_complete, overlap, self.findings, number)
            if overlap != "nested" and (text.overlapping or self.key != NESTED_KEY):
                doc.spans.pop(NESTED_KEY, None)
            yield text

    def _relabel(self, doc: Doc) -> None:
        """Rename the labels of its entities, its group, and the spans that its tokens miss."""

        def rename(label: str) -> str:
            if not (new := self._options.relabel(label)):
                self.findings.pass_over("label", [label])
            return new

        def renamed(spans: Iterable[Span]) -> list[Span]:
            return [Span(doc, s.start, s.end, new) for s in spans if (new := rename(s.label_))]

        if old := list(doc.ents):
            doc.set_ents([], outside=old, default="unmodified")
            doc.set_ents(renamed(old), default="unmodified")
        if self.key is not None and self.key in doc.spans:
            doc.spans[self.key] = renamed(doc.spans[self.key])
        data = doc.user_data
        if unplaced := data.get(gold.UNPLACED_KEY):
            data[gold.UNPLACED_KEY] = [(a, b, rename(old)) for a, b, old in unplaced if rename(old)]
        if covered := data.get(gold.COVERAGE_KEY):
            data[gold.COVERAGE_KEY] = sorted(set(map(self._options.relabel, covered)) - {""})


def with_entities_of_groups(docs: Sequence[Doc]) -> Sequence[Doc]:
    """Gold Docs that may not have come through our reader, in the form that `gold` describes."""
    if not any(NESTED_KEY in doc.spans for doc in docs):
        return docs
    is_complete = _is_all_annotation(docs, NESTED_KEY)
    findings, resolved = Findings("the gold Docs", unit="Doc"), list(docs)
    for i, doc in enumerate(docs):
        if NESTED_KEY in doc.spans and (is_complete or crossing(gold.inner_ranges(doc))):
            text = _text_of_group(doc, NESTED_KEY, is_complete, "nested", findings, i + 1)
            resolved[i] = gold.to_doc(text, doc.vocab)
    for message in findings.messages():
        warnings.warn(message, stacklevel=1)
    return resolved


def _entity_group(docs: Sequence[Doc], options: ReadOptions, findings: Findings) -> str | None:
    """The span group that holds a file's entities, or None if `doc.ents` does.

    A group beside entities may be another component's annotation. So it is only read unasked if
    its outermost spans are those entities.
    """
    keys = {key for doc in docs for key in doc.spans} - {UNKNOWN_INSIDE_KEY}
    if isinstance(asked := options.spans_key or options.ner_column, str) and asked in keys:
        return asked
    if not (keys := {key for key in keys if not options.ignores(key)}):
        return None
    if any(doc.ents for doc in docs):
        if NESTED_KEY not in keys:
            return None
        if all(_has_outermost_as_entities(doc) for doc in docs if NESTED_KEY in doc.spans):
            return NESTED_KEY
        advice = f"--spans-key {NESTED_KEY} reads it instead"
        findings.note(0, f"span group {NESTED_KEY!r} differs from the entities; {advice}")
        return None
    if NESTED_KEY not in keys and len(keys) > 1:
        names = " and ".join(map(repr, sorted(keys)))
        raise findings.error(0, f"it has the span groups {names}. Choose one with --spans-key.")
    return NESTED_KEY if NESTED_KEY in keys else keys.pop()


def _text_of_group(
    doc: Doc, key: str, is_complete: bool, overlap: str, findings: Findings, number: int
) -> AnnotatedText:
    """The Doc's annotation with a group's spans. If `is_complete`, all other tokens are O."""
    text, lines, unusable = gold.from_doc(doc), {}, []
    for span in _group_ranges(doc, key):
        if span.label and span.start < span.end:
            lines[span] = number
        else:
            findings.fault(number, f"span {span.start}-{span.end} is empty or has no label")
            unusable += [text.tokens.in_characters(span)] if span.start < span.end else []
    spans, lost = (
        [gold.trimmed(text.tokens.in_characters(span), text.text) for span in own]
        for own in resolve_overlaps(lines, overlap, findings)
    )
    unknown_inside = [*(text.unknown_inside or ()), *unusable]
    return replace(
        text,
        spans=[*spans, *(span for span in text.spans if not text.tokens.fits(span))],
        overlapping=sorted({*text.overlapping, *lost}),
        unknown=unusable if is_complete else [*text.unknown, *unusable],
        unknown_inside=unknown_inside if overlap == "nested" else None,
    )


def _group_ranges(doc: Doc, key: str | None) -> list[LabelledRange]:
    """A group's distinct spans. On the same words the Doc's entity is first, then by label."""
    entities = set(map(token_range, doc.ents))
    spans = set(map(token_range, doc.spans.get(key, ())))
    return sorted(spans, key=lambda span: (span not in entities, span))


def _is_all_annotation(docs: Sequence[Doc], key: str) -> bool:
    """Whether the Docs have spans in this group and no entity tags, as `spancat` takes them."""
    has_tags = any(doc.has_annotation(ENT_IOB) for doc in docs if len(doc))
    return not has_tags and any(doc.spans.get(key) for doc in docs)


def _has_outermost_as_entities(doc: Doc) -> bool:
    spans, entities = _group_ranges(doc, NESTED_KEY), set(map(token_range, doc.ents))
    crossed = crossing(spans)
    outermost, _ = split_outermost(spans)
    return entities <= set(spans) and all(s in entities or s in crossed for s in outermost)
