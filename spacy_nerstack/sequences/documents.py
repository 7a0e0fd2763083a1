"""Counting in how many documents something occurs, which decides whether a model may keep it.

A letter repeats its patient's name, so neither sentences nor Docs are a safe unit.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.copies import fingerprints, first_places

MIN_DOCUMENTS = 3


def number_documents(batch: Batch, ids: np.ndarray | None) -> np.ndarray:
    """For each token, the number of its document."""
    return batch.spread(documents_of_docs(batch, ids))


def documents_of_docs(batch: Batch, ids: np.ndarray | None) -> np.ndarray:
    """For each Doc, the number of its document. `ids` is as `Gold.documents`.

    A Doc with the same words as an earlier one belongs to that one's document.
    """
    firsts = first_places(fingerprints(batch, batch.docs))
    return firsts if ids is None else first_places(ids)[firsts]


def common_texts(
    texts: Sequence[str], ids: np.ndarray, documents: np.ndarray, min_documents: int = MIN_DOCUMENTS
) -> set[str]:
    """The texts that so many documents have. Token t has texts[ids[t]], or none for -1."""
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    ids = np.array([*map(numbers.__getitem__, texts), -1])[ids]
    counts = np.bincount(distinct_pairs(ids, documents)[0], minlength=len(numbers))
    return set(compress(numbers, counts >= min_documents))


def distinct_pairs(ids: np.ndarray, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two arrays without repeated pairs, and without the id -1."""
    keys = KeyIndex(capacity=len(ids) // 4)
    keys.add(((ids + np.int64(1)) << 32 | documents) * (ids >= 0))
    return (keys.keys >> 32) - 1, keys.keys & 0xFFFFFFFF
