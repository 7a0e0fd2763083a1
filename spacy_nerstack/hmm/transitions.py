"""A TnT's trigram transitions, smoothed by deleted interpolation (Brants 2000)."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex

EDGE, UNKNOWN = 0, 1  # The state beyond either end of a sentence, and that of an unknown token.
N_RESERVED = 2
MAX_STATES = 4096  # A state takes 12 bits of a trigram's key.
MAX_CELLS = 1 << 26  # Of `Transitions.odds`.


class Transitions(NamedTuple):
    """P(c | a, b) / P(c) is odds[rows[a, b], c]. The pairs never seen share a row for each b."""

    rows: np.ndarray
    odds: np.ndarray


def count_trigrams(states: np.ndarray, sentences: np.ndarray, backwards: bool) -> np.ndarray:
    """Rows of (a, b, c, count). Two EDGE states stand before each sentence, and one after it."""
    padded = np.insert(states.astype(np.int64), sentences.repeat(2), EDGE)
    padded = padded[::-1] if backwards else padded
    index = KeyIndex(capacity=4096)
    counts = np.bincount(index.add(padded[:-2] << 24 | padded[1:-1] << 12 | padded[2:]))
    a, b, c = index.keys >> 24, index.keys >> 12 & 4095, index.keys & 4095
    wanted = (c != UNKNOWN) & ((c != EDGE) | (b >= N_RESERVED))
    return np.stack([a, b, c, counts], axis=1)[wanted].astype(np.int32)


def interpolate(trigrams: np.ndarray, n_states: int) -> Transitions:
    """P(c | a, b) = w1 P(c) + w2 P(c | b) + w3 P(c | a, b). Unknown contexts are left out."""
    a, b, c, counts = trigrams.T
    unigrams = np.bincount(c, counts, n_states)
    bigrams = np.bincount(b * n_states + c, counts, n_states**2).reshape(n_states, n_states)
    a, b, c, counts = trigrams[(a != UNKNOWN) & (b != UNKNOWN)].T
    pairs, pair_ids = np.unique(a * n_states + b, return_inverse=True)
    if (n_states + len(pairs)) * n_states > MAX_CELLS:
        raise ValueError(
            f"A member has {n_states} states in {len(pairs)} pairs, and their product may be at "
            f"most {MAX_CELLS}. Merge rare labels, or use a transformation with fewer tags."
        )
    pair_totals, totals = np.bincount(pair_ids, counts)[pair_ids], bigrams.sum(axis=1)

    # Each trigram's count goes to the n-gram order that predicts it best when it is left out.
    seen = np.stack([unigrams[c], bigrams[b, c], counts])
    out_of = np.stack([np.full(len(c), unigrams.sum()), totals[b], pair_totals])
    orders = ((seen - 1) / np.maximum(out_of - 1, 1)).argmax(axis=0)
    order_counts = np.bincount(orders, counts, 3)
    order_counts[0] = max(order_counts[0], 1)  # So that no path has probability 0.
    weights = order_counts / order_counts.sum()

    priors = np.maximum(unigrams, 1) / max(unigrams.sum(), 1)
    lower = weights[0] + weights[1] * bigrams / np.maximum(totals, 1)[:, None] / priors
    odds = lower.astype(np.float32)[np.concatenate([np.arange(n_states), pairs % n_states])]
    odds[n_states + pair_ids, c] += weights[2] * counts / pair_totals / priors[c]
    rows = np.tile(np.arange(n_states, dtype=np.int32), (n_states, 1))
    rows.ravel()[pairs] = n_states + np.arange(len(pairs))
    return Transitions(rows, odds)
