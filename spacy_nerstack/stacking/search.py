"""Choosing a decision table's columns by best-first search on leave-one-out merit (Kohavi 1995)."""

import heapq
from typing import NamedTuple, Protocol

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.stacking.rows import Database

MAX_COLUMNS = 24
PATIENCE = 5  # The search ends after this many expansions in a row that gain nothing.
_WIDTH = 1 << 13  # More than the values of any column, and than the classes.


class Partition(NamedTuple):
    """How some columns divide the database."""

    ids: np.ndarray  # Each row's cell.
    probabilities: np.ndarray  # That the table gives the row's class when the row is left out.
    merit: float
    n_columns: int


class Merit(Protocol):
    """A leave-one-out measure of how well some columns predict the class."""

    min_gain: float  # A smaller gain is no improvement.

    def start(self) -> Partition:
        """The table without columns."""

    def refine(self, partition: Partition, column: int) -> Partition:
        """The table with one more column."""


def best_columns(measure: Merit, n_columns: int) -> list[int]:
    """Grow the most promising table so far by each column in turn, until that stops paying."""
    empty = measure.start()
    best: tuple[int, ...] = ()
    best_merit, n_stale, seen = empty.merit, 0, set()
    expanded = {best: empty}
    waiting = [(-empty.merit, best)]
    while waiting and n_stale < PATIENCE:
        _, columns = heapq.heappop(waiting)
        if columns:
            expanded[columns] = measure.refine(expanded[columns[:-1]], columns[-1])
        n_stale += 1
        to_beat = best_merit + measure.min_gain
        for column in range(n_columns if len(columns) < MAX_COLUMNS else 0):
            grown = (*columns, column)
            if column in columns or frozenset(grown) in seen:
                continue
            seen.add(frozenset(grown))
            merit = measure.refine(expanded[columns], column).merit
            heapq.heappush(waiting, (-merit, grown))
            if merit > to_beat:
                best, best_merit, to_beat, n_stale = grown, merit, merit, 0
    return list(best)


class _LeaveOneOut:
    """The counting that both merits share."""

    def __init__(self, database: Database) -> None:
        self.columns = np.ascontiguousarray(database.rows.T)
        self.classes, self.counts = database.classes, database.counts.astype(np.float64)
        self.class_counts = np.bincount(self.classes, self.counts)

    def divide(
        self, partition: Partition, column: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's new cell, and how many others that has: in all, and of the row's class."""
        ids = _number(partition.ids, self.columns[column])
        pairs = _number(ids, self.classes)
        return (
            ids,
            np.bincount(ids, self.counts)[ids] - 1,
            np.bincount(pairs, self.counts)[pairs] - 1,
        )

    def mean(self, values: np.ndarray) -> float:
        return float((values * self.counts).sum() / self.class_counts.sum())


class Accuracy(_LeaveOneOut):
    """For the plain table: a cell's commonest class wins, and ties go to the lowest class.

    A row that is alone in its cell gets the commonest class of the whole database.
    """

    min_gain = 1e-5

    def start(self) -> Partition:
        ids = np.zeros(len(self.classes), np.int32)
        self._fallback = self._wins(ids, self.class_counts[self.classes] - 1)
        return Partition(ids, self._fallback, self.mean(self._fallback), 0)

    def refine(self, partition: Partition, column: int) -> Partition:
        ids, others, alike = self.divide(partition, column)
        right = np.where(others > 0, self._wins(ids, alike), self._fallback)
        return Partition(ids, right, self.mean(right), partition.n_columns + 1)

    def _wins(self, ids: np.ndarray, alike: np.ndarray) -> np.ndarray:
        """For each row, whether its class leads its cell even with one row fewer."""
        strengths = (alike + 1) * _WIDTH - self.classes
        first, second = np.zeros((2, ids.max() + 1))
        np.maximum.at(first, ids, strengths)
        leads = strengths == first[ids]
        np.maximum.at(second, ids, strengths * ~leads)
        return leads & (strengths - _WIDTH > second[ids])


class Likelihood(_LeaveOneOut):
    """For the table that backs off: the mean log probability of the true class."""

    min_gain = 2e-4

    def __init__(self, database: Database, priors: np.ndarray, floor: float) -> None:
        """A rule with k columns counts `priors[k]` more rows, shared out as by its parent."""
        super().__init__(database)
        self.priors, self.floor = priors, floor

    def start(self) -> Partition:
        probabilities = (self.class_counts[self.classes] - 1) / max(self.class_counts.sum() - 1, 1)
        return self._scored(np.zeros(len(probabilities), np.int32), probabilities, 0)

    def refine(self, partition: Partition, column: int) -> Partition:
        ids, others, alike = self.divide(partition, column)
        prior = self.priors[partition.n_columns + 1]
        probabilities = (alike + prior * partition.probabilities) / (others + prior)
        return self._scored(ids, probabilities, partition.n_columns + 1)

    def _scored(self, ids: np.ndarray, probabilities: np.ndarray, n_columns: int) -> Partition:
        return Partition(
            ids, probabilities, self.mean(np.log(probabilities + self.floor)), n_columns
        )


def _number(ids: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A number from 0 up for each distinct pair of an id and a value."""
    return KeyIndex(capacity=len(ids) // 4).add(1 + ids.astype(np.int64) * _WIDTH + values)
