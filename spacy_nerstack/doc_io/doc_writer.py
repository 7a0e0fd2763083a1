"""The one way from arrays to Docs."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.attrs import ENT_ID, ENT_IOB, ENT_KB_ID, ENT_TYPE, POS, TAG
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.tokens import Doc, Span, SpanGroup

from spacy_nerstack.doc_io import confidence
from spacy_nerstack.doc_io.doc_reader import Reading
from spacy_nerstack.doc_io.gold import IOB_BEGIN, IOB_INSIDE, IOB_OUTSIDE, NESTED_KEY
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.calibration import Calibration
from spacy_nerstack.lattice.nested_spans import SHALLOWEST, nested_winners
from spacy_nerstack.lattice.spans import FLOOR, LOW_FLOOR, Spans, winners
from spacy_nerstack.sequences import nesting

_ENTITY_ATTRIBUTES = [ENT_IOB, ENT_TYPE, ENT_KB_ID, ENT_ID]


@dataclass
class Prediction:
    """A model's answer for one batch."""

    reading: Reading
    labels: Sequence[str]
    spans: Spans | None  # Every likely entity, overlapping or not. None leaves entities alone.
    calibration: Calibration | None  # None if the spans come without probabilities.
    pos_labels: Sequence[str] = ()
    pos: np.ndarray | None = None
    nesting: np.ndarray | None = None  # If entities may nest: the `levels` of `nested_spans`.


