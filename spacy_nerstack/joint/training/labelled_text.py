"""Text with a teacher's or an annotator's spans, in a form that can be cut, joined and stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spacy_nerstack.sequences import nesting
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import span_tokens


@dataclass
class LabelledText:
    batch: Batch
    spans: np.ndarray  # int64 [spans, 3]: start, end and label number.
    known: np.ndarray  # For each token, as in Gold.
    known_inside: np.ndarray  # Likewise. It is false throughout where the source is flat.
    folds: np.ndarray  # For each Doc: the fold of the corpus counts that it is in.
    documents: np.ndarray  # For each Doc, as in Gold.

    @classmethod
    def of_gold(cls, batch: Batch, gold: Gold, folds: np.ndarray) -> LabelledText:
        inside = np.zeros_like(gold.known) if gold.known_inside is None else gold.known_inside
        documents = np.arange(len(folds)) if gold.documents is None else gold.documents
        return cls(batch, gold.all_spans, gold.known, inside, folds, documents)

    @classmethod
    def joined(cls, parts: Sequence[LabelledText]) -> LabelledText:
        batches, numbers = [part.batch for part in parts], dict[str, int]()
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
            offsets("docs"),
            offsets("sentences"),
            offsets("segments"),
            gaps=np.concatenate([b.gaps for b in batches]),
        )
        moves = shifts[:-1, None] * np.array([1, 1, 0])
        spans = [part.spans + move for part, move in zip(parts, moves, strict=True)]
        names = "known", "known_inside", "folds", "documents"
        others = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
        return cls(batch, np.concatenate(spans), *others)

    def only(self, kept: np.ndarray) -> LabelledText:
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
        spans = whole.spans[kept[whole.spans[:, 0]]]
        spans = np.column_stack([places[spans[:, :2]], spans[:, 2]])
        known, inside = whole.known[kept], whole.known_inside[kept]
        return replace(whole, batch=batch, spans=spans, known=known, known_inside=inside)

    def without_spans_across(self, offsets: np.ndarray) -> LabelledText:
        """Without the spans that cross any of these sorted offsets."""
        starts, ends, _ = self.spans.T
        n_crossed = offsets.searchsorted(ends) - offsets.searchsorted(starts, side="right")
        return self.without_spans(np.asarray(n_crossed > 0))

    def without_spans(self, dropped: np.ndarray) -> LabelledText:
        """Without the spans that are marked, whose tokens become unknown."""
        lost, kept = self.spans[dropped], np.ones(len(self.known), np.bool_)
        kept[span_tokens(lost[:, 0], lost[:, 1])[0]] = False
        known, inside = self.known & kept, self.known_inside & kept
        return replace(self, spans=self.spans[~dropped], known=known, known_inside=inside)

    def as_gold(self, labels: tuple[str, ...], covered: np.ndarray) -> Gold:
        """The annotation, whose spans may nest but not cross. `covered` is bool [docs, labels]."""
        spans, known = self.spans, self.known.copy()
        spans = spans[np.lexsort((-spans[:, 1], spans[:, 0]))]
        known[span_tokens(spans[:, 0], spans[:, 1])[0]] = True
        is_inner, no_pos = nesting.depths(spans) > 0, np.full(len(known), -1, np.int32)
        gold = Gold(labels, spans[~is_inner], known, covered, (), no_pos)
        return replace(gold, inner=spans[is_inner], known_inside=self.known_inside)
