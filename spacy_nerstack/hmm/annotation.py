"""What the counting models take from a corpus's annotation: its certain tags, and a digest."""

import zlib

import numpy as np

from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold

_MAX_RISK = 0.2  # The highest probability of an uncovered label at which a token counts as O.


def certain_tags(batch: Batch, gold: Gold) -> np.ndarray:
    """Each token's BILOU tag, or -1 where the annotation leaves it open.

    Where a Doc does not cover a label, an unmarked token might have that label. Leaving them all
    out could leave no O to count, so a token stays O if its word seldom has the label in the Docs
    that do cover it.
    """
    tags = np.where(gold.known, bilou.encode(gold.spans, len(batch)), -1)
    risk = np.zeros(len(batch))
    for label in np.flatnonzero(~gold.covered.all(axis=0)):
        covered = batch.spread(gold.covered[:, label])
        probabilities = _label_probabilities(
            batch, covered & gold.known, bilou.label_of(tags) == label
        )
        risk += probabilities[batch.word_ids] * ~covered
    tags[(tags == bilou.OUTSIDE) & (risk > _MAX_RISK)] = -1
    return tags


def _label_probabilities(batch: Batch, seen: np.ndarray, has_label: np.ndarray) -> np.ndarray:
    """P(label | word) among the `seen` tokens, backed off to the words of the same case."""
    totals = np.bincount(batch.word_ids, seen, len(batch.words))
    hits = np.bincount(batch.word_ids, seen & has_label, len(batch.words))
    cases = np.array([word[0].isupper() for word in batch.words], np.int64)
    by_case = np.bincount(cases, hits) / np.maximum(np.bincount(cases, totals), 1)
    return (hits + by_case[cases]) / (totals + 1)


def digest(batch: Batch, gold: Gold) -> int:
    """A number that tells corpora apart, whatever the order of their Docs."""
    lengths = np.fromiter(map(len, batch.words), np.int64)[batch.word_ids]
    tags = bilou.encode(gold.spans, len(batch)) + gold.known
    return zlib.crc32(np.bincount(np.minimum(lengths, 31) + 32 * tags).astype("<i8").tobytes())