@dataclass(frozen=True)
class DocWriter:
    """Decides among the likely spans, and writes the outcome."""

    overwrite: bool = False
    threshold: float = 0.0
    spans_key: str | None = None
    alternatives_key: str | None = None
    cutoff: float | None = None  # None: the calibration's.

    def __post_init__(self) -> None:
        for name, value in (("threshold", self.threshold), ("cutoff", self.cutoff or 0)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} is {value}. Give a confidence from 0 to 1.")
        if self.spans_key is not None and self.spans_key == self.alternatives_key:
            raise ValueError(f"spans_key and alternatives_key are both {self.spans_key!r}.")

    @property
    def keeps_entities(self) -> bool:
        """Whether the entities that a Doc comes with constrain the answer."""
        return not self.overwrite and self.spans_key is None

    @property
    def floor(self) -> float:
        """The least probability of a span that a model must list."""
        return FLOOR if self.cutoff is None else LOW_FLOOR

    def with_cutoff(self, cutoff: float | None) -> DocWriter:
        """A writer for which this cutoff alone decides, or for None this one."""
        return self if cutoff is None else replace(self, cutoff=cutoff, threshold=0.0)

    def write(self, prediction: Prediction) -> None:
        if prediction.spans is not None:
            self._write_spans(prediction, prediction.spans)
        if prediction.pos is not None:
            self._write_tags(prediction.reading, prediction.pos_labels, prediction.pos)

    def is_open(self, prediction: Prediction) -> np.ndarray:
        """For each of the prediction's spans, that it is not an entity which the Doc came with."""
        assert prediction.spans is not None
        reading, starts = prediction.reading, prediction.spans.bounds[:, 0]
        is_preset = reading.preset[reading.token_indices[starts]] & self.keeps_entities
        if prediction.nesting is not None:
            is_preset &= prediction.nesting[:, SHALLOWEST] == 0
        return ~is_preset

    def decide(self, prediction: Prediction, spans: Spans) -> tuple[Spans, np.ndarray, np.ndarray]:
        """The spans that are not preset, their confidences, and which become entities."""
        reading, calibration = prediction.reading, prediction.calibration
        if prediction.nesting is None:
            won = winners(spans, len(reading.batch))
        else:
            won = nested_winners(spans, prediction.nesting, len(reading.batch))
        if self.keeps_entities and np.count_nonzero(reading.preset):
            is_open = self.is_open(prediction)
            spans, won = spans.only(is_open), won[is_open]
        confidences = spans.probabilities
        if calibration is not None:
            confidences = calibration.confidence(spans.probabilities)
            cutoff = calibration.cutoff if self.cutoff is None else self.cutoff
            won &= confidences >= max(cutoff, self.threshold)
            won &= spans.probabilities >= self.floor
        return spans, confidences, won

    def _write_spans(self, prediction: Prediction, spans: Spans) -> None:
        reading, labels = prediction.reading, prediction.labels
        spans, confidences, won = self.decide(prediction, spans)
        spans, is_likely = Spans(spans.bounds, confidences), spans.probabilities >= FLOOR
        chosen = spans.only(won)
        if self.spans_key is not None:
            _write_group(reading, self.spans_key, chosen, labels)
        elif prediction.nesting is not None:
            self._write_nested(reading, chosen, labels)
        else:
            self._write_entities(reading, chosen, labels)
            for span in _located(reading, chosen, labels) if prediction.calibration else ():
                confidence.store_entity(*span)
        if self.alternatives_key is not None:
            _write_group(reading, self.alternatives_key, spans.only(~won & is_likely), labels)

    def _write_nested(self, reading: Reading, spans: Spans, labels: Sequence[str]) -> None:
        """The outermost spans become entities, and NESTED_KEY gets all, with the preset ones."""
        if self.alternatives_key == NESTED_KEY:
            raise ValueError(f"alternatives_key is {NESTED_KEY!r}, where nested entities go.")
        has_presets = self.keeps_entities and reading.preset.any()
        groups: dict[int, list[tuple[Span, float]]] = {}
        for doc in reading.docs:
            confidence.forget_spans(doc.spans.get(NESTED_KEY, ()))
            groups[id(doc)] = [
                (ent, confidence.of_span(ent) or 1.0) for ent in (doc.ents if has_presets else ())
            ]
        is_entity = nesting.depths(spans.bounds) == 0
        if has_presets:
            is_entity &= ~reading.preset[reading.token_indices[spans.bounds[:, 0]]]
        self._write_entities(reading, spans.only(is_entity), labels)
        located = zip(_located(reading, spans, labels), is_entity.tolist(), strict=True)
        for (doc, start, end, label, value), is_outermost in located:
            span = Span(doc, start, end, label, span_id=NESTED_KEY)
            confidence.store_nested(span, value, is_outermost)
            groups[id(doc)].append((span, value))
        for doc in reading.docs:
            group = groups[id(doc)]
            if has_presets:
                group.sort(key=lambda pair: pair[0].end)
            attrs = {"scores": [value for _, value in group]}
            members = [span for span, _ in group]
            doc.spans[NESTED_KEY] = SpanGroup(doc, name=NESTED_KEY, attrs=attrs, spans=members)

    def _write_entities(self, reading: Reading, spans: Spans, labels: Sequence[str]) -> None:
        for doc in reading.docs:
            if doc.user_data:
                confidence.forget_entities(doc, () if self.overwrite else doc.ents)
        values = np.zeros((len(reading.iob), len(_ENTITY_ATTRIBUTES)), np.uint64)
        hashes = _hashes(reading.docs, labels, spans.bounds[:, 2])
        _mark_entities(spans.bounds, reading.token_indices, hashes, values)
        if self.keeps_entities and np.count_nonzero(reading.preset):
            values[reading.preset] = reading.read(_ENTITY_ATTRIBUTES)[reading.preset]
        _write_array(reading, _ENTITY_ATTRIBUTES, values)

    def _write_tags(self, reading: Reading, labels: Sequence[str], pos: np.ndarray) -> None:
        names, universal = _tag_set(tuple(labels))
        numbers = np.empty(len(reading.iob), np.int64)
        numbers[:], numbers[reading.token_indices] = len(labels), pos
        values = reading.read([TAG, POS])
        hashes = _hashes(reading.docs, names, numbers)
        _mark_tags(numbers, hashes, universal, self.overwrite, values)
        _write_array(reading, [TAG, POS], values)


