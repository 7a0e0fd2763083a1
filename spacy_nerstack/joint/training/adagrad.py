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

from spacy_nerstack.features.templates import template_number
from spacy_nerstack.joint.sparse import FeatureWeights
from spacy_nerstack.joint.training.scorer import ActiveRows
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.products import add_products
from spacy_nerstack.kernels.simd import (
    LANES,
    add_to,
    aligned_rows,
    broadcast,
    lane_sum,
    load,
    prefetch,
)
from spacy_nerstack.lattice.factors import UNUSED

EPSILON = 0.1
# The norms of a token's gradient above which it changes rows, and above which it adds rows.
MIN_NORM_TO_STEP, MIN_NORM_TO_ADD = 0.1, 0.5
_NEGLIGIBLE = 1e-4  # Of one tag's gradient.
SMALLEST_SAVED = 0.12  # A feature with no larger weight is left out of the model.


class Accumulators(NamedTuple):
    """AdaGrad's squares, saved roughly so that a loaded model goes on with steps of their size."""

    features: dict[str, np.ndarray]  # By chain: uint8, for each row of weights.
    factors: np.ndarray
    dense: dict[str, float]  # By chain.
    inner: Any = None  # The Accumulators of a nested graph's inner layer.


class _Rows(NamedTuple):
    weights: np.ndarray
    drift: np.ndarray
    squares: np.ndarray  # One for each row.


class Changes(NamedTuple):
    """What a step made of the gradient of some scored tokens."""

    squared_norms: np.ndarray  # For each of them.
    tokens: np.ndarray  # The places of those that move weights.
    rows: np.ndarray  # For each of these: the gradient of a row of weights.


class SparseAdaGrad:
    """Trains feature weights in place. A feature gets its row on the first real error it is in."""

    def __init__(
        self,
        weights: FeatureWeights,
        squares: np.ndarray,
        rates: np.ndarray,
        sharing: np.ndarray,
    ) -> None:
        """`rates` is by template. `sharing` maps a gradient over score columns to a row's,
        unless it is empty.
        """
        self.weights, self.rates, self.sharing = weights, rates, sharing
        self._rows = _Rows(weights.rows, np.zeros_like(weights.rows), squares)

    def step(
        self,
        features: ActiveRows,
        gradient: np.ndarray,
        scored: np.ndarray,
        averaging_weight: float,
    ) -> Changes:
        """Follow the rows `scored` of `gradient`, whose columns are the score columns."""
        *found, new = _list_changes(features, gradient, scored, self.sharing)
        changes, index = Changes(*found), self.weights.index
        if len(new):
            features.rows[new] = index.add(features.keys[new])
        if index.size > len(self._rows.squares):
            self._rows = _Rows(*(_grown(array, 4 * index.size) for array in self._rows))
            self.weights.rows = self._rows.weights
        _step_rows(self._rows, features, changes, self.rates, averaging_weight)
        return changes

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
        weights = FeatureWeights(
            KeyIndex(keys[kept]), np.concatenate(rows), unit, self.weights.dense
        )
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
        self._arrays = np.zeros((4, len(rates)), np.float32)
        self.weights, self.squares, self.drift, self.gradient = self._arrays

    def step(self, averaging_weight: float) -> None:
        """Follow `gradient`, and clear it."""
        _step_factors(self._arrays, self.rates, averaging_weight)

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
def _list_changes(
    features: ActiveRows, gradient: np.ndarray, scored: np.ndarray, sharing: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The fields of `Changes`, and the places of the features that are to get a row."""
    norms, tokens = np.empty(len(scored), np.float32), np.empty(len(scored), np.int64)
    new, n_tokens, n_new = np.empty(len(features.rows), np.int64), 0, 0
    stride, width = gradient.shape[1], gradient.shape[1] - 1
    for i in range(len(scored)):
        squares = broadcast(np.float32(0))
        for at in range(scored[i] * stride + 1, (scored[i] + 1) * stride, LANES):
            squares = squares + load(gradient, at) * load(gradient, at)
        norms[i] = lane_sum(squares) + gradient[scored[i], 0] ** 2
        tokens[n_tokens], n_tokens = i, n_tokens + (norms[i] > MIN_NORM_TO_STEP**2)
        if norms[i] > MIN_NORM_TO_ADD**2:
            for place in range(features.starts[i], features.starts[i + 1]):
                new[n_new], n_new = place, n_new + (features.rows[place] < 0)
    rows = np.zeros((n_tokens, width), np.float32)
    for i in range(n_tokens):
        token = scored[tokens[i]]
        if len(sharing):
            add_products(gradient[token : token + 1], sharing, rows[i : i + 1], _NEGLIGIBLE)
        for lane in range(0, 0 if len(sharing) else width, LANES):
            add_to(rows, i * width + lane, load(gradient, token * stride + 1 + lane))
    return norms, tokens[:n_tokens], rows, new[:n_new]


@kernel
def _step_rows(
    table: _Rows, features: ActiveRows, changes: Changes, rates: np.ndarray, averaging_weight: float
) -> None:
    (weights, drift, squares), (keys, rows, starts) = table, features
    width = weights.shape[1]
    for number, token in enumerate(changes.tokens):
        places = range(np.uint64(starts[token]), np.uint64(starts[token + 1]))
        for i in places:
            prefetch(squares, rows[i])
            for lane in range(0, width, LANES):
                prefetch(drift, rows[i] * width + lane)
        for i in places:
            if rows[i] < 0:
                continue
            row = np.int64(rows[i])
            squares[row] += changes.squared_norms[token]
            size = -rates[template_number(keys[i])] / math.sqrt(squares[row] + EPSILON)
            step, late = broadcast(np.float32(size)), broadcast(np.float32(size * averaging_weight))
            for lane in range(0, width, LANES):
                change = load(changes.rows, number * width + lane)
                add_to(weights, row * width + lane, change * step)
                add_to(drift, row * width + lane, change * late)


@kernel
def _step_factors(arrays: np.ndarray, rates: np.ndarray, averaging_weight: float) -> None:
    weights, squares, drift, gradient = arrays[0], arrays[1], arrays[2], arrays[3]
    gradient[UNUSED] = 0
    for i in range(np.uint64(len(rates))):
        if gradient[i]:
            squares[i] += gradient[i] ** 2
            change = -rates[i] * gradient[i] / math.sqrt(squares[i] + EPSILON)
            weights[i] += change
            drift[i] += change * averaging_weight
            gradient[i] = 0
