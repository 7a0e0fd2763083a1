"""Word vectors as discrete attributes: a word's k-means cluster at several sizes.

The clusters are worked out in training for every row of the vector table, so that tagging only
looks them up. floret has no row for a word; there the nearest of a few thousand prototypes is
taken for one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spacy_nerstack.features.floret import Floret, sum_vectors
from spacy_nerstack.features.spelling import FIRST_VALUE
from spacy_nerstack.features.word_vectors import WordVectors, same_vectors, unit_length
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.simd import LANES, add_to, broadcast, load

SIZES = (16, 32, 64, 128, 256, 512, 1024)
N_CLUSTERINGS = len(SIZES) + 1  # The last is the row itself, which pruned tables share out.
_WIDTH = 64  # Principal components kept; also the branching of the two levels of prototypes.
_MAX_SAMPLE = 30_000


@dataclass
class Clusters:
    fingerprint: list[int]
    codes: np.ndarray  # int16 [rows + 1, SIZES]. The last row, all -1, is for words without one.
    floret: list[Any] | None = None
    projected: np.ndarray | None = None  # floret's table in principal components.
    tree: np.ndarray | None = None  # [1 + _WIDTH, _WIDTH + 1, _WIDTH]: see `_descend`.

    def __post_init__(self) -> None:
        n_rows = _WIDTH**2 if self.floret else self.fingerprint[0]
        shapes: list[tuple[int, ...]] = [(n_rows + 1, len(SIZES))]
        if self.floret:
            shapes += [(self.fingerprint[0], _WIDTH), (1 + _WIDTH, _WIDTH + 1, _WIDTH)]
        arrays = [array for array in (self.codes, self.projected, self.tree) if array is not None]
        if [array.shape for array in arrays] != shapes:
            raise ValueError("its word clusters do not match its vectors")

    @classmethod
    def fit(cls, vectors: WordVectors, words: Sequence[str], seed: int) -> Clusters | None:
        """Cluster the vectors of the training words, or give None if none of them has one."""
        random, table = np.random.default_rng(seed), vectors.table
        words = [words[i] for i in random.permutation(len(words))[:_MAX_SAMPLE]]
        if vectors.floret:
            wide = np.pad(table, ((0, 0), (0, -table.shape[1] % LANES))).astype(np.float32)
            _, axes = _principal_axes(sum_vectors(words, wide, vectors.floret))
            projected = wide @ axes
            sample = unit_length(sum_vectors(words, projected, vectors.floret))
            tree, points = _grow_tree(sample, random)
            extras: tuple[Any, ...] = (list(vectors.floret), projected, tree)
        else:
            rows = vectors.rows_of(words)
            if (rows < 0).all():
                return None
            mean, axes = _principal_axes(table[:: len(table) // _MAX_SAMPLE + 1])
            points = unit_length(unit_length(table) @ axes - mean @ axes)
            sample, extras = points[rows[rows >= 0]], ()
        codes = np.full((len(points) + 1, len(SIZES)), -1, np.int16)
        for column, size in enumerate(SIZES):
            codes[:-1, column] = _nearest(points, _k_means(sample, size, random))
        return cls(vectors.fingerprint, codes, *extras)

    def assign(self, words: Sequence[str], vectors: WordVectors | None) -> np.ndarray:
        """The attribute values [words, N_CLUSTERINGS]."""
        if self.floret and self.projected is not None:
            rows = np.empty(len(words), np.int64)
            points = unit_length(sum_vectors(words, self.projected, Floret(*self.floret)))
            _descend(points, self.tree, rows)
        else:
            rows = same_vectors(vectors, self.fingerprint).rows_of(words)
        return np.column_stack([self.codes[rows], rows]) + FIRST_VALUE + 1


def _principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = unit_length(points)
    axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))[1][:, ::-1][:, :_WIDTH]
    return points.mean(axis=0), np.pad(axes, ((0, 0), (0, _WIDTH - axes.shape[1]))).astype("f")


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    halves = (centres**2).sum(axis=1) / 2
    chunks = np.array_split(points, len(points) // 1024 + 1)
    return np.concatenate([(chunk @ centres.T - halves).argmax(axis=1) for chunk in chunks])


def _k_means(points: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    centres = points[random.choice(len(points), size, replace=len(points) < size)]
    for _ in range(6):
        members = _nearest(points, centres)
        counts = np.bincount(members, minlength=size)
        sums = np.stack([np.bincount(members, column, size) for column in points.T], axis=1)
        centres[counts > 0] = sums[counts > 0] / counts[counts > 0, None]
    return centres


def _grow_tree(points: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two levels of k-means in the form that `_descend` reads, and the leaves."""
    top = _k_means(points, _WIDTH, random)
    members = _nearest(points, top)
    groups = [np.vstack([centre, points[members == i]]) for i, centre in enumerate(top)]
    nodes = np.stack([top, *(_k_means(group, _WIDTH, random) for group in groups)])
    halves = (nodes**2).sum(axis=2)[:, None] / 2
    tree = np.concatenate([nodes.transpose(0, 2, 1), -halves], axis=1)
    return np.ascontiguousarray(tree), nodes[1:].reshape(-1, _WIDTH)


@kernel
def _descend(points: np.ndarray, tree: np.ndarray, leaves: np.ndarray) -> None:
    """Find each point's leaf, by going to the nearest child at each level.

    A node holds its children's centres as columns, above minus half their squared lengths.
    BLAS would do, but its rounding depends on the batch.
    """
    closeness = np.empty(_WIDTH, np.float32)
    for i in range(len(points)):
        node = leaf = 0
        for _ in range(2):
            for child in range(_WIDTH):
                closeness[child] = tree[node, _WIDTH, child]
            for axis in range(_WIDTH):
                row = (node * (_WIDTH + 1) + axis) * _WIDTH
                for lane in range(0, _WIDTH, LANES):
                    add_to(closeness, lane, load(tree, row + lane) * broadcast(points[i, axis]))
            best = 0
            for child in range(_WIDTH):
                best = child if closeness[child] > closeness[best] else best
            node, leaf = 1 + best, leaf * _WIDTH + best
        leaves[i] = leaf
