"""Class counts in a tree of ever narrower contexts, each of which backs off to its parent.

For TnT a path runs from a word's class through its suffixes to the word. For the decision table
it adds one column at a time.
"""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex, lookup
from spacy_nerstack.kernels.jit import kernel

ROOT_KEY = 1  # Every path starts with this key, so that every look-up finds a node.
_NODE = np.dtype([("parent", "i4"), ("entry", "i4"), ("total", "f4"), ("prior", "f4")])
_ENTRY = np.dtype([("next", "i4"), ("label", "i4"), ("count", "f4")])


class Tree:
    """The contexts alone. Node 0 is the root, and every node comes after its parent."""

    def __init__(self, index: KeyIndex, parents: np.ndarray) -> None:
        """`index` numbers the nodes' keys. `parents` is int32, with -1 for the root."""
        self.index, self.parents, self.depths = index, parents, _depths(parents)

    @classmethod
    def from_paths(cls, paths: np.ndarray) -> tuple[Tree, np.ndarray]:
        """The tree of int64 keys [paths, depth], and each path's leaf. A short one repeats keys."""
        index = KeyIndex(capacity=paths.size // 3)
        ids = index.add(paths)
        parents = np.full(index.size, -1, np.int32)
        for depth in range(1, paths.shape[1]):
            # Older nodes only, so that no collision of keys can make a loop.
            is_new = ids[:, depth] > ids[:, depth - 1]
            parents[ids[is_new, depth]] = ids[is_new, depth - 1]
        return cls(index, parents), ids[:, -1].copy()

    def without(self, dropped: np.ndarray) -> Tree:
        """The tree without the nodes of a mask, whose children pass to the nearest ancestor left.

        Its nodes are sorted by depth and key, which tells nothing of the order of the paths.
        """
        parents = self.parents.copy()
        while (orphans := dropped[parents] & (parents >= 0)).any():
            parents[orphans] = self.parents[parents[orphans]]
        kept = np.flatnonzero(~dropped)
        kept = kept[np.lexsort((self.index.keys[kept], _depths(parents)[kept]))]
        numbers = np.full(len(parents) + 1, -1, np.int32)  # The last is for the root's parent.
        numbers[kept] = np.arange(len(kept))
        return Tree(KeyIndex(self.index.keys[kept]), numbers[parents[kept]])

    def deepest(self, paths: np.ndarray) -> np.ndarray:
        """The last node of each path that the tree has."""
        nodes = np.empty(len(paths), np.int32)
        _deepest(self.index.slots, paths, nodes)
        return nodes


class Distributions(NamedTuple):
    """Sparse distributions: number i is at [offsets[i], offsets[i + 1]) in the other arrays."""

    offsets: np.ndarray
    classes: np.ndarray
    values: np.ndarray


class CountTree:
    """P(c | node) = (count(node, c) + prior(node) P(c | parent)) / (total(node) + prior(node)).

    A node without counts stands for its parent. `priors` starts at 0, for the owner to fill.
    """

    def __init__(
        self,
        tree: Tree,
        n_classes: int,
        leaves: np.ndarray,
        classes: np.ndarray,
        counts: np.ndarray,
    ) -> None:
        """Row i adds counts[i, 0] to its leaf, counts[i, 2] to the root, counts[i, 1] between."""
        self.n_classes = n_classes
        self._nodes = np.zeros(len(tree.parents), _NODE)
        self._nodes["parent"], self._nodes["entry"] = tree.parents, -1
        entries = np.empty(len(leaves) * (int(tree.depths.max()) + 1), _ENTRY)
        # Sorted by class, so that a node's entry for the class at hand is always its newest.
        order = classes.astype(np.int16).argsort(kind="stable")
        rows = leaves.astype(np.int32), classes.astype(np.int32), counts.astype(np.float32)
        self._entries = entries[: _count(order, *rows, self._nodes, entries)].copy()

    @property
    def totals(self) -> np.ndarray:
        return self._nodes["total"]

    @property
    def priors(self) -> np.ndarray:
        return self._nodes["prior"]

    def distributions(self, nodes: np.ndarray, floor: float = 0.0) -> Distributions:
        """P(class | node), without the ancestors and classes that weigh under `floor`."""
        room, floor = 12 * len(nodes) + 8 * self.n_classes, max(floor, 1e-30)  # No underflow.
        while True:
            found = Distributions(
                np.empty(len(nodes) + 1, np.int32), np.empty(room, np.int32), np.empty(room, "f")
            )
            if _blend(self._nodes, self._entries, self.n_classes, nodes, floor, *found):
                return found
            room *= 4

    def probabilities(self, nodes: np.ndarray) -> np.ndarray:
        """P(class | node) as float32 [nodes, classes]."""
        dense = np.zeros((len(nodes), self.n_classes), np.float32)
        _scatter(*self.distributions(nodes), dense)
        return dense


def _depths(parents: np.ndarray) -> np.ndarray:
    depths = np.zeros(len(parents), np.int32)
    _write_depths(parents, depths)
    return depths


@kernel
def _write_depths(parents: np.ndarray, depths: np.ndarray) -> None:
    for node in range(1, len(parents)):
        depths[node] = depths[parents[node]] + 1


@kernel
def _scatter(
    offsets: np.ndarray, classes: np.ndarray, values: np.ndarray, dense: np.ndarray
) -> None:
    for i in range(len(dense)):
        for k in range(offsets[i], offsets[i + 1]):
            dense[i, classes[k]] = values[k]


@kernel
def _deepest(slots: np.ndarray, paths: np.ndarray, nodes: np.ndarray) -> None:
    for i in range(len(paths)):
        node, depth = -1, paths.shape[1]
        while node < 0 and depth > 1:
            depth -= 1
            node = lookup(slots, paths[i, depth])
        nodes[i] = max(node, 0)


@kernel
def _count(
    order: np.ndarray,
    leaves: np.ndarray,
    classes: np.ndarray,
    counts: np.ndarray,
    nodes: np.ndarray,
    entries: np.ndarray,
) -> int:
    """Give each node a linked list of its classes' counts. Returns the number of entries."""
    n_entries = 0
    for i in order:
        place, count = leaves[i], counts[i, 0]
        while place >= 0:
            node = nodes[place]
            if count > 0:
                if node["entry"] < 0 or entries[node["entry"]]["label"] != classes[i]:
                    entry = entries[n_entries]
                    entry["next"], entry["label"], entry["count"] = node["entry"], classes[i], 0
                    node["entry"] = n_entries
                    n_entries += 1
                entries[node["entry"]]["count"] += count
                node["total"] += count
            place = node["parent"]
            count = counts[i, 2] if place == 0 else counts[i, 1]
    return n_entries


@kernel
def _blend(
    nodes: np.ndarray,
    entries: np.ndarray,
    n_classes: int,
    wanted: np.ndarray,
    floor: float,
    offsets: np.ndarray,
    classes: np.ndarray,
    values: np.ndarray,
) -> bool:
    """Unroll the recurrence from each wanted node upwards. Returns whether there was room."""
    sums = np.empty(n_classes)
    for label in range(n_classes):
        sums[label] = 0.0
    size = offsets[0] = 0
    for i in range(len(wanted)):
        if size + n_classes >= len(classes):
            return False
        place, weight, best, end = wanted[i], 1.0, 0.0, size
        while place >= 0 and weight > floor:
            node = nodes[np.uint64(place)]
            place, link = node["parent"], node["entry"]
            if link < 0:
                continue
            weight /= node["total"] + node["prior"]
            while link >= 0:
                entry = entries[np.uint64(link)]
                link, column = entry["next"], np.uint64(entry["label"])
                classes[np.uint64(end)] = column
                end += sums[column] == 0
                sums[column] += weight * entry["count"]
                best = max(best, sums[column])
            weight *= node["prior"]
        for k in range(size, end):
            column = np.uint64(classes[np.uint64(k)])
            classes[np.uint64(size)], values[np.uint64(size)] = column, sums[column]
            size += sums[column] >= best * floor
            sums[column] = 0.0
        offsets[i + 1] = size
    return True
