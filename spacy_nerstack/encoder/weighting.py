"""Choosing on held-out data how much the sparse model and the head each count."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from spacy_nerstack.joint.emissions import POS, BatchScores, Inputs
from spacy_nerstack.joint.graph import FactorGraph, Tagging
from spacy_nerstack.lattice.calibration import judge_spans
from spacy_nerstack.sequences.batch import Gold
from spacy_nerstack.sequences.bilou import Allowed


class Weights(NamedTuple):
    """What multiplies all the sparse model's weights, and the head's scores."""

    sparse: float
    entities: float
    pos: float

    def by_chain(self, chains: Iterable[str]) -> Mapping[str, float]:
        return {chain: self.pos if chain == POS else self.entities for chain in chains}


USUAL_WEIGHTS = Weights(0.4, 0.6, 0.6)  # For want of held-out data.
_SPARSE_WEIGHTS = (0.15, 0.25, 0.4, 0.6, 0.8, 1.0)
_HEAD_WEIGHTS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
_MIN_SPANS = 25


def choose_weights(
    graph: FactorGraph, head_scores: BatchScores, inputs: Inputs, allowed: Allowed, gold: Gold
) -> Weights:
    """The entities' weights by the Brier score of spans, then the POS weight by accuracy.

    The Brier score is smooth where F1 is not, and so is less swayed by a small set's accidents.
    The sparse model alone is one of the choices.
    """
    if len(gold.spans) < _MIN_SPANS:
        return USUAL_WEIGHTS
    chains, n_tokens = graph.schema.chains, len(inputs.batch)
    sparse, head = (
        {chain: scores(chain, 0, n_tokens) for chain in chains}
        for scores in (graph.emissions(inputs), head_scores)
    )

    def tag(weights: Weights) -> Tagging:
        of_head = weights.by_chain(chains)

        def scores(chain: str, start: int, end: int) -> np.ndarray:
            own, others = sparse[chain][start:end], head[chain][start:end]
            return weights.sparse * own + of_head[chain] * others

        return graph.scaled(weights.sparse).decode(scores, allowed, inputs.batch.segments)

    def brier_score(weights: Weights) -> float:
        """Less its value for a model that finds nothing, which is the same for all."""
        spans, correct = judge_spans(tag(weights).spans, inputs.batch, gold)
        return float(spans.probabilities @ (spans.probabilities - 2 * correct))

    best = _descend(brier_score)
    if POS not in chains or not (gold.pos >= 0).any():
        return best
    choices = (best._replace(pos=weight) for weight in _HEAD_WEIGHTS)
    return max(choices, key=lambda weights: np.count_nonzero(tag(weights).pos == gold.pos))


def _descend(loss: Callable[[Weights], float]) -> Weights:
    """Walk the grid from the usual weights to the best neighbour, until none is better."""
    losses: dict[tuple[int, int], float] = {}

    def weights_at(place: tuple[int, int]) -> Weights:
        return Weights(_SPARSE_WEIGHTS[place[0]], *[_HEAD_WEIGHTS[place[1]]] * 2)

    best = _SPARSE_WEIGHTS.index(USUAL_WEIGHTS.sparse), _HEAD_WEIGHTS.index(USUAL_WEIGHTS.entities)
    sparse_alone = len(_SPARSE_WEIGHTS) - 1, 0
    while True:
        for row, column in (sparse_alone, *product(*(range(at - 1, at + 2) for at in best))):
            on_grid = 0 <= row < len(_SPARSE_WEIGHTS) and 0 <= column < len(_HEAD_WEIGHTS)
            if on_grid and (row, column) not in losses:
                losses[row, column] = loss(weights_at((row, column)))
        if (better := min(losses, key=losses.__getitem__)) == best:
            return weights_at(best)
        best = better
