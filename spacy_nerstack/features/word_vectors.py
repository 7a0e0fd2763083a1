"""Each word as a short dense vector, from pretrained embeddings or from the pipeline's vectors."""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from spacy_nerstack.features.floret import Floret, sum_vectors
from spacy_nerstack.kernels.products import add_products
from spacy_nerstack.kernels.simd import LANES, padded

_VECTOR_COMPONENTS = 64
_MAX_SAMPLE = 30_000


class WordVectors(NamedTuple):
    """The table of a spaCy Vocab."""

    table: np.ndarray
    find: Callable[[Sequence[str]], np.ndarray]  # The words' rows, or -1.
    floret: Floret | None

    @property
    def fingerprint(self) -> list[int]:
        rows = self.table[:: len(self.table) // 4 + 1]
        return [*self.table.shape, zlib.crc32(rows.tobytes())]

    def rows_of(self, words: Sequence[str]) -> np.ndarray:
        """The row of each word, or else of its lower case, or -1."""
        rows = self.find(words)
        missing = (rows < 0).nonzero()[0]
        rows[missing] = self.find([words[i].lower() for i in missing.tolist()])
        return rows

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        """Vectors of length 1, or 0 for a word that has none."""
        if self.floret:
            return unit_length(sum_vectors(words, self.table, self.floret))
        rows = self.rows_of(words)
        return unit_length(self.table[rows]) * (rows >= 0)[:, None]


def same_vectors(vectors: WordVectors | None, fingerprint: list[int]) -> WordVectors:
    if vectors is None or vectors.fingerprint != fingerprint:
        raise ValueError(
            "This model was trained with word vectors that the pipeline lacks. Give the "
            "pipeline the same vectors, for instance with --paths.vectors."
        )
    return vectors


class Projection(NamedTuple):
    """(point - mean) @ axes: the principal components of standardised points, not whitened."""

    mean: np.ndarray
    axes: np.ndarray  # float32 [dimensions, padded components]

    @classmethod
    def fit(cls, points: np.ndarray, n_components: int) -> Self:
        """Over all components, the projected points have a deviation of 1."""
        mean, deviation = points.mean(axis=0), points.std(axis=0) + np.float32(1e-6)
        standard = (points - mean) / deviation
        variances, axes = np.linalg.eigh((standard.T @ standard).astype(np.float64) / len(points))
        axes = axes[:, ::-1][:, :n_components] / deviation[:, None]
        axes /= np.sqrt(max(variances[::-1][:n_components].mean(), 1e-6))
        return cls(mean, np.pad(axes, ((0, 0), (0, -axes.shape[1] % LANES))).astype("f", order="C"))

    def apply(self, points: np.ndarray) -> np.ndarray:
        projected = np.zeros((len(points), self.axes.shape[1]), np.float32)
        add_products(points - self.mean, self.axes, projected, 0.0)
        return projected


class DenseWords(Protocol):
    """A source of dense vectors. `encoder/embeddings.py` has the other one."""

    @property
    def width(self) -> int: ...

    def of_words(self, words: Sequence[str], vectors: WordVectors | None) -> np.ndarray:
        """float32 [words, width]"""


class ProjectedVectors(NamedTuple):
    fingerprint: list[int]
    projection: Projection

    @classmethod
    def fit(cls, vectors: WordVectors, words: Sequence[str]) -> Self | None:
        """For the training words, or None if they have no two vectors."""
        points = vectors.of_words(sample_of(words))
        if len(points := points[points.any(axis=1)]) < 2:
            return None
        return cls(vectors.fingerprint, Projection.fit(points, _VECTOR_COMPONENTS))

    @property
    def width(self) -> int:
        return padded(self.projection.axes.shape[1])

    def of_words(self, words: Sequence[str], vectors: WordVectors | None) -> np.ndarray:
        points = same_vectors(vectors, self.fingerprint).of_words(words)
        return self.projection.apply(points) * points.any(axis=1)[:, None]


def sample_of(words: Sequence[str]) -> list[str]:
    """Enough of the distinct words to find their principal components."""
    distinct = sorted(set(words))
    return distinct[:: len(distinct) // _MAX_SAMPLE + 1]


def unit_length(points: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return (points / (lengths[:, None] + 1e-9)).astype(np.float32, copy=False)
