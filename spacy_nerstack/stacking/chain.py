"""From each token's own tag probabilities to scores for whole sequences of BILOU tags."""

import math

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.bilou import continued_label, open_label
from spacy_nerstack.stacking.table import FLOOR

_DOUBT = 0.01  # Keeps a token that is surely outside from being carried along inside an entity.


def chain_scores(chances: np.ndarray) -> np.ndarray:
    """Log scores whose sum along a legal path approximates the path's log probability.

    Neighbours both tell which label, if any, is open between them, so a plain product would count
    that twice and make long entities too sure. For a Markov chain,

        P(path) = product over tokens of P(tag) / product over gaps of P(what is open there).

    Each of the two tokens at a gap divides by the root of its own estimate.
    """
    scores = np.empty_like(chances)
    _chain_scores(chances, np.empty((2, 1 + chances.shape[1] // 4)), scores)
    return scores


@kernel
def _chain_scores(chances: np.ndarray, gaps: np.ndarray, scores: np.ndarray) -> None:
    for i in range(len(chances)):
        for state in range(gaps.shape[1]):
            gaps[0, state] = gaps[1, state] = _DOUBT
        for tag in range(chances.shape[1]):
            gaps[0, 1 + continued_label(tag)] += chances[i, tag]
            gaps[1, 1 + open_label(tag)] += chances[i, tag]
        for tag in range(chances.shape[1]):
            both = gaps[0, 1 + continued_label(tag)] * gaps[1, 1 + open_label(tag)]
            scores[i, tag] = math.log((chances[i, tag] + FLOOR) / math.sqrt(both))
