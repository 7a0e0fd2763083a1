"""Cross-validation by document: which Docs are held out together, and a batch of only some."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spacy_nerstack.sequences.batch import Batch, Gold, ranges
from spacy_nerstack.sequences.documents import documents_of_docs

N_FOLDS = 5
# Of a corpus with more entities than the first figure, only enough folds are held out to have the
# second. The others are always learnt.
_LARGE_CORPUS, _ENOUGH_ENTITIES = 2500, 1000
LARGEST_SHARE = 2 / 3  # A document with more of the tokens is held out a Doc at a time.
_MIN_FAIR_ENTITIES = 25


class DocumentFolds(NamedTuple):
    folds: np.ndarray  # For each Doc, its fold, or -1 if it is always learnt.
    groups: np.ndarray  # For each Doc, a number that those share which stay together.
    n_held: int  # So many folds, from 0, are held out in turn. It is 0 if there is too little text.
    is_fair: bool  # No Doc in a fold was chosen for being hard.

    @classmethod
    def of(cls, batch: Batch, gold: Gold, seed: int) -> DocumentFolds:
        """Deal out the documents at random. Copies stay together."""
        groups, sizes = documents_of_docs(batch, gold.documents), np.diff(batch.docs)
        if np.bincount(groups, sizes).max() > LARGEST_SHARE * len(batch):
            groups = documents_of_docs(batch, None)

        def by_group(per_doc: np.ndarray) -> np.ndarray:
            return np.bincount(groups, per_doc, len(groups))

        n_entities = np.diff(gold.spans[:, 0].searchsorted(batch.docs))
        is_annotated = by_group(np.diff(np.append(0, gold.known.cumsum())[batch.docs])) > 0
        is_dealt = is_annotated & (by_group(sizes * 0 if gold.chosen is None else gold.chosen) == 0)
        is_fair = bool((is_dealt == is_annotated).all()) or bool(
            is_dealt.sum() >= N_FOLDS and by_group(n_entities) @ is_dealt >= _MIN_FAIR_ENTITIES
        )
        dealt = np.flatnonzero(is_dealt if is_fair else is_annotated)
        dealt = np.random.default_rng(seed).permutation(dealt)
        # Those with entities come first, so that every fold gets its share of them.
        dealt = dealt[np.argsort(by_group(n_entities)[dealt] == 0, kind="stable")]
        of_groups = np.full(len(groups), -1)
        of_groups[dealt] = np.arange(len(dealt)) % N_FOLDS
        folds = of_groups[groups]
        in_folds = np.bincount(folds + 1, n_entities)[1:]
        n_held = len(in_folds)
        if in_folds.sum() > _LARGE_CORPUS:
            n_held = int(in_folds.cumsum().searchsorted(_ENOUGH_ENTITIES)) + 1
        can_learn = in_folds.any() and (in_folds < len(gold.spans)).all()
        return cls(folds, groups, n_held if can_learn else 0, is_fair)

    @property
    def is_held(self) -> np.ndarray:
        """For each Doc, whether some model is tried on it."""
        return (self.folds >= 0) & (self.folds < self.n_held)


def select_docs(batch: Batch, gold: Gold, docs: np.ndarray) -> tuple[Batch, Gold]:
    """The Docs of these numbers, in that order. Words and labels keep their numbers."""
    tokens, offsets = ranges(batch.docs[docs], batch.docs[docs + 1])
    places = np.full(len(batch) + 1, -1)
    places[tokens] = np.arange(len(tokens))

    def moved_starts(starts: np.ndarray) -> np.ndarray:
        return np.append(np.sort(places[starts][places[starts] >= 0]), len(tokens))

    def moved_spans(spans: np.ndarray) -> np.ndarray:
        spans = spans[places[spans[:, 0]] >= 0]
        spans[:, :2] += (places[spans[:, 0]] - spans[:, 0])[:, None]
        return spans[spans[:, 0].argsort(kind="stable")]

    def only(values: np.ndarray | None, kept: np.ndarray) -> np.ndarray | None:
        return None if values is None else values[kept]

    return replace(
        batch,
        word_ids=batch.word_ids[tokens],
        docs=offsets,
        sentences=moved_starts(batch.sentences),
        segments=moved_starts(batch.segments),
        gaps=batch.gaps[tokens],
        upstream_ids={name: ids[tokens] for name, ids in batch.upstream_ids.items()},
    ), replace(
        gold,
        spans=moved_spans(gold.spans),
        known=gold.known[tokens],
        covered=gold.covered[docs],
        pos=gold.pos[tokens],
        weights=only(gold.weights, docs),
        inner=moved_spans(gold.inner),
        unplaced=moved_spans(gold.unplaced),
        known_inside=only(gold.known_inside, tokens),
        documents=only(gold.documents, docs),
        chosen=only(gold.chosen, docs),
    )
