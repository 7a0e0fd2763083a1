"""AdaGrad with averaged weights, touching only what a step's gradient reaches.

With c(t) the total say of all steps before t, the average is weights - drift / c(now), where
drift sums each change times the c at its step.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from spacy_nerstack.features.templates import Fired
from spacy_nerstack.joint.emissions import Chain
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.simd import LANES, add_scaled, aligned_rows
from spacy_nerstack.lattice.factors import UNUSED
from spacy_nerstack.sequences.bilou import span_tokens

_EPSILON = 0.1
# The lengths of a token's gradient above which it changes rows, and above which it adds rows.
_WORTH_A_STEP, _WORTH_A_ROW = 0.1, 0.5
_SMALLEST_SAVED = 0.12


class RowDescent:
    """Trains a chain in place. A feature gets its row on the first real mistake that it is in."""

    def __init__(self, chain: Chain, squares: np.ndarray, direction: np.ndarray | None) -> None:
        """`direction` maps a gradient over score columns to a row's, if they differ."""
        self.chain = chain
        self.direction = direction
        self.squares = squares
        self.drift = np.zeros_like(chain.weights)

    def step(self, fired: Fired, gradient: np.ndarray, rate: float, say: float) -> None:
        sizes = np.einsum("ij,ij->i", gradient, gradient)
        tokens = (sizes > _WORTH_A_STEP**2).nonzero()[0]
        places, owners = span_tokens(fired.starts[tokens], fired.starts[tokens + 1])
        keys, index, sizes = fired.keys[places], self.chain.index, sizes[tokens]
        rows = index.find(keys)
        new = ((rows < 0) & (sizes > _WORTH_A_ROW**2)[owners]).nonzero()[0]
        rows[new] = index.add(keys[new])
        if index.size > len(self.squares):
            self.chain.weights = _grown(self.chain.weights, 2 * index.size)
            self.drift = _grown(self.drift, 2 * index.size)
            self.squares = _grown(self.squares, 2 * index.size)
        changes = (
            gradient[tokens, 1:] if self.direction is None else gradient[tokens] @ self.direction
        )
        _step_rows(
            self.chain.weights, self.drift, self.squares, rows, owners, changes, sizes, rate, say
        )

    def get_state(self, say: float) -> dict[str, Any]:
        """The averaged rows that matter, a byte for each weight, in the order of their keys."""
        keys = self.chain.index.keys
        peaks = np.concatenate(
            [np.abs(rows).max(axis=1) for rows in self._averaged(np.arange(len(keys)), say)]
        )
        kept = np.flatnonzero(peaks > _SMALLEST_SAVED)
        kept = kept[keys[kept].argsort()]
        unit = float(peaks.max(initial=1e-6)) / 127
        return {
            "keys": np.diff(keys[kept], prepend=0),
            "weights": np.concatenate(
                [np.rint(rows / unit).astype(np.int8) for rows in self._averaged(kept, say)]
            ),
            "unit": unit,
            "squares": compress_squares(self.squares[kept]),
        }

    def _averaged(self, rows: np.ndarray, say: float) -> Iterator[np.ndarray]:
        """A few rows at a time, since wide weights take gigabytes."""
        for some in np.array_split(rows, len(rows) // 4096 + 1):
            yield self.chain.weights[some] - self.drift[some] / np.float32(say)


class FactorDescent:
    def __init__(self, rates: np.ndarray) -> None:
        self.rates = rates
        self.weights, self.squares, self.drift, self.gradient = np.zeros(
            (4, len(rates)), np.float32
        )

    def step(self, say: float) -> None:
        """Follow `gradient`, and clear it."""
        self.gradient[UNUSED] = 0
        places = (self.gradient != 0).nonzero()[0]
        gradient = self.gradient[places]
        self.gradient[places] = 0
        self.squares[places] += gradient**2
        change = -self.rates[places] * gradient / np.sqrt(self.squares[places] + _EPSILON)
        self.weights[places] += change
        self.drift[places] += change * say

    def get_state(self, say: float) -> dict[str, Any]:
        averaged = self.weights - self.drift / np.float32(say)
        return {"weights": averaged.astype(np.float16), "squares": compress_squares(self.squares)}


def compress_squares(squares: np.ndarray) -> np.ndarray:
    """Saved roughly, so that a loaded model goes on with steps of the size it had reached."""
    return np.rint(np.log2(1 + squares)).astype(np.uint8)


def expand_squares(compressed: np.ndarray) -> np.ndarray:
    return np.exp2(compressed, dtype=np.float32) - 1


def _grown(array: np.ndarray, n_rows: int) -> np.ndarray:
    grown = aligned_rows(n_rows, array.shape[1]) if array.ndim > 1 else np.zeros(n_rows, np.float32)
    grown[: len(array)] = array
    return grown


@kernel
def _step_rows(
    weights: np.ndarray,
    drift: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    owners: np.ndarray,
    changes: np.ndarray,
    sizes: np.ndarray,
    rate: float,
    say: float,
) -> None:
    width = weights.shape[1]
    for i in range(len(rows)):
        row, token = rows[i], owners[i]
        if row < 0:
            continue
        squares[row] += sizes[token]
        factor = -rate / math.sqrt(squares[row] + _EPSILON)
        for lane in range(0, width, LANES):
            add_scaled(weights, row * width + lane, changes, token * width + lane, factor)
            add_scaled(drift, row * width + lane, changes, token * width + lane, factor * say)
