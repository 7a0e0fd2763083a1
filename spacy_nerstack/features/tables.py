"""Attributes that are looked up by a hash: corpus counts, gazetteers and analyses."""

from collections.abc import Sequence

import numpy as np

from spacy_nerstack.features.spelling import NO_VALUE, hash_texts
from spacy_nerstack.kernels.index import KeyIndex


class LookupTable:
    """Maps keys to terms, the readable values of an attribute.

    `entries` is [layers, keys + 1, columns] and numbers the terms, with -1 for none. Its last row
    answers unknown keys. Layer 0 serves tagging; a table that was counted in the training corpus
    has one more layer for each fold, counted without that fold.
    """

    def __init__(self, keys: np.ndarray, entries: np.ndarray, terms: Sequence[str]) -> None:
        order = keys.argsort()  # The order in which keys came would spell out the text.
        self.index = KeyIndex(keys[order].astype(np.int64))
        sizes = {len(keys) + 1, self.index.size + 1}
        if entries.ndim != 3 or sizes != {entries.shape[1]} or not len(entries):
            raise ValueError("a table's keys and entries do not match")
        self.entries = entries.take(np.append(order, -1), axis=1).astype(np.int32, order="C")
        self.terms = list(terms)
        if entries.size and not -1 <= entries.min() <= entries.max() < len(terms):
            raise ValueError("a table names a term that it lacks")
        self.values = np.append(hash_texts(self.terms), np.int32(NO_VALUE))

    def look_up(self, keys: np.ndarray, layers: np.ndarray | int) -> np.ndarray:
        """The values [keys, columns]."""
        found = self.entries[layers if len(self.entries) > 1 else 0, self.index.find(keys)]
        return self.values[found]
