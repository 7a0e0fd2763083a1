"""Which of a corpus's tokens can be counted, and how it is cut into folds."""

import zlib

import numpy as np

from spacy_nerstack.corpus.batch import Batch, Gold
from spacy_nerstack.lattice import bilou


def certain_tags(batch: Batch, gold: Gold) -> np.ndarray:
    """Each token's BILOU tag, or -1 where the annotation leaves it open."""
    sets = bilou.allow_gold(batch, gold).sets
    return np.where(sets < bilou.count_tags(len(gold.labels)), sets, -1)


def split_evenly(sentences: np.ndarray, n_folds: int) -> list[int]:
    """Places in `sentences` that bound at most `n_folds` stretches of about equal length."""
    cuts = np.linspace(0, sentences[-1], n_folds + 1)
    return np.unique(sentences.searchsorted(cuts)).tolist()


def digest(batch: Batch, gold: Gold) -> int:
    """A number that tells corpora apart, whatever the order of their Docs."""
    lengths = np.fromiter(map(len, batch.words), np.int64)[batch.word_ids]
    tags = bilou.encode(gold.spans, len(batch)) + gold.known
    return zlib.crc32(np.bincount(np.minimum(lengths, 31) + 32 * tags).astype("<i8"))
