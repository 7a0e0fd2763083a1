"""Learning the matrix W of `joint/dense.py` in the same steps as the sparse features' weights."""

import numpy as np

from spacy_nerstack.features.attributes import AttributeValues
from spacy_nerstack.joint.dense import FIRST_SLOT, SHARES
from spacy_nerstack.joint.training.adagrad import EPSILON, Changes
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.products import add_products

RATE, DROPOUT = 0.05, 0.3


class DenseAdaGrad:
    """AdaGrad with one accumulator for the whole matrix, and averaging as in `adagrad.py`."""

    def __init__(self, weights: np.ndarray, square: float) -> None:
        self.weights, self.square, self._drift = weights, square, np.zeros_like(weights)

    def add_scores(
        self, values: AttributeValues, tokens: np.ndarray, seed: int, scores: np.ndarray
    ) -> np.ndarray:
        """Add the term of the batch's `tokens` under dropout. Returns the inputs, for `step`."""
        inputs = np.empty((len(tokens), len(self.weights)), np.float32)
        _gather(values, tokens, SHARES, DROPOUT, seed, inputs)
        add_products(inputs, self.weights, scores, 0.0)
        return inputs

    def step(self, inputs: np.ndarray, changes: Changes, averaging_weight: float) -> None:
        if len(changes.tokens):
            self.square += float(changes.squared_norms[changes.tokens].sum())
            size = -RATE / (self.square + EPSILON) ** 0.5
            moved = inputs[changes.tokens].T.copy()
            _step(moved, changes.rows, size, averaging_weight, self.weights, self._drift)

    def averaged(self, averaging_weight: float) -> np.ndarray:
        """Rounded as they are saved."""
        weights = self.weights - self._drift / np.float32(averaging_weight)
        return weights.astype(np.float16).astype(np.float32)


@kernel
def _gather(
    values: AttributeValues,
    tokens: np.ndarray,
    shares: np.ndarray,
    dropout: float,
    seed: int,
    inputs: np.ndarray,
) -> None:
    vectors, dropped = values.vectors, int(dropout * 2**16)
    size = np.uint64(vectors.shape[1])
    for i in range(len(tokens)):
        for slot in range(3):
            word = values.windows[tokens[i], FIRST_SLOT + slot] // np.uint32(values.words.shape[1])
            share = np.float32(shares[slot] / (1 - dropout) * (not values.caseless[tokens[i]]))
            for axis in range(size):
                seed = seed * 6364136223846793005 + 1442695040888963407
                is_kept = np.float32((seed >> 40) & 0xFFFF >= dropped)
                inputs[i, np.uint64(slot) * size + axis] = vectors[word, axis] * share * is_kept


@kernel
def _step(
    inputs: np.ndarray,
    changes: np.ndarray,
    size: float,
    averaging_weight: float,
    weights: np.ndarray,
    drift: np.ndarray,
) -> None:
    gradient = np.zeros(weights.shape, np.float32)
    add_products(inputs, changes, gradient, 0.0)
    step, late = np.float32(size), np.float32(size * averaging_weight)
    for row in range(np.uint64(len(weights))):
        for column in range(np.uint64(weights.shape[1])):
            weights[row, column] += step * gradient[row, column]
            drift[row, column] += late * gradient[row, column]
