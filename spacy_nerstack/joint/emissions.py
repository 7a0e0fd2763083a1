"""Emission scores: what each token says for each tag by itself, before any transition.

They are the sum of the sparse features' (`sparse.py`) and those of any other parts (`parts.py`).
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from spacy_nerstack.features.attributes import Attributes, AttributeValues
from spacy_nerstack.features.word_vectors import WordVectors
from spacy_nerstack.kernels.simd import padded
from spacy_nerstack.sequences.batch import Batch

ENTITIES, POS = "entities", "pos"  # The names of the two chains.
MAX_POS = 3000
_OWN_COLUMNS, _GRID = 96, 56


class Inputs(NamedTuple):
    """What emission scores are made from."""

    batch: Batch
    vectors: WordVectors | None = None
    doc_folds: np.ndarray | None = None  # For training Docs, which must not see their own counts.
    values: AttributeValues | None = None  # If they have been extracted already.

    def attribute_values(self, attributes: Attributes) -> AttributeValues:
        return self.values or attributes.of_batch(self.batch, self.vectors, self.doc_folds)

    def with_values(self, attributes: Attributes) -> Inputs:
        """A copy with its attribute values extracted, for several layers or trials to share."""
        return self._replace(values=self.attribute_values(attributes))


class BatchScores(Protocol):
    def __call__(self, chain: str, start: int, end: int) -> np.ndarray:
        """A new float32 array [tokens, 1 + row_width] of score columns for a range of tokens."""


# Gives a part's terms by name, after doing the work that all ranges of the batch share.
PartScorer = Callable[[Inputs], Mapping[str, BatchScores]]


def inner_chain(level: int) -> str:
    """The name under which a part scores the entity tags of an inner level, counted from 1."""
    return f"inner{level}"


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
    """How many score columns follow column 0, with padding."""
    return padded(int(columns.max()))
