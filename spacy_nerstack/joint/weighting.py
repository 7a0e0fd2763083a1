"""Choosing on held-out data how much the sparse model and another part count, and what to skip."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from spacy_nerstack.joint.emissions import POS, BatchScores
from spacy_nerstack.joint.graph import FactorGraph, Tagging
from spacy_nerstack.joint.held_out import HeldOut
from spacy_nerstack.lattice.calibration import calibrated_brier_score


class Weights(NamedTuple):
    """What multiplies all the sparse model's weights, and the other part's scores."""

    sparse: float
    entities: float
    pos: float


USUAL_WEIGHTS = Weights(0.25, 0.45, 0.45)  # For want of held-out data.
_SPARSE_WEIGHTS = (0.08, 0.15, 0.25, 0.4, 0.6, 0.8, 1.0)
_PART_WEIGHTS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
_SPARSE_ALONE = Weights(1.0, 0.0, 0.0)
_SKIPPED_SHARES = np.arange(1, 10) / 10


class WeightSearch:
    """Tags held-out data in many ways, from scores that are computed once.

    Ways are compared by the Brier score of their calibrated spans. It is smooth where F1 is not,
    and so is less swayed by a small set's accidents.
    """

    def __init__(
        self, graphs: Sequence[FactorGraph], part_scores: Sequence[BatchScores], held_out: HeldOut
    ) -> None:
        """There is a graph, and scores of the part, for each fold."""
        self.graphs, self.held_out = graphs, held_out
        self._scores = [
            {
                chain: [own(chain, 0, len(inputs.batch)) for own in (graph.emissions(inputs), part)]
                for chain in graph.schema.chains
            }
            for graph, part, (inputs, _) in zip(graphs, part_scores, held_out.folds, strict=True)
        ]

    def best_weights(self) -> Weights:
        """The weights with the best Brier score, and the POS weight with the best accuracy."""
        best, pos = _hill_climb(self._brier_score), self.held_out.gold.pos
        if POS not in self._scores[0] or not (pos >= 0).any():
            return best
        choices = (best._replace(pos=weight) for weight in _PART_WEIGHTS)
        return max(choices, key=lambda weights: np.count_nonzero(self._tag(weights).pos == pos))

    def min_doubt(self, weights: Weights, doubts: Sequence[np.ndarray], cost: float) -> float:
        """The doubt below which skipping loses at most the share `cost` of the part's gain."""
        full, chosen = self._brier_score(weights), 0.0
        limit = full + cost * (self._brier_score(_SPARSE_ALONE) - full)
        for doubt in np.quantile(np.concatenate(doubts), _SKIPPED_SHARES, method="lower").tolist():
            if self._brier_score(weights, [own < doubt for own in doubts]) > limit:
                break
            chosen = doubt
        return chosen

    def _tag(self, weights: Weights, skipped: Sequence[np.ndarray] = ()) -> Tagging:
        def scores(fold: int, chain: str, start: int, end: int) -> np.ndarray:
            sparse, part = (own[start:end] for own in self._scores[fold][chain])
            part = np.where(skipped[fold][start:end, None], sparse, part) if skipped else part
            return (
                weights.sparse * sparse + (weights.pos if chain == POS else weights.entities) * part
            )

        graphs = [graph.scaled(weights.sparse) for graph in self.graphs]
        return self.held_out.pooled(
            graphs[fold].decode(partial(scores, fold), allowed, inputs.batch.segments)
            for fold, (inputs, allowed) in enumerate(self.held_out.folds)
        )

    def _brier_score(self, weights: Weights, skipped: Sequence[np.ndarray] = ()) -> float:
        batch, gold, _ = self.held_out
        return calibrated_brier_score(self._tag(weights, skipped).spans, batch, gold)


def _hill_climb(loss: Callable[[Weights], float]) -> Weights:
    """Walk the grid from the usual weights to the best neighbour, until none is better."""
    losses: dict[tuple[int, int], float] = {}

    def weights_at(place: tuple[int, int]) -> Weights:
        return Weights(_SPARSE_WEIGHTS[place[0]], *[_PART_WEIGHTS[place[1]]] * 2)

    best = _SPARSE_WEIGHTS.index(USUAL_WEIGHTS.sparse), _PART_WEIGHTS.index(USUAL_WEIGHTS.entities)
    sparse_alone = len(_SPARSE_WEIGHTS) - 1, 0
    while True:
        for row, column in (sparse_alone, *product(*(range(at - 1, at + 2) for at in best))):
            on_grid = 0 <= row < len(_SPARSE_WEIGHTS) and 0 <= column < len(_PART_WEIGHTS)
            if on_grid and (row, column) not in losses:
                losses[row, column] = loss(weights_at((row, column)))
        if (better := min(losses, key=losses.__getitem__)) == best:
            return weights_at(best)
        best = better
