"""One chain's features and their weights: from attribute values to each token's candidates."""

from collections.abc import Iterator, Sequence

import numpy as np

from spacy_nerstack.joint.attributes import WINDOW, Attributes, Values
from spacy_nerstack.joint.templates import Fired, list_keys, make_plans
from spacy_nerstack.kernels.index import KeyIndex, find_ids
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.vector import LANES, add_several, padded, prefetch

MAX_POS = 3000
_OWN_COLUMNS, _GRID = 96, 56
_CHUNK, _BLOCK = 1024, 32  # So many tokens' scores, and so many tokens' keys, stay in the cache.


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
        self._is_shared = bool(columns[:, 1].any())

    @property
    def float_weights(self) -> np.ndarray:
        return self.weights * np.float32(self.unit)

    def sum_rows(self, fired: Fired) -> np.ndarray:
        """The score columns for each list of features."""
        sums = np.zeros((len(fired.starts) - 1, 1 + self.weights.shape[1]), np.float32)
        _add_rows(self.weights, self.unit, self.index.find(fired.keys), fired.starts, sums)
        return sums

    def tag_scores(self, sums: np.ndarray) -> np.ndarray:
        if not self._is_shared:
            return sums
        scores = np.empty((len(sums), len(self.columns)), np.float32)
        _expand(sums, self.columns, scores)
        return scores

    def score_chunks(
        self, values: Values, tokens: np.ndarray, caseless: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the tokens a few at a time, with their tag scores."""
        _, by_word, by_token = self.plans[caseless]
        (n_words, word_width), width = values.words.shape, self.weights.shape[1]
        model = self.index.slots, self.weights, self.unit
        word_sums = np.zeros((n_words * WINDOW, width), np.float32)
        word_rows = np.arange(0, values.words.size, word_width, dtype=np.uint32)[:, None]
        _add_features(*by_word, values.flat, word_rows, *model, word_sums)
        for start in range(0, len(tokens), _CHUNK):
            chunk = tokens[start : start + _CHUNK]
            windows = values.windows.take(chunk, axis=0)
            sums = np.zeros((len(chunk), 1 + width), np.float32)
            _add_features(*by_token, values.flat, windows, *model, sums)
            _add_near_words(word_sums, windows, word_width, sums)
            yield chunk, self.tag_scores(sums)


@kernel
def _add_features(
    features: np.ndarray,
    groups: np.ndarray,
    n_of_names: int,
    flat: np.ndarray,
    windows: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    unit: float,
    sums: np.ndarray,
) -> None:
    """Add the weights of a plan's features to `sums`, which has a row for each window and group."""
    n_groups, room = len(groups) - 1, _BLOCK * len(features) + 1
    keys, rows = np.empty(room, np.int64), np.empty(room, np.int32)
    all_starts, no_dropout = np.empty(_BLOCK * n_groups + 1, np.int64), np.int64(0)
    for first in range(0, len(windows), _BLOCK):
        some = windows[first : first + _BLOCK]
        starts = all_starts[: len(some) * n_groups + 1]
        list_keys(features, groups, n_of_names, flat, some, no_dropout, no_dropout, keys, starts)
        find_ids(slots, keys[: starts[-1]], rows)
        _add_rows(weights, unit, rows, starts, sums[first * n_groups :])


@kernel
def _add_rows(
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
def _add_near_words(
    word_sums: np.ndarray, windows: np.ndarray, word_width: int, sums: np.ndarray
) -> None:
    width, rows = word_sums.shape[1], np.empty(len(windows) * WINDOW, np.int32)
    for t in range(len(windows)):
        for i in range(WINDOW):
            row = rows[t * WINDOW + i] = windows[t, i] // np.uint32(word_width) * WINDOW + i
            prefetch(word_sums, np.int64(row) * width)
    for t in range(len(windows)):
        for lane in range(0, width, LANES):
            at = t * (1 + width) + 1 + lane
            add_several(sums, at, word_sums, lane, rows, t * WINDOW, (t + 1) * WINDOW, 1.0)


@kernel
def _expand(sums: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
    for t in range(len(sums)):
        for tag in range(len(columns)):
            first, second = np.uint64(columns[tag, 0]), np.uint64(columns[tag, 1])
            scores[t, tag] = sums[t, first] + sums[t, second]
