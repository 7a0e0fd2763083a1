"""One chain's features and their weights: from the features that fire to tag scores."""

from collections.abc import Sequence

import numpy as np

from spacy_nerstack.features.attributes import Attributes
from spacy_nerstack.features.templates import Fired, make_plans
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.simd import LANES, add_several, padded, prefetch

MAX_POS = 3000
_OWN_COLUMNS, _GRID = 96, 56
_BLOCK = 32  # The rows of so many lists are fetched before the first is added.


def tag_columns(n_tags: int, *, shared: bool) -> np.ndarray:
    """[tags, 2]: the score columns that add up to each tag's score. Column 0 is always zero.

    With `shared`, only the first (commonest) tags have a column of their own. The rest take one
    from each side of a grid, so that weights stay narrow for thousands of tags.
    """
    columns = np.stack([np.arange(n_tags), np.zeros(n_tags, np.int64)], axis=1)
    if shared:
        first = _OWN_COLUMNS + 1
        row, column = np.divmod(np.arange(max(n_tags - first, 0)), _GRID)
        columns[first:] = np.stack([first + column, first + _GRID + (row + column) % _GRID], axis=1)
    return columns


def row_width(columns: np.ndarray) -> int:
    return padded(int(columns.max()))


class Chain:
    """Row i of `weights` belongs to key i of `index`, and adds to the score columns from 1 on."""

    def __init__(
        self,
        templates: Sequence[str],
        layout: Attributes,
        columns: np.ndarray,
        index: KeyIndex,
        weights: np.ndarray,
        unit: float = 1.0,
    ) -> None:
        """The weights are float32 in training, and whole multiples of `unit` in int8 after it."""
        if weights.shape[1] != row_width(columns) or len(weights) < index.size:
            raise ValueError("its weights do not match its features and labels")
        self.templates = list(templates)
        self.plans = [make_plans(templates, layout, caseless=flag) for flag in (False, True)]
        self.columns = columns
        self.index = index
        self.weights = weights
        self.unit = unit
        # Empty where each tag has a column of its own, so that the sums are the scores.
        self.shared_columns = columns if columns[:, 1].any() else columns[:0]

    @property
    def float_weights(self) -> np.ndarray:
        return self.weights * np.float32(self.unit)

    def sum_rows(self, fired: Fired) -> np.ndarray:
        """The score columns for each list of features."""
        sums = np.zeros((len(fired.starts) - 1, 1 + self.weights.shape[1]), np.float32)
        add_rows(self.weights, self.unit, self.index.find(fired.keys), fired.starts, sums)
        return sums

    def tag_scores(self, sums: np.ndarray) -> np.ndarray:
        if not len(self.shared_columns):
            return sums
        scores = np.empty((len(sums), len(self.columns)), np.float32)
        expand(sums, self.columns, scores)
        return scores


@kernel
def add_rows(
    weights: np.ndarray, unit: float, rows: np.ndarray, starts: np.ndarray, sums: np.ndarray
) -> None:
    """Add each list's rows, but for -1, to the last columns of its sum. `rows` is used up."""
    width, stride, n_lists = weights.shape[1], sums.shape[1], len(starts) - 1
    ends = np.zeros(_BLOCK + 1, np.uint64)
    for first in range(0, n_lists, _BLOCK):
        size, count = min(_BLOCK, n_lists - first), np.uint64(0)
        for item in range(size):
            for i in range(np.uint64(starts[first + item]), np.uint64(starts[first + item + 1])):
                row = rows[count] = rows[i]
                count += np.uint64(row >= 0)  # Without a branch to mispredict.
                prefetch(weights, row * width)
            ends[item + 1] = count
        for item in range(size):
            for lane in range(0, width, LANES):
                at = (first + item + 1) * stride - width + lane
                add_several(sums, at, weights, lane, rows, ends[item], ends[item + 1], unit)


@kernel
def expand(sums: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
    for t in range(len(sums)):
        for tag in range(len(columns)):
            first, second = np.uint64(columns[tag, 0]), np.uint64(columns[tag, 1])
            scores[t, tag] = sums[t, first] + sums[t, second]
