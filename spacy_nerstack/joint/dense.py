"""Emission scores from word vectors x: the term [x(t - 1) / 2, x(t), x(t + 1) / 2] @ W."""

from collections.abc import Mapping

import numpy as np

from spacy_nerstack.features.attributes import REACH, AttributeValues
from spacy_nerstack.joint.emissions import BatchScores
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.products import add_products
from spacy_nerstack.kernels.simd import LANES, load, store

TERM = "word vectors"  # Its name in explanations.
SHARES = np.array([0.5, 1.0, 0.5], np.float32)  # Of the word before, this one and the one after.
FIRST_SLOT = REACH - 1


def dense_scores(weights: Mapping[str, np.ndarray], values: AttributeValues) -> BatchScores:
    """`weights` has each chain's W. A word is multiplied with it once for a range of tokens."""

    def scores(chain: str, start: int, end: int) -> np.ndarray:
        near = values.windows[start:end, FIRST_SLOT : FIRST_SLOT + 3] // values.words.shape[1]
        is_used = np.zeros(len(values.words), np.bool_)
        is_used[near] = True
        vectors, width = values.vectors[is_used], weights[chain].shape[1]
        by_word = np.zeros((3, len(vectors), width), np.float32)
        for share, matrix, sums in zip(SHARES, np.split(weights[chain], 3), by_word, strict=True):
            add_products(vectors, share * matrix, sums, 0.0)
        result = np.empty((end - start, 1 + width), np.float32)
        _sum_neighbours(by_word, (is_used.cumsum() - 1)[near], result)
        result *= ~values.caseless[start:end, None]
        return result

    return scores


@kernel
def _sum_neighbours(by_word: np.ndarray, near: np.ndarray, scores: np.ndarray) -> None:
    _, n_words, width = by_word.shape
    for t in range(len(scores)):
        scores[t, 0] = 0
        for lane in range(0, width, LANES):
            total = load(by_word, near[t, 0] * width + lane)
            for slot in range(1, 3):
                total = total + load(by_word, (slot * n_words + near[t, slot]) * width + lane)
            store(scores, t * (1 + width) + 1 + lane, total)
