"""Attributes that are looked up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spacy_nerstack.features.spelling import NO_VALUE, hash_texts
from spacy_nerstack.kernels.index import KeyIndex


class Table:
    """Maps keys to terms, the readable values of an attribute.

    `entries` is [layers, keys + 1, columns] and numbers the terms, with -1 for none. Its last row
    answers unknown keys. Layer 0 serves tagging; a table that was counted in the training corpus
    has one more layer for each fold, counted without that fold.
    """

    def __init__(self, keys: np.ndarray, entries: np.ndarray, terms: Sequence[str]) -> None:
        self.index = KeyIndex(keys.astype(np.int64))
        self.entries = entries.astype(np.int32)
        self.terms = list(terms)
        if entries.ndim != 3 or entries.shape[1] != self.index.size + 1 or not len(entries):
            raise ValueError("a table's keys and entries do not match")
        if entries.size and not -1 <= entries.min() <= entries.max() < len(terms):
            raise ValueError("a table names a term that it lacks")
        self.values = np.append(hash_texts(self.terms), np.int32(NO_VALUE))

    def look_up(self, keys: np.ndarray, layers: np.ndarray | int) -> np.ndarray:
        """The values [keys, columns]."""
        found = self.entries[layers if len(self.entries) > 1 else 0, self.index.find(keys)]
        return self.values[found]

    def get_state(self) -> dict[str, Any]:
        # Transposed, since a key's layers mostly agree and so compress well.
        entries = self.entries.transpose(2, 1, 0).astype(np.min_scalar_type(-len(self.terms) - 1))
        return {"keys": self.index.keys, "entries": entries.copy(), "terms": self.terms}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Table":
        return cls(state["keys"], state["entries"].transpose(2, 1, 0).copy(), state["terms"])
