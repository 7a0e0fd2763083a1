"""AdaGrad with averaged weights, touching only what a step's gradient reaches.

    squares += |gradient| ** 2
    weights -= rate * gradient / sqrt(squares + EPSILON)

The saved model is a weighted average of the weights after each step. With c(t) the total
averaging weight of the steps before t, that is weights - drift / c(now), where drift sums each
change times the c at its step.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.templates import ActiveFeatures, template_number
from spacy_nerstack.joint.sparse import FeatureWeights
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.simd import LANES, add_to, aligned_rows, broadcast, load, prefetch
from spacy_nerstack.lattice.factors import UNUSED
from spacy_nerstack.sequences.batch import ranges

EPSILON = 0.1
# The norms of a token's gradient above which it changes rows, and above which it adds rows.
MIN_NORM_TO_STEP, MIN_NORM_TO_ADD = 0.1, 0.5
SMALLEST_SAVED = 0.12  # A feature with no larger weight is left out of the model.


class Accumulators(NamedTuple):
    """AdaGrad's squares, saved roughly so that a loaded model goes on with steps of their size."""

    features: dict[str, np.ndarray]  # By chain: uint8, for each row of weights.
    factors: np.ndarray
    inner: Any = None  # The Accumulators of a nested graph's inner layer.


class _Rows(NamedTuple):
    weights: np.ndarray
    drift: np.ndarray
    squares: np.ndarray  # One for each row.


class SparseAdaGrad:
    """Trains feature weights in place. A feature gets its row on the first real error it is in."""

    def __init__(
        self,
        weights: FeatureWeights,
        squares: np.ndarray,
        rates: np.ndarray,
        sharing: np.ndarray | None,
    ) -> None:
        """`rates` is by template. `sharing` maps a gradient over score columns to a row's."""
        self.weights, self.rates, self.sharing = weights, rates, sharing
        self._rows = _Rows(weights.rows, np.zeros_like(weights.rows), squares)

    def step(
        self, features: ActiveFeatures, gradient: np.ndarray, averaging_weight: float
    ) -> np.ndarray:
        """Follow `gradient`, [tokens, score columns]. Returns each token's squared norm."""
        squared_norms = np.einsum("ij,ij->i", gradient, gradient)
        tokens = (squared_norms > MIN_NORM_TO_STEP**2).nonzero()[0]
        places, starts = ranges(features.starts[tokens], features.starts[tokens + 1])
        keys, index, norms = features.keys[places], self.weights.index, squared_norms[tokens]
        rows = index.find(keys)
        may_add = (norms > MIN_NORM_TO_ADD**2).repeat(starts[1:] - starts[:-1])
        new = ((rows < 0) & may_add).nonzero()[0]
        rows[new] = index.add(keys[new])
        if index.size > len(self._rows.squares):
            self._rows = _Rows(*(_grown(array, 2 * index.size) for array in self._rows))
            self.weights.rows = self._rows.weights
        changes = gradient[tokens, 1:] if self.sharing is None else gradient[tokens] @ self.sharing
        rates = self.rates[template_number(keys)]
        _step_rows(self._rows, rows, starts, changes, norms, rates, averaging_weight)
        return squared_norms

    def keep_strongest(self, n_rows: int) -> None:
        """Forget all features but those with the largest weights. One may be added again later."""
        keys = self.weights.index.keys
        rows = self._rows.weights[: len(keys)]
        peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
        kept = np.sort(np.argsort(-peaks, kind="stable")[:n_rows])
        for array in self._rows:
            array[: len(kept)] = array[kept]
            array[len(kept) : len(keys)] = 0
        self.weights.index = KeyIndex(keys[kept])

    def averaged(
        self, averaging_weight: float, left_out: np.ndarray
    ) -> tuple[FeatureWeights, np.ndarray]:
        """The rows that matter in the order of their keys, a byte a weight, and their squares.

        `left_out` has a bool for each row.
        """
        keys = self.weights.index.keys
        every_row = self._averages(np.arange(len(keys)), averaging_weight)
        peaks = np.concatenate([np.abs(rows).max(axis=1) for rows in every_row])
        peaks[left_out] = 0
        kept = np.flatnonzero(peaks > SMALLEST_SAVED)
        kept = kept[keys[kept].argsort()]
        unit = float(peaks.max(initial=1e-6)) / 127
        rows = [np.rint(r / unit).astype(np.int8) for r in self._averages(kept, averaging_weight)]
        weights = FeatureWeights(KeyIndex(keys[kept]), np.concatenate(rows), unit)
        return weights, compress_squares(self._rows.squares[kept])

    def _averages(self, rows: np.ndarray, averaging_weight: float) -> Iterator[np.ndarray]:
        """A few rows at a time, since wide weights take gigabytes."""
        weights, drift, _ = self._rows
        for some in np.array_split(rows, len(rows) // 1024 + 1):
            yield weights[some] - drift[some] / np.float32(averaging_weight)


class FactorAdaGrad:
    """Trains the flat array of factor weights, with a rate and a square for each."""

    def __init__(self, rates: np.ndarray) -> None:
        self.rates = rates
        self.weights, self.squares, self.drift, self.gradient = np.zeros(
            (4, len(rates)), np.float32
        )

    def step(self, averaging_weight: float) -> None:
        """Follow `gradient`, and clear it."""
        self.gradient[UNUSED] = 0
        places = (self.gradient != 0).nonzero()[0]
        gradient = self.gradient[places]
        self.gradient[places] = 0
        self.squares[places] += gradient**2
        change = -self.rates[places] * gradient / np.sqrt(self.squares[places] + EPSILON)
        self.weights[places] += change
        self.drift[places] += change * averaging_weight

    def averaged(self, averaging_weight: float) -> tuple[np.ndarray, np.ndarray]:
        weights = self.weights - self.drift / np.float32(averaging_weight)
        return weights.astype(np.float16), compress_squares(self.squares)


def compress_squares(squares: np.ndarray) -> np.ndarray:
    return np.rint(np.log2(1 + squares)).astype(np.uint8)


def expand_squares(compressed: np.ndarray) -> np.ndarray:
    return np.exp2(compressed, dtype=np.float32) - 1


def _grown(array: np.ndarray, n_rows: int) -> np.ndarray:
    grown = aligned_rows(n_rows, array.shape[1]) if array.ndim > 1 else np.zeros(n_rows, np.float32)
    grown[: len(array)] = array
    return grown


@kernel
def _step_rows(
    table: _Rows,
    rows: np.ndarray,
    starts: np.ndarray,
    changes: np.ndarray,
    squared_norms: np.ndarray,
    rates: np.ndarray,
    averaging_weight: float,
) -> None:
    """Move rows by AdaGrad. Token i has `changes[i]` for rows[starts[i] : starts[i + 1]], or -1."""
    weights, drift, squares = table
    width, ahead = weights.shape[1], 8
    for token in range(len(changes)):
        for i in range(starts[token], starts[token + 1]):
            prefetch(drift, rows[min(i + ahead, len(rows) - 1)] * width)
            prefetch(squares, rows[min(i + ahead, len(rows) - 1)])
            row = rows[i]
            if row < 0:
                continue
            squares[row] += squared_norms[token]
            size = -rates[i] / math.sqrt(squares[row] + EPSILON)
            step, late = broadcast(np.float32(size)), broadcast(np.float32(size * averaging_weight))
            for lane in range(0, width, LANES):
                change = load(changes, token * width + lane)
                add_to(weights, row * width + lane, change * step)
                add_to(drift, row * width + lane, change * late)
