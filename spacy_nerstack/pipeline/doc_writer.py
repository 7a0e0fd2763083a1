"""The one way from arrays to Docs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.tokens import Doc, Span, SpanGroup

from spacy_nerstack.evaluation.calibration import Calibration
from spacy_nerstack.lattice import bilou
from spacy_nerstack.lattice.spans import Spans, winners
from spacy_nerstack.pipeline import confidence
from spacy_nerstack.pipeline import doc_reader as columns
from spacy_nerstack.pipeline.doc_reader import Reading


@dataclass
class Prediction:
    """A model's answer for one batch."""

    reading: Reading
    labels: Sequence[str]
    spans: Spans | None  # Every likely entity, overlapping or not. None leaves entities alone.
    calibration: Calibration | None  # None if the spans come without probabilities.
    pos_labels: Sequence[str] = ()
    pos: np.ndarray | None = None


@dataclass(frozen=True)
class DocWriter:
    """Decides among the likely spans, and writes the outcome."""

    overwrite: bool = False
    threshold: float = 0.0
    spans_key: str | None = None
    alternatives_key: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is {self.threshold}. Give a confidence from 0 to 1.")
        if self.spans_key is not None and self.spans_key == self.alternatives_key:
            raise ValueError(f"spans_key and alternatives_key are both {self.spans_key!r}.")

    @property
    def keeps_entities(self) -> bool:
        """Whether the entities that a Doc comes with constrain the answer."""
        return not self.overwrite and self.spans_key is None

    def write(self, prediction: Prediction) -> None:
        reading, low, high = prediction.reading, columns.TAG, columns.TAG
        if prediction.spans is not None:
            self._write_spans(prediction, prediction.spans)
            low = columns.ENT_IOB if self.spans_key is None else low
        if prediction.pos is not None:
            self._fill_tags(reading, prediction.pos_labels, prediction.pos)
            high = columns.POS + 1
        if low < high:
            values = np.ascontiguousarray(reading.tokens[:, low:high])
            offsets = reading.offsets.tolist()
            for doc, start, end in zip(reading.docs, offsets, offsets[1:], strict=False):
                doc.from_array(columns.ATTRIBUTES[low:high], values[start:end])

    def decide(self, prediction: Prediction, spans: Spans) -> tuple[Spans, np.ndarray]:
        """The spans that are not preset, with their confidences, and which become entities."""
        reading, calibration = prediction.reading, prediction.calibration
        if self.keeps_entities and reading.preset.any():
            spans = spans.only(~reading.preset[reading.places[spans.bounds[:, 0]]])
        won = winners(spans, len(reading.batch))
        if calibration is not None:
            spans = Spans(spans.bounds, calibration.confidence(spans.probabilities))
            won &= spans.probabilities >= max(calibration.cutoff, self.threshold)
        return spans, won

    def _write_spans(self, prediction: Prediction, spans: Spans) -> None:
        reading, labels, calibration = prediction.reading, prediction.labels, prediction.calibration
        spans, won = self.decide(prediction, spans)
        chosen = spans.only(won)
        if self.spans_key is not None:
            _write_group(reading, self.spans_key, chosen, labels)
        else:
            for doc in reading.docs:
                if doc.user_data:
                    confidence.forget_entities(doc, () if self.overwrite else doc.ents)
            _fill_entities(reading, chosen, labels, reading.preset & self.keeps_entities)
            if calibration is not None:
                for doc, _, _, start_char, end_char, label, value in _located(reading, chosen):
                    confidence.store_entity(doc, start_char, end_char, labels[label], value)
        if self.alternatives_key is not None:
            _write_group(reading, self.alternatives_key, spans.only(~won), labels)

    def _fill_tags(self, reading: Reading, labels: Sequence[str], pos: np.ndarray) -> None:
        spaces = ("_SP", "SPACE")
        is_universal = all(label in POS_IDS for label in labels)
        for column, space in zip((columns.TAG, columns.POS), spaces, strict=True):
            if column == columns.TAG or is_universal:
                hashes = _hashes(reading.docs, [*labels, space])
                values = np.full(len(reading.tokens), hashes[-1])
                values[reading.places] = hashes[pos]
                target = reading.tokens[:, column]
                np.copyto(target, values, where=self.overwrite or target == 0)


def _fill_entities(
    reading: Reading, spans: Spans, labels: Sequence[str], preset: np.ndarray
) -> None:
    starts, ends, numbers = spans.bounds.T
    firsts = reading.places[starts]
    inside, owners = bilou.span_tokens(firsts, reading.places[ends - 1] + 1)
    values = np.zeros((len(preset), columns.ENT_ID + 1), np.uint64)
    iob = values[:, columns.ENT_IOB]
    iob[:], iob[inside], iob[firsts] = columns.IOB_OUTSIDE, columns.IOB_INSIDE, columns.IOB_BEGIN
    values[inside, columns.ENT_TYPE] = _hashes(reading.docs, labels)[numbers][owners]
    np.copyto(reading.tokens[:, : columns.ENT_ID + 1], values, where=~preset[:, None])


def _write_group(reading: Reading, key: str, spans: Spans, labels: Sequence[str]) -> None:
    for doc in reading.docs:
        confidence.forget_grouped(doc.spans.get(key, ()))
        doc.spans[key] = SpanGroup(doc, name=key, attrs={"scores": []})
    for doc, start, end, _, _, label, value in _located(reading, spans):
        span = Span(doc, start, end, labels[label])
        doc.spans[key].append(span)
        doc.spans[key].attrs["scores"].append(value)
        confidence.store_grouped(span, value)


def _located(
    reading: Reading, spans: Spans
) -> Iterator[tuple[Doc, int, int, int, int, int, float]]:
    """Each span's Doc, token offsets, character offsets, label number and probability."""
    starts, ends, numbers = spans.bounds.T
    firsts, lasts = reading.places[starts], reading.places[ends - 1]
    owners = reading.offsets.searchsorted(firsts, side="right") - 1
    shifts = reading.offsets[owners]
    characters, lengths = reading.tokens[:, columns.IDX], reading.tokens[:, columns.LENGTH]
    return zip(
        map(reading.docs.__getitem__, owners.tolist()),
        (firsts - shifts).tolist(),
        (lasts + 1 - shifts).tolist(),
        characters[firsts].tolist(),
        (characters[lasts] + lengths[lasts]).tolist(),
        numbers.tolist(),
        spans.probabilities.tolist(),
        strict=True,
    )


def _hashes(docs: Sequence[Doc], labels: Sequence[str]) -> np.ndarray:
    """Add the labels on every call, since a memory zone forgets the strings first added in it."""
    for vocab in {id(doc.vocab): doc.vocab for doc in docs}.values():
        hashes = list(map(vocab.strings.add, labels))
    return np.array(hashes, np.uint64)
