"""Emission scores from sparse features: the sum of a row of weights for each active feature.

In tagging, what a word adds at each place in the window is summed once, however often it comes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import WINDOW, Attributes, AttributeValues
from spacy_nerstack.features.templates import Plan, Plans, list_keys
from spacy_nerstack.joint.emissions import BatchScores, Inputs
from spacy_nerstack.kernels.index import KeyIndex, find_ids
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.simd import (
    LANES,
    MAX_INT8_TERMS,
    as_floats,
    broadcast,
    load,
    prefetch,
    store,
    sum_of_rows,
)

_BLOCK = 32  # Windows at a time, so that their keys and scores stay in the nearest cache.
_TRAINING_BLOCK = 4  # The same, for rows that are four times as large.


@dataclass
class FeatureWeights:
    """Row i belongs to key i of `index`, and adds to the score columns from 1 on."""

    index: KeyIndex
    rows: np.ndarray  # float32 in training. After it, int8 multiples of `unit`.
    unit: float
    dense: np.ndarray  # float32: the matrix of `dense.py`. It has no rows without word vectors.

    @property
    def as_floats(self) -> np.ndarray:
        return self.rows * np.float32(self.unit)

    def scaled(self, factor: float) -> FeatureWeights:
        return replace(self, unit=self.unit * factor, dense=self.dense * np.float32(factor))


@dataclass
class SparseEmissions:
    attributes: Attributes
    plans: Mapping[str, tuple[Plans, Plans]]  # By chain: for text with case, and without.
    weights: Mapping[str, FeatureWeights]

    def for_batch(self, inputs: Inputs) -> BatchScores:
        values = inputs.attribute_values(self.attributes)

        def scores(chain: str, start: int, end: int) -> np.ndarray:
            weights, caseless = self.weights[chain], values.caseless[start:end]
            table = _WeightTable(weights.index.slots, weights.rows, weights.unit)
            sums = np.empty((end - start, 1 + weights.rows.shape[1]), np.float32)
            for plans, chosen in zip(self.plans[chain], (~caseless, caseless), strict=True):
                if len(tokens := chosen.nonzero()[0]):
                    _score(plans.by_word, plans.by_token, table, values, start, tokens, sums)
            return sums

        return scores


class _WeightTable(NamedTuple):
    slots: np.ndarray
    rows: np.ndarray
    unit: float


class _Lists(NamedTuple):
    """Room for one block's features."""

    keys: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


