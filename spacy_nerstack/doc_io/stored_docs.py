"""A .spacy file read as annotation: its entities or its span group, under the user's options."""

from collections.abc import Iterator
from pathlib import Path

from spacy.attrs import ENT_TYPE
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io import gold_spans
from spacy_nerstack.doc_io.gold import load_docs
from spacy_nerstack.doc_io.gold_spans import COVERAGE_KEY, UNPLACED_KEY
from spacy_nerstack.doc_io.span_groups import (
    entity_group,
    group_ranges,
    mark_unannotated_as_outside,
    settle_group,
)


class StoredFile:
    """Read in two steps, since what `--overlap` comes to depends on the spans of all files."""

    def __init__(self, path: Path, vocab: Vocab, options: ReadOptions) -> None:
        self._docs, self._untyped = load_docs(path, vocab), options.untyped
        self._findings = Findings(path, strict=options.strict, unit="Doc")
        if not self._docs:
            raise ValueError(f"{path}: no sentences found.")
        for doc in self._docs:
            if COVERAGE_KEY in doc.user_data:
                if options.untyped:
                    raise ValueError(
                        f"{path} covers only some labels, so --untyped cannot be used."
                    )
                doc.user_data[COVERAGE_KEY] = list(doc.user_data[COVERAGE_KEY])
        self._key = entity_group(self._docs, options.ner_column, self._findings)
        if self._key is not None and any(doc.spans.get(self._key) for doc in self._docs):
            mark_unannotated_as_outside(self._docs, self._key)

    @property
    def has_group(self) -> bool:
        return self._key is not None

    @property
    def is_nested(self) -> bool:
        """Whether it was saved as nested annotation, so that the choice has been made."""
        return self._key == gold_spans.NESTED_KEY and any(map(gold_spans.inner_ranges, self._docs))

    def spans(self) -> Iterator[list[LabelledRange]]:
        """Of each Doc."""
        for doc in self._docs:
            if self._key is not None and self._key in doc.spans:
                yield group_ranges(doc, self._key)
            else:
                yield list(map(gold_spans.token_range, doc.ents))

    def settled(self, overlap: str, notify: Notify) -> list[Doc]:
        for number, doc in enumerate(self._docs, 1):
            if self._key is not None and self._key in doc.spans:
                settle_group(doc, self._key, overlap, self._findings, number)
            if self._untyped:
                _remove_types(doc)
        for message in self._findings.messages():
            notify(message)
        return self._docs


def _remove_types(doc: Doc) -> None:
    is_nested, inner = gold_spans.is_nested(doc), gold_spans.inner_ranges(doc)
    types = doc.to_array([ENT_TYPE])
    types[types != 0] = doc.vocab.strings.add(UNTYPED_LABEL)
    doc.from_array([ENT_TYPE], types)  # type: ignore[arg-type]
    if unplaced := gold_spans.unplaced_spans(doc):
        doc.user_data[UNPLACED_KEY] = [(a, b, UNTYPED_LABEL) for a, b, _ in unplaced]
    if is_nested:
        untyped = {span._replace(label=UNTYPED_LABEL) for span in inner}
        untyped.difference_update(map(gold_spans.token_range, doc.ents))
        unknown = map(gold_spans.token_range, doc.spans.get(gold_spans.UNKNOWN_INSIDE_KEY, ()))
        gold_spans.set_nested(doc, sorted(untyped), unknown)