@functools.lru_cache(maxsize=16)
def _tag_set(labels: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    """The tags, with the one for whitespace last, and the universal POS of each, or 0."""
    # Other tag sets share a name or two with UD's; and a stray tag leaves a set universal.
    is_universal = 2 * len(POS_IDS.keys() & labels) > len(labels)
    universal = [POS_IDS.get(label, 0) * is_universal for label in (*labels, "SPACE")]
    return (*labels, "_SP"), np.array(universal, np.uint64)


def _write_array(reading: Reading, attributes: list[int | str], values: Any) -> None:
    for doc, (start, end) in zip(reading.docs, pairwise(reading.offsets.tolist()), strict=True):
        doc.from_array(attributes, values[start:end])


def _write_group(reading: Reading, key: str, spans: Spans, labels: Sequence[str]) -> None:
    for doc in reading.docs:
        confidence.forget_spans(doc.spans.get(key, ()))
        doc.spans[key] = SpanGroup(doc, name=key, attrs={"scores": []})
    for doc, start, end, label, value in _located(reading, spans, labels):
        span = Span(doc, start, end, label, span_id=key)
        doc.spans[key].append(span)
        doc.spans[key].attrs["scores"].append(value)
        confidence.store_span(span, value)


def _located(
    reading: Reading, spans: Spans, labels: Sequence[str]
) -> Iterator[tuple[Doc, int, int, str, float]]:
    """Each span's Doc, its start and end there, its label and its probability."""
    located = np.empty((4, len(spans.bounds)), np.int64)
    _locate(spans.bounds, reading.token_indices, reading.offsets, located)
    owners, starts, ends, numbers = located.tolist()
    docs, names = map(reading.docs.__getitem__, owners), map(labels.__getitem__, numbers)
    return zip(docs, starts, ends, names, spans.probabilities.tolist(), strict=True)


def _hashes(docs: Sequence[Doc], labels: Sequence[str], numbers: np.ndarray) -> np.ndarray:
    """A table of the labels' hashes, filled in for those that are among `numbers`.

    They are added on every call, since a memory zone forgets the strings first added in it.
    """
    hashes, used = np.zeros(len(labels), np.uint64), np.bincount(numbers).nonzero()[0].tolist()
    for vocab in {id(doc.vocab): doc.vocab for doc in docs}.values():
        for number in used:
            hashes[number] = vocab.strings.add(labels[number])
    return hashes


@kernel
def _mark_entities(
    bounds: np.ndarray, places: np.ndarray, hashes: np.ndarray, values: np.ndarray
) -> None:
    for t in range(len(values)):
        values[t, 0] = IOB_OUTSIDE
    for span in range(len(bounds)):
        first, last = places[bounds[span, 0]], places[bounds[span, 1] - 1]
        for t in range(first, last + 1):
            values[t, 0] = IOB_BEGIN if t == first else IOB_INSIDE
            values[t, 1] = hashes[bounds[span, 2]]


@kernel
def _mark_tags(
    numbers: np.ndarray,
    hashes: np.ndarray,
    universal: np.ndarray,
    overwrite: bool,
    values: np.ndarray,
) -> None:
    for t in range(len(values)):
        for column, new in enumerate((hashes[numbers[t]], universal[numbers[t]])):
            if new and (overwrite or not values[t, column]):
                values[t, column] = new


@kernel
def _locate(
    bounds: np.ndarray, places: np.ndarray, offsets: np.ndarray, located: np.ndarray
) -> None:
    """Fill in a column of (Doc, start, end, label) for each span. The spans are in order."""
    doc = 0
    for span in range(len(bounds)):
        first, last = places[bounds[span, 0]], places[bounds[span, 1] - 1]
        while offsets[doc + 1] <= first:
            doc += 1
        located[0, span], located[3, span] = doc, bounds[span, 2]
        located[1, span], located[2, span] = first - offsets[doc], last + 1 - offsets[doc]
