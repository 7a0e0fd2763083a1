"""Products of small matrices. BLAS would start threads of its own, and round by the batch."""

from typing import Any

import numpy as np

from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.simd import LANES, add_to, as_floats, broadcast, load


@kernel
def add_products(left: np.ndarray, right: np.ndarray, sums: np.ndarray, negligible: float) -> None:
    """Add left @ right to the last columns of `sums`. All are float32, and `right` is padded.

    Entries of `left` that are no larger than `negligible` cost nothing, and count as 0.
    """
    width, stride, zero = right.shape[1], sums.shape[1], np.float32(0)
    places, factors = np.empty(len(right) + 3, np.int64), np.empty(len(right) + 3, np.float32)
    for row in range(len(left)):
        count = np.uint64(0)
        for i in range(np.uint64(len(right))):
            places[count], factors[count] = np.int64(i) * width, left[row, i]
            count += np.uint64(abs(left[row, i]) > negligible)
        for i in range(3):
            places[np.int64(count) + i], factors[np.int64(count) + i] = 0, zero
        for lane in range(0, width, LANES):
            a = b = c = d = broadcast(zero)  # So that no addition waits for the one before.
            for first in range(0, np.int64(count), 4):
                a = a + _term(right, places, factors, first, lane)
                b = b + _term(right, places, factors, first + 1, lane)
                c = c + _term(right, places, factors, first + 2, lane)
                d = d + _term(right, places, factors, first + 3, lane)
            add_to(sums, (row + 1) * stride - width + lane, (a + b) + (c + d))


@inlined
def _term(right: np.ndarray, places: np.ndarray, factors: np.ndarray, i: int, lane: int) -> Any:
    return load(right, places[np.uint64(i)] + lane) * broadcast(factors[np.uint64(i)])


@kernel
def mean_rows(
    table: np.ndarray, units: np.ndarray, rows: np.ndarray, starts: np.ndarray, means: np.ndarray
) -> None:
    """Add the mean of each list of int8 rows, rows[starts[i] : starts[i + 1]], to `means`."""
    width = table.shape[1]
    for item in range(len(means)):
        for i in range(starts[item], starts[item + 1]):
            share = broadcast(np.float32(units[rows[i]] / (starts[item + 1] - starts[item])))
            for lane in range(0, width, LANES):
                add_to(
                    means,
                    item * width + lane,
                    as_floats(load(table, rows[i] * width + lane)) * share,
                )
