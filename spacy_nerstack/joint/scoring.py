"""From attribute values to each token's candidate tags, when tagging.

What a word adds at each place in the window is summed once, however often the word comes.
"""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import REACH, WINDOW, Values
from spacy_nerstack.features.templates import Plan, list_keys
from spacy_nerstack.joint.emissions import Chain, add_rows, expand
from spacy_nerstack.kernels.index import find_ids
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.simd import LANES, add_several, prefetch
from spacy_nerstack.lattice.candidates import Candidates, blank_candidates, first_allowed, keep_best
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.bilou import Allowed

_BLOCK = 32  # Windows at a time, so that their keys and scores stay in the nearest cache.


class _Weights(NamedTuple):
    slots: np.ndarray
    rows: np.ndarray
    unit: float
    shared_columns: np.ndarray


class _Lists(NamedTuple):
    """Room for one block's features."""

    keys: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


def find_candidates(
    chain: Chain,
    batch: Batch,
    values: Values,
    allowed: Allowed,
    *,
    margin: float,
    limit: int,
    anchors: np.ndarray | None = None,
) -> Candidates:
    """Score every token, and keep its tags as `prune` does."""
    kept = blank_candidates(len(batch), limit)
    anchors = first_allowed(allowed.bonus) if anchors is None else anchors
    weights = _Weights(chain.index.slots, chain.weights, chain.unit, chain.shared_columns)
    for caseless in set(values.caseless.tolist()):
        _, by_word, by_token = chain.plans[caseless]
        tokens = batch.spread(values.caseless == caseless).nonzero()[0]
        _score(by_word, by_token, weights, values, tokens, allowed, float(margin), anchors, kept)
    return kept


@kernel
def _score(
    by_word: Plan,
    by_token: Plan,
    weights: _Weights,
    values: Values,
    tokens: np.ndarray,
    allowed: Allowed,
    margin: float,
    anchors: np.ndarray,
    kept: Candidates,
) -> None:
    """`tokens` make up whole Docs, so their windows hold no other words."""
    flat, windows, words, _ = values
    word_width, width = np.uint32(words.shape[1]), weights.rows.shape[1]
    room = _BLOCK * max(len(by_word.features), len(by_token.features)) + 1
    lists = _Lists(
        np.empty(room, np.int64), np.empty(room, np.int32), np.empty(_BLOCK * WINDOW + 1, np.int64)
    )
    numbers, word_rows = _number_words(values, tokens)
    word_sums = np.zeros((len(word_rows) * WINDOW, width), np.float32)
    for first in range(0, len(word_rows), _BLOCK):
        some = word_rows[first : first + _BLOCK]
        _add_features(by_word, weights, flat, some, lists, word_sums[first * WINDOW :])

    block, near = np.empty((_BLOCK, 2 * WINDOW), np.uint32), np.empty(_BLOCK * WINDOW, np.int32)
    all_sums = np.empty((_BLOCK, 1 + width), np.float32)
    expanded = np.empty((_BLOCK, len(weights.shared_columns)), np.float32)
    for first in range(0, len(tokens), _BLOCK):
        places = tokens[first : first + _BLOCK]
        sums = all_sums[: len(places)]
        for i in range(len(places)):
            for slot in range(2 * WINDOW):
                block[i, slot] = windows[np.uint64(places[i]), slot]
            for slot in range(WINDOW):
                row = numbers[block[i, slot] // word_width] * WINDOW + slot
                near[i * WINDOW + slot] = row
                prefetch(word_sums, row * width)
        sums.fill(0)
        _add_features(by_token, weights, flat, block[: len(places)], lists, sums)
        for i in range(len(places)):
            for lane in range(0, width, LANES):
                at = i * (1 + width) + 1 + lane
                add_several(sums, at, word_sums, lane, near, i * WINDOW, (i + 1) * WINDOW, 1.0)
        if len(weights.shared_columns):
            expand(sums, weights.shared_columns, expanded)
            sums = expanded[: len(places)]
        keep_best(sums, allowed, margin, anchors, places, kept)


@inlined
def _number_words(values: Values, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the edge 0 and the tokens' words from 1, and give each number a window of one slot."""
    n_words, word_width = values.words.shape
    numbers, windows = np.zeros(n_words, np.int32), np.empty((n_words, 1), np.uint32)
    windows[0, 0], count = (n_words - 1) * word_width, 1
    for t in tokens:
        row = values.windows[t, REACH]
        word = row // np.uint32(word_width)
        if not numbers[word]:
            numbers[word], windows[count, 0] = count, row
            count += 1
    return numbers, windows[:count]


@inlined
def _add_features(
    plan: Plan,
    weights: _Weights,
    flat: np.ndarray,
    windows: np.ndarray,
    lists: _Lists,
    sums: np.ndarray,
) -> None:
    """Add the weights of a plan's features to `sums`, which has a row for each window and group."""
    keys, rows, starts = lists
    starts, no_dropout = starts[: len(windows) * (len(plan.groups) - 1) + 1], np.int64(0)
    list_keys(plan, flat, windows, no_dropout, no_dropout, keys, starts)
    find_ids(weights.slots, keys[: starts[-1]], rows)
    add_rows(weights.rows, weights.unit, rows, starts, sums)
