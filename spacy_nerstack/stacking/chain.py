"""From each token's own tag probabilities to scores for whole sequences of BILOU tags."""

import math

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.bilou import continued_label, open_label
from spacy_nerstack.stacking.table import FLOOR

# Added to each gap's estimate, so that a token that is surely O is not carried along in an entity.
_GAP_SMOOTHING = 0.01


def chain_scores(probabilities: np.ndarray) -> np.ndarray:
    """Log scores whose sum along a legal path approximates the path's log probability.

    Neighbours both tell which label, if any, is open between them, so a plain product would count
    that twice and make long entities too sure. For a Markov chain,

        P(path) = product over tokens of P(tag) / product over gaps of P(what is open there).

    Each of the two tokens at a gap divides by the root of its own estimate.
    """
    scores = np.empty_like(probabilities)
    n_labels = 1 + bilou.label_of(probabilities.shape[1] - 1)
    _chain_scores(probabilities, np.empty((2, 1 + n_labels)), scores)
    return scores


@kernel
def _chain_scores(probabilities: np.ndarray, gaps: np.ndarray, scores: np.ndarray) -> None:
    """Fill in `chain_scores`. `gaps` is room for P(no label or each is open) around one token."""
    for i in range(len(probabilities)):
        for state in range(gaps.shape[1]):
            gaps[0, state] = gaps[1, state] = _GAP_SMOOTHING
        for tag in range(probabilities.shape[1]):
            gaps[0, 1 + continued_label(tag)] += probabilities[i, tag]
            gaps[1, 1 + open_label(tag)] += probabilities[i, tag]
        for tag in range(probabilities.shape[1]):
            both = gaps[0, 1 + continued_label(tag)] * gaps[1, 1 + open_label(tag)]
            scores[i, tag] = math.log((probabilities[i, tag] + FLOOR) / math.sqrt(both))
