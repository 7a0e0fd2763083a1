"""Reading what the teacher wrote: a survey of it, samples of it, and all of it as arrays."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.overlaps import (
    choose_overlap,
    crossing,
    resolve_overlaps,
    split_outermost,
)
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.tokens import Tokenize
from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.features.lexicon import N_FOLDS
from spacy_nerstack.joint.training.labelled_text import LabelledText
from spacy_nerstack.pipeline.reader import print_warning
from spacy_nerstack.tasks.distill.raw_parts import MAX_BAD_SHARE
from spacy_nerstack.tasks.streaming import VocabLimit

_STRETCHES = 10
_PART_CHARACTERS = 50_000  # The student's batches mix a few dozen parts of this size.


class TeacherRecord(NamedTuple):
    text: str
    spans: list[LabelledRange]  # In characters.
    document: str


class TeacherLabels:
    """The teacher's output files. `renamed` maps its labels to ours, or to "" to drop them.

    Unless `overlap` is or turns out "nested", only its outermost entities are read.
    """

    def __init__(
        self, files: Sequence[Path], renamed: Mapping[str, str], overlap: str, show: Notify
    ) -> None:
        self._files, self._renamed = files, renamed
        self.is_nested = True
        entities = (record.spans for record in self._records(Counter()))
        self.is_nested = choose_overlap(overlap, entities) == "nested"
        self.n_records = self.n_characters = 0
        self.entities: Counter[str] = Counter()
        self._first_examples: list[TeacherRecord] = []  # Between them they have every label.
        failures: Counter[Path] = Counter()
        for record in self._records(failures):
            self.n_records += 1
            self.n_characters += len(record.text)
            n_labels = len(self.entities)
            self.entities.update(span.label for span in record.spans)
            if len(self.entities) > n_labels:
                self._first_examples.append(record)
        if failures:
            problem = (
                f"failed on {failures.total():,} texts, in {len(failures):,} files such as "
                f"{min(failures)}. Delete a file to have it labelled again."
            )
            if failures.total() > MAX_BAD_SHARE * (self.n_records + failures.total()):
                raise ValueError(f"The teacher {problem}")
            print_warning(f"the teacher {problem}")
        if not self.entities:
            raise ValueError(
                "The teacher set no entities in the raw text. It must write to doc.ents or, like "
                "spancat, to a span group."
            )
        counts = ", ".join(f"{label} {n:,}" for label, n in sorted(self.entities.items()))
        show(f"Teacher: {self.n_records:,} texts, with the entities {counts}.")

    def stretches(
        self, tokenize: Tokenize, share: float, max_characters: int
    ) -> list[AnnotatedText]:
        """Up to ten evenly spaced runs of texts."""
        total = self.n_records
        count = max(1, int(total * min(share, max_characters / self.n_characters)))
        n_runs = min(count, _STRETCHES)
        records = enumerate(self._records(Counter()))
        return [self._annotated(r, tokenize) for i, r in records if i * n_runs % total < count]

    def examples_of_labels(self, tokenize: Tokenize) -> list[AnnotatedText]:
        return [self._annotated(record, tokenize) for record in self._first_examples]

    def on_tokens(self, nlp: Language, labels: Sequence[str]) -> Iterator[LabelledText]:
        """All the text, in parts. `nlp` is a blank pipeline that nothing else uses."""
        pipeline, records = VocabLimit(nlp), self._records(Counter())
        size = max(1, _PART_CHARACTERS * self.n_records // self.n_characters)
        numbers, done = {label: number for number, label in enumerate(labels)}, 0
        for part in batched(records, size, strict=False):
            # Folds are tenths of the text, since neighbours share names.
            folds = 1 + (done + np.arange(len(part))) * N_FOLDS // self.n_records
            done += len(part)
            with pipeline.zone([record.text for record in part]):
                docs = [nlp.tokenizer(record.text) for record in part]
                text = _on_tokens(part, docs, numbers, folds)
            text.known_inside &= self.is_nested
            yield text

    def _records(self, failures: Counter[Path]) -> Iterator[TeacherRecord]:
        for path in self._files:
            for fields in map(json.loads, path.read_bytes().splitlines()):
                if "error" in fields:
                    failures[path] += 1
                elif fields["text"].strip():
                    # A long text file counts once in each part, and a letter is in at most two.
                    document = f"{fields['file']} {fields.get('record', path.stem)}"
                    spans = list(self._spans(fields))
                    spans = spans if self.is_nested else split_outermost(spans)[0]
                    yield TeacherRecord(fields["text"], spans, document)

    def _spans(self, fields: dict) -> Iterator[LabelledRange]:
        for span in fields["ents"]:
            label, text = self._renamed.get(span["label"], span["label"]), span["text"]
            start, end = span["end"] - len(text.lstrip()), span["start"] + len(text.rstrip())
            if label and start < end:
                yield LabelledRange(start, end, label)

    def _annotated(self, record: TeacherRecord, tokenize: Tokenize) -> AnnotatedText:
        lines, overlap = dict.fromkeys(record.spans, 0), "nested" if self.is_nested else "unknown"
        spans, crossed = resolve_overlaps(lines, overlap, Findings("the teacher's labels"))
        text = AnnotatedText(
            record.text, tokenize(record.text), spans, crossed, document=record.document
        )
        return replace(text, unknown_inside=()) if self.is_nested else text


def _on_tokens(
    records: Sequence[TeacherRecord],
    docs: Sequence[Doc],
    numbers: Mapping[str, int],
    folds: np.ndarray,
) -> LabelledText:
    """The tokens of an entity that cuts one of them, or crosses another, are unknown."""
    reading = read_docs(docs)
    shifts = np.cumsum([0, *(len(record.text) for record in records)])
    token_starts = reading.column(IDX).astype(np.int64) + reading.batch.spread(shifts[:-1])
    token_ends = token_starts + reading.column(LENGTH).astype(np.int64)
    rows = [
        (shift + start, shift + end, numbers[label])
        for shift, record in zip(shifts.tolist(), records, strict=False)
        for start, end, label in dict.fromkeys(record.spans)
        if label in numbers
    ]
    starts, ends, labels = np.array(rows, np.int64).reshape(-1, 3).T
    firsts, stops = token_ends.searchsorted(starts, side="right"), token_starts.searchsorted(ends)
    fits = np.isin(starts, token_starts) & np.isin(ends, token_ends)
    # Only a teacher such as `spancat` has entities that cross.
    if crossed := crossing(row[:2] for row in rows):
        fits &= [span not in crossed for span in zip(starts, ends, strict=True)]
    spans, known = np.stack([firsts, stops, labels], axis=1), np.ones(len(token_starts), np.bool_)
    documents = np.array([hash(record.document) for record in records])
    text = LabelledText(reading.batch, spans, known, known, folds, documents)
    return text.without_spans(~fits)
