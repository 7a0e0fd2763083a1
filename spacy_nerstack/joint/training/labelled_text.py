"""Text with a teacher's or an annotator's spans, in a form that can be cut, joined and stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spacy_nerstack.lattice.spans import Spans, winners
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import span_tokens


@dataclass
class LabelledText:
    batch: Batch
    spans: np.ndarray  # int64 [spans, 3]: start, end and label number, of entities and runners-up.
    probabilities: np.ndarray  # For each span. 1 where its source gives none.
    is_entity: np.ndarray  # For each span: its source chose it.
    known: np.ndarray  # For each token, as in Gold.
    folds: np.ndarray  # For each Doc: the fold of the corpus counts that it is in.

    @classmethod
    def of_gold(cls, batch: Batch, gold: Gold, folds: np.ndarray) -> "LabelledText":
        sure = np.ones(len(gold.spans))
        return cls(batch, gold.spans, sure, sure > 0, gold.known, folds)

    @classmethod
    def joined(cls, parts: Sequence["LabelledText"]) -> "LabelledText":
        batches, numbers = [part.batch for part in parts], {}  # type: ignore[var-annotated]
        shifts = np.cumsum([0, *map(len, batches)])

        def offsets(name: str) -> np.ndarray:
            shifted = (getattr(b, name)[:-1] + at for b, at in zip(batches, shifts, strict=False))
            return np.concatenate([*shifted, shifts[-1:]])

        word_ids = [
            np.array([numbers.setdefault(w, len(numbers)) for w in b.words], np.int32)[b.word_ids]
            for b in batches
        ]
        batch = Batch(
            list(numbers),
            np.concatenate(word_ids),
            *map(offsets, ("docs", "sentences", "segments")),
            gaps=np.concatenate([b.gaps for b in batches]),
        )
        spans = [part.spans + (at, at, 0) for part, at in zip(parts, shifts, strict=False)]  # noqa: RUF005
        others = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("probabilities", "is_entity", "known", "folds")
        )
        return cls(batch, np.concatenate(spans), *others)

    def only(self, kept: np.ndarray) -> "LabelledText":
        """The tokens that are marked, which are whole sentences. Docs stay, and may be empty."""
        old, places = self.batch, np.append(0, kept.cumsum())
        changes = np.flatnonzero(kept[1:] != kept[:-1]) + 1
        whole = self.without_spans_across(changes)
        batch = replace(
            old,
            word_ids=old.word_ids[kept],
            docs=places[old.docs],
            sentences=np.unique(places[old.sentences]),
            segments=np.union1d(places[old.segments], places[changes]),
            gaps=old.gaps[kept],
        )
        text = whole._with_spans(kept[whole.spans[:, 0]])
        spans = np.column_stack([places[text.spans[:, :2]], text.spans[:, 2]])
        return replace(text, batch=batch, spans=spans, known=text.known[kept])

    def without_spans_across(self, offsets: np.ndarray) -> "LabelledText":
        """No span crosses these sorted offsets. The tokens of an entity that did are unknown."""
        starts, ends, _ = self.spans.T
        crosses = offsets.searchsorted(starts, side="right") < offsets.searchsorted(ends)
        known, lost = self.known.copy(), crosses & self.is_entity
        known[span_tokens(starts[lost], ends[lost])[0]] = False
        return replace(self._with_spans(~crosses), known=known)

    def as_gold(self, labels: tuple[str, ...], covered: np.ndarray) -> Gold:
        """`covered` is bool [docs, labels]."""
        spans, known = self.spans[self.is_entity], self.known.copy()
        spans = spans[winners(Spans(spans, 1.0 * spans[:, 1] - spans[:, 0]), len(known))]
        known[span_tokens(spans[:, 0], spans[:, 1])[0]] = True
        no_pos = np.full(len(known), -1, np.int32)
        return Gold(labels, spans[spans[:, 0].argsort()], known, covered, (), no_pos)

    def _with_spans(self, kept: np.ndarray) -> "LabelledText":
        fields = ("spans", "probabilities", "is_entity")
        return replace(self, **{name: getattr(self, name)[kept] for name in fields})
