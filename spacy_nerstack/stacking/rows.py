"""The stacking database: one row a token, of the members' votes at it and on either side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.count_tree import ROOT_KEY
from spacy_nerstack.kernels.index import KeyIndex, mix
from spacy_nerstack.kernels.jit import kernel

OFFSETS = (0, -1, 1)  # Column 3m + k is member m's vote at OFFSETS[k].
BEYOND = "(none)"  # Value 0 of a column: no token is there. Value v is the member's tag v - 1.


class Voter(NamedTuple):
    """A member's name and the names of its tags, for showing the table."""

    name: str
    tags: list[str]


class Column(NamedTuple):
    name: str
    values: list[str]


def name_columns(voters: Sequence[Voter]) -> list[Column]:
    """All the columns of the database, in order."""
    return [
        Column(f"{name}[{offset:+}]" if offset else name, [BEYOND, *tags])
        for name, tags in voters
        for offset in OFFSETS
    ]


def gather(votes: np.ndarray, sentences: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Some columns of the database, as int16 [tokens, columns], from votes [members, tokens]."""
    rows = np.empty((votes.shape[1], len(columns)), np.int16)
    _gather(votes, sentences, columns, rows)
    return rows


def paths(rows: np.ndarray) -> np.ndarray:
    """For each row, a key for each of its prefixes, from the empty one to the whole."""
    keys = np.empty((len(rows), rows.shape[1] + 1), np.int64)
    _paths(rows, keys)
    return keys


class Database(NamedTuple):
    """Each distinct pair of a row and a class, with its count. `rows` is int16."""

    rows: np.ndarray
    classes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, classes: np.ndarray) -> Database:
        """Leave out the rows whose class is -1."""
        index = KeyIndex(capacity=len(rows) // 4)
        # In pieces, since the keys take four times the memory of the rows.
        pieces = np.array_split(rows, 1 + rows.size // 250_000)
        keys = np.concatenate([paths(piece)[:, -1].copy() for piece in pieces])
        ids = index.add((keys + classes) * (classes >= 0)) + 1
        examples = np.empty(index.size + 1, np.int64)
        examples[ids] = np.arange(len(ids))
        return cls(rows[examples[1:]], classes[examples[1:]], np.bincount(ids)[1:])

    def sorted(self) -> Database:
        """The same rows, in an order that tells nothing of the order of the text."""
        order = np.lexsort((self.classes, *self.rows.T[::-1]))
        return Database(self.rows[order], self.classes[order], self.counts[order])


@kernel
def _gather(
    votes: np.ndarray, sentences: np.ndarray, columns: np.ndarray, rows: np.ndarray
) -> None:
    for s in range(len(sentences) - 1):
        start, end = sentences[s], sentences[s + 1]
        for k in range(len(columns)):
            member, offset = columns[k] // 3, OFFSETS[columns[k] % 3]
            rows[start, k] = rows[end - 1, k] = 0
            for token in range(max(start, start - offset), min(end, end - offset)):
                rows[np.uint64(token), k] = votes[member, np.uint64(token + offset)] + 1


@kernel
def _paths(rows: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(rows)):
        key = keys[i, 0] = ROOT_KEY
        for k in range(rows.shape[1]):
            key = keys[i, k + 1] = mix(key + rows[i, k])
