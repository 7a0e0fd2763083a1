"""One chain's features and their weights: from attribute values to each token's candidates."""

from collections.abc import Iterator, Sequence

import numpy as np

from spacy_nerstack.joint.attributes import WINDOW, Attributes, Values
from spacy_nerstack.joint.templates import Fired, fire, make_plans
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.vector import LANES, add_scaled, padded

MAX_POS = 3000
_OWN_COLUMNS, _GRID = 96, 56
_CHUNK = 1024  # Tokens or words at a time, so that their keys stay in the cache.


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

    def sum_rows(self, fired: Fired, sums: np.ndarray | None = None) -> np.ndarray:
        """Add the weights of each list's features to the last columns of its row of `sums`."""
        if sums is None:
            sums = np.zeros((len(fired.starts) - 1, 1 + self.weights.shape[1]), np.float32)
        add_rows(self.weights, self.unit, self.index.find(fired.keys), fired.starts, sums)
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
        n_words, word_width = values.words.shape
        word_sums = np.zeros((n_words * WINDOW, self.weights.shape[1]), np.float32)
        word_rows = np.arange(0, values.words.size, word_width, dtype=np.uint32).reshape(-1, 1)
        for start in range(0, n_words, _CHUNK):
            fired = fire(by_word, values.flat, word_rows[start : start + _CHUNK])
            self.sum_rows(fired, word_sums[start * WINDOW : (start + _CHUNK) * WINDOW])
        for start in range(0, len(tokens), _CHUNK):
            chunk = tokens[start : start + _CHUNK]
            windows = values.windows.take(chunk, axis=0)
            sums = self.sum_rows(fire(by_token, values.flat, windows))
            near = windows[:, :WINDOW] // word_width * WINDOW + _SLOTS
            add_rows(
                word_sums, 1.0, near.view(np.int32).ravel(), _EVERY_WINDOW[: len(chunk) + 1], sums
            )
            yield chunk, self.tag_scores(sums)


_SLOTS = np.arange(WINDOW, dtype=np.uint32)
_EVERY_WINDOW = np.arange(_CHUNK + 1) * WINDOW


@kernel
def add_rows(
    weights: np.ndarray, unit: float, rows: np.ndarray, starts: np.ndarray, sums: np.ndarray
) -> None:
    """Rows of -1 are skipped. `rows` is used up."""
    width, stride = weights.shape[1], sums.shape[1]
    for item in range(len(starts) - 1):
        first = last = np.uint64(starts[item])
        for i in range(first, np.uint64(starts[item + 1])):  # Without a branch to mispredict.
            row = rows[last] = rows[i]
            last += np.uint64(row >= 0)
        for i in range(first, last):
            for lane in range(0, width, LANES):
                at = (item + 1) * stride - width + lane
                add_scaled(sums, at, weights, rows[i] * width + lane, unit)


@kernel
def _expand(sums: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
    for t in range(len(sums)):
        for tag in range(len(columns)):
            first, second = np.uint64(columns[tag, 0]), np.uint64(columns[tag, 1])
            scores[t, tag] = sums[t, first] + sums[t, second]