@kernel
def _score(
    by_word: Plan,
    by_token: Plan,
    weights: _WeightTable,
    values: AttributeValues,
    start: int,
    tokens: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill the rows `tokens` of `scores`, whose first row is that of the batch's token `start`."""
    flat, windows, width = values.flat, values.windows[start:], weights.rows.shape[1]
    room = _BLOCK * max(len(by_word.features), len(by_token.features)) + 1
    lists = _Lists(
        np.empty(room, np.int64), np.empty(room, np.int32), np.zeros(_BLOCK * WINDOW + 1, np.int64)
    )
    near, word_rows = _number_words(values.words, windows, tokens)
    word_sums, ends = np.empty((len(word_rows) * WINDOW, width), np.int16), lists.starts
    for first in range(0, len(word_rows), _BLOCK):
        n_lists = _find_rows(by_word, weights, flat, word_rows[first : first + _BLOCK], lists)
        for item in range(n_lists):
            for lane in range(0, width, LANES):
                total = sum_of_rows(weights.rows, lists.rows, ends[item], ends[item + 1], lane)
                store(word_sums, (first * WINDOW + item) * width + lane, total)

    block, unit = np.empty((_BLOCK, 2 * WINDOW), np.uint32), broadcast(np.float32(weights.unit))
    for first in range(0, len(tokens), _BLOCK):
        size = min(_BLOCK, len(tokens) - first)
        for i in range(size):
            for slot in range(2 * WINDOW):
                block[i, slot] = windows[np.uint64(tokens[first + i]), slot]
            for slot in range(WINDOW):
                _prefetch_row(word_sums, near[np.uint64((first + i) * WINDOW + slot)])
        _find_rows(by_token, weights, flat, block[:size], lists)
        for i in range(size):
            token, nearest = tokens[first + i], (first + i) * WINDOW
            scores[token, 0] = 0
            for lane in range(0, width, LANES):
                # Saved pipelines' answers depend on this rounding, where POS tags tie in pruning.
                total = broadcast(np.float32(0))
                for at in range(nearest, nearest + WINDOW):
                    of_word = load(word_sums, near[np.uint64(at)] * width + lane)
                    total = total + as_floats(of_word) * unit
                own = _float_sum(weights.rows, lists.rows, ends[i], ends[i + 1], lane)
                store(scores, token * (1 + width) + 1 + lane, own * unit + total)


@inlined
def _number_words(
    words: np.ndarray, windows: np.ndarray, tokens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the words in the tokens' windows.

    Returns number * WINDOW + slot for each token and slot, and a window of one slot for each word.
    """
    numbers, word_width = np.zeros(len(words), np.int32), np.uint32(words.shape[1])
    near, distinct = np.empty(len(tokens) * WINDOW, np.int32), np.empty((len(words), 1), np.uint32)
    count = 0
    for i in range(len(tokens)):
        for slot in range(WINDOW):
            row = windows[np.uint64(tokens[i]), slot]
            word = np.uint32(row) // word_width
            if not numbers[word]:
                distinct[count, 0] = row
                count = numbers[word] = count + 1
            near[np.uint64(i * WINDOW + slot)] = (numbers[word] - 1) * WINDOW + slot
    return near, distinct[:count]


@kernel
def _find_rows(
    plan: Plan, weights: _WeightTable, flat: np.ndarray, windows: np.ndarray, lists: _Lists
) -> int:
    """List the rows of a plan's features for each window and group. Returns how many lists."""
    keys, rows, starts = lists
    starts, no_dropout = starts[: len(windows) * (len(plan.groups) - 1) + 1], np.int64(0)
    list_keys(plan, flat, windows, no_dropout, no_dropout, keys, starts)
    find_ids(weights.slots, keys[: starts[-1]], rows)
    _keep_found(weights.rows, rows, starts)
    return len(starts) - 1


@inlined
def _keep_found(weights: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> None:
    """Take each -1 out of the lists, and start to fetch the other rows."""
    count = first = np.uint64(starts[0])
    for item in range(1, len(starts)):
        for i in range(first, np.uint64(starts[item])):
            row = rows[count] = rows[i]
            count += np.uint64(row >= 0)  # Without a branch to mispredict.
        first, starts[item] = np.uint64(starts[item]), count
    for i in range(np.uint64(starts[0]), count):
        _prefetch_row(weights, rows[i])


@inlined
def _prefetch_row(table: np.ndarray, row: int) -> None:
    for at in range(row * table.shape[1], (row + 1) * table.shape[1], 64 // table.itemsize):
        prefetch(table, at)


@inlined
def _float_sum(weights: np.ndarray, rows: np.ndarray, first: int, last: int, lane: int) -> Any:
    total = broadcast(np.float32(0))
    for at in range(first, last, MAX_INT8_TERMS):
        some = sum_of_rows(weights, rows, at, min(at + MAX_INT8_TERMS, last), lane)
        total = total + as_floats(some)
    return total


@inlined
def sum_rows(weights: np.ndarray, scale: float, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The score columns of each list of float32 rows, in which -1 stands for none."""
    width, scales = weights.shape[1], broadcast(np.float32(scale))
    sums, rows = np.zeros((len(starts) - 1, 1 + width), np.float32), rows.copy()
    for first in range(0, len(sums), _TRAINING_BLOCK):
        ends = starts[first : first + _TRAINING_BLOCK + 1].copy()
        _keep_found(weights, rows, ends)
        for item in range(len(ends) - 1):
            for lane in range(0, width, LANES):
                total = sum_of_rows(weights, rows, ends[item], ends[item + 1], lane)
                store(sums, (first + item) * (1 + width) + 1 + lane, total * scales)
    return sums
