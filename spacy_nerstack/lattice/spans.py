"""The probability of each exact span and label, and the choice among spans that overlap."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.build import FIRST_EDGE, TAG, TOKEN, Lattice
from spacy_nerstack.lattice.paths import Posterior
from spacy_nerstack.sequences.bilou import BEGIN, INSIDE, LAST, OUTSIDE, UNIT

FLOOR = 0.01  # Less likely spans are never entities, and by default are not listed.


class Spans(NamedTuple):
    bounds: np.ndarray  # int64 [spans, 3]: start, end (exclusive) and label number, by end.
    probabilities: np.ndarray

    def only(self, kept: np.ndarray) -> "Spans":
        return Spans(self.bounds.compress(kept, axis=0), self.probabilities[kept])


def likely_spans(lattice: Lattice, posterior: Posterior, floor: float = FLOOR) -> Spans:
    """Every entity whose probability is at least `floor`."""
    room = len(lattice.nodes) // 4 + 64
    while True:
        bounds, probabilities = np.empty((room, 3), np.int64), np.empty(room)
        count = _likely_spans(*lattice[:2], *posterior[1:], floor, bounds, probabilities)
        if count >= 0:
            return Spans(bounds[:count], probabilities[:count])
        room *= 4


def winners(spans: Spans, n_tokens: int) -> np.ndarray:
    """Mark the spans that are left when the likelier one takes each contested token."""
    won = np.zeros(len(spans.bounds), np.bool_)
    order = (-spans.probabilities).argsort(kind="stable")
    _claim(*spans, order, np.zeros(n_tokens, np.bool_), won)
    return won


@kernel
def _likely_spans(
    nodes: np.ndarray,
    sources: np.ndarray,
    mass: np.ndarray,
    share: np.ndarray,
    floor: float,
    bounds: np.ndarray,
    probabilities: np.ndarray,
) -> int:
    """From each closing tag, follow its mass back through I tags; what reaches a B is a span."""
    carried = np.empty(len(mass))
    count, group_end = 0, 1
    while group_end < len(mass):
        low, last_token, tag = group_end, nodes[group_end, TOKEN], nodes[group_end, TAG]
        going = 0.0
        while nodes[group_end, TOKEN] == last_token and nodes[group_end, TAG] == tag:
            carried[group_end] = mass[group_end]
            going += mass[group_end]
            group_end += 1
            if group_end == len(mass):
                break
        if tag == OUTSIDE or (tag - 1) & 3 < LAST:
            continue
        high, token = group_end, last_token
        begun, going = (going, 0.0) if (tag - 1) & 3 == UNIT else (0.0, going)
        while True:
            if begun >= floor:
                if count == len(bounds):
                    return -1
                bounds[count, 0], bounds[count, 1] = token, last_token + 1
                bounds[count, 2], probabilities[count] = (tag - 1) >> 2, min(begun, 1.0)
                count += 1
            if going < floor:
                break
            below, above = low, 0
            for edge in range(nodes[low, FIRST_EDGE], nodes[high, FIRST_EDGE]):
                below, above = min(below, sources[edge]), max(above, sources[edge])
            for node in range(below, above + 1):
                carried[node] = 0.0
            begun = going = 0.0
            for node in range(low, high):
                for edge in range(nodes[node, FIRST_EDGE], nodes[node + 1, FIRST_EDGE]):
                    carried[sources[edge]] += carried[node] * share[edge]
            low, high, token = above + 1, 0, token - 1
            for node in range(below, above + 1):
                if nodes[node, TAG] == tag - LAST + BEGIN:
                    begun += carried[node]
                elif nodes[node, TAG] == tag - LAST + INSIDE:
                    going += carried[node]
                    low, high = min(low, node), node + 1
    return count


@kernel
def _claim(
    bounds: np.ndarray,
    probabilities: np.ndarray,
    order: np.ndarray,
    taken: np.ndarray,
    won: np.ndarray,
) -> None:
    for span in order:
        tokens = range(bounds[span, 0], bounds[span, 1])
        won[span] = probabilities[span] >= FLOOR
        for token in tokens:
            won[span] &= not taken[token]
        for token in tokens:
            taken[token] |= won[span]
