"""A decision table: class counts for each combination of values in a few chosen columns."""

import numpy as np

from spacy_nerstack.kernels.count_tree import CountTree, Tree
from spacy_nerstack.stacking import rows as stacking_rows
from spacy_nerstack.stacking.rows import Database
from spacy_nerstack.stacking.search import MAX_COLUMNS, Accuracy, Likelihood, best_columns

FLOOR = 1e-6  # Added to every probability, so that no legal path is impossible.


def priors(back_off: float) -> np.ndarray:
    """For rules of each length, the pseudo-count that is shared out as by the next shorter rule.

    The rule without columns only says that most tokens are O, so it gets at most 1.
    """
    return np.array([0, min(back_off, 1), *[back_off] * (MAX_COLUMNS - 1)])


def choose_columns(database: Database, back_off: float) -> np.ndarray:
    """The best columns, in the order chosen, by the merit that suits the kind of table."""
    measure = Likelihood(database, priors(back_off), FLOOR) if back_off else Accuracy(database)
    return np.array(best_columns(measure, database.rows.shape[1]), np.int32)


class DecisionTable:
    """A rule is a node of a tree: values for the first few of the chosen columns.

    With `back_off` > 0, a row gets its longest rule, and each rule counts that many more rows,
    shared out as by the rule without its last column. With 0 it is Kohavi's plain table: a row
    matches in all columns or gets the rule without any, whose answer is the majority class.
    """

    def __init__(self, database: Database, n_classes: int, back_off: float) -> None:
        """`database` holds the chosen columns only."""
        self.database, self.back_off = database, back_off
        self.tree, self.leaves = Tree.from_paths(self._paths(database.rows))
        counts = database.counts[:, None].repeat(3, axis=1)
        self.counts = CountTree(self.tree, n_classes, self.leaves, database.classes, counts)
        self.counts.priors[:] = priors(back_off)[self.tree.depths]

    def rules(self, rows: np.ndarray) -> np.ndarray:
        """The rule that fires for each row."""
        return self.tree.deepest(self._paths(rows))

    def length(self, rule: int) -> int:
        """How many columns a rule tests."""
        depth = int(self.tree.depths[rule])
        return depth if self.back_off else depth * self.database.rows.shape[1]

    def _paths(self, rows: np.ndarray) -> np.ndarray:
        paths = stacking_rows.paths(rows)
        return paths if self.back_off else np.ascontiguousarray(paths[:, [0, -1]])
