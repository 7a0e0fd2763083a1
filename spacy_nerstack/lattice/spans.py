"""The probability of each exact span and label, and the choice among spans that overlap."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.lattice.entity_chain import (
    B_TO_I,
    B_TO_L,
    I_TO_I,
    I_TO_L,
    EntityChain,
    forward_backward,
    make_room,
    no_counts,
)
from spacy_nerstack.lattice.joint_lattice import FIRST_EDGE, TAG, TOKEN, Lattice
from spacy_nerstack.lattice.paths import Posterior
from spacy_nerstack.sequences.bilou import (
    BEGIN,
    INSIDE,
    LAST,
    OUTSIDE,
    UNIT,
    Allowed,
    closes,
    count_labels,
    label_of,
    position_of,
    tag_of,
)

FLOOR = 0.01  # Less likely spans are not listed, unless a caller asks for them.
LOW_FLOOR = 1e-4


class Spans(NamedTuple):
    bounds: np.ndarray  # int64 [spans, 3]: start, end (exclusive) and label number, by end.
    probabilities: np.ndarray
    in_entity: np.ndarray = np.zeros(0)  # For each token, 1 - P(O), if a chain gave the spans.

    def only(self, kept: np.ndarray) -> Spans:
        return Spans(self.bounds.compress(kept, axis=0), self.probabilities[kept], self.in_entity)

    @classmethod
    def joined(cls, parts: Iterable[tuple[int, Spans]]) -> Spans:
        """From at least one pair of a token offset and the spans that count from there."""
        shifted = [cls(s.bounds + np.array([at, at, 0]), *s[1:]) if at else s for at, s in parts]
        return cls(*map(np.concatenate, zip(*shifted, strict=True))) if shifted[1:] else shifted[0]


def chain_spans(
    chain: EntityChain, scores: np.ndarray, allowed: Allowed, segments: np.ndarray, floor: float
) -> Spans:
    """Every entity whose probability in the entity chain is at least `floor`."""
    return _listed(
        len(scores),
        len(scores),
        lambda spans: _chain_spans(chain, scores, allowed, segments, floor, spans),
    )


def lattice_spans(lattice: Lattice, posterior: Posterior, floor: float) -> Spans:
    """Every entity whose probability in the joint lattice is at least `floor`."""
    return _listed(
        int(lattice.nodes[:-1, TOKEN].max()) + 1,
        len(lattice.nodes) // 2,
        lambda spans: _lattice_spans(*lattice[:2], *posterior[1:], floor, spans),
    )


def _listed(n_tokens: int, n_expected: int, fill: Callable[[Spans], int]) -> Spans:
    """The spans that `fill` finds. It returns their number, and writes those it has room for."""
    count = n_expected + 64
    while True:
        spans = Spans(np.empty((count, 3), np.int64), np.empty(count), np.zeros(n_tokens))
        if (count := fill(spans)) <= len(spans.bounds):
            return Spans(spans.bounds[:count], spans.probabilities[:count], spans.in_entity)


def winners(spans: Spans, n_tokens: int) -> np.ndarray:
    """Mark the spans that are left when the likelier one takes each contested token."""
    won = np.zeros(len(spans.bounds), np.bool_)
    order = (-spans.probabilities).argsort(kind="stable")
    _claim(spans.bounds, order, np.zeros(n_tokens, np.bool_), won)
    return won


@inlined
def _append(spans: Spans, count: int, start: int, end: int, label: int, probability: float) -> int:
    if count < len(spans.bounds):
        spans.bounds[count, 0], spans.bounds[count, 1], spans.bounds[count, 2] = start, end, label
        spans.probabilities[count] = min(probability, 1.0)
    return count + 1


@kernel
def _chain_spans(
    chain: EntityChain,
    scores: np.ndarray,
    allowed: Allowed,
    segments: np.ndarray,
    floor: float,
    spans: Spans,
) -> int:
    """Follow the marginal of each L back through I tags; what reaches a B is a span.

    Given the tag at t, the odds of B against I at t - 1 are those of alpha times the transition.
    """
    sums, counts, count = make_room(chain, segments), no_counts(), 0
    alpha, marginals, states, inner = sums.alpha, sums.marginals, chain.states, chain.inner
    for s in range(len(segments) - 1):
        start = segments[s]
        forward_backward(chain, scores, allowed, start, segments[s + 1], sums, counts, 0.0)
        for last in range(segments[s + 1] - start):
            spans.in_entity[start + last] = 1 - marginals[last, states[OUTSIDE]]
            if marginals[last, states[OUTSIDE]] > 1 - floor:
                continue
            end = start + last + 1
            for label in range(count_labels(len(states))):
                alone = marginals[last, states[tag_of(label, UNIT)]]
                if alone >= floor:
                    count = _append(spans, count, end - 1, end, label, alone)
                going, t = marginals[last, states[tag_of(label, LAST)]], last
                while going >= floor:
                    from_begin = alpha[t, states[tag_of(label, BEGIN)]]
                    from_begin *= inner[B_TO_L if t == last else B_TO_I, label]
                    from_inside = alpha[t, states[tag_of(label, INSIDE)]]
                    from_inside *= inner[I_TO_L if t == last else I_TO_I, label]
                    share, t = going / (from_begin + from_inside), t - 1
                    if share * from_begin >= floor:
                        count = _append(spans, count, start + t, end, label, share * from_begin)
                    going = share * from_inside
    return count


@kernel
def _lattice_spans(
    nodes: np.ndarray,
    sources: np.ndarray,
    mass: np.ndarray,
    share: np.ndarray,
    floor: float,
    spans: Spans,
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
        if tag != OUTSIDE:
            spans.in_entity[last_token] += going
        if tag == OUTSIDE or not closes(tag):
            continue
        high, token, label = group_end, last_token, label_of(tag)
        begun, going = (going, 0.0) if position_of(tag) == UNIT else (0.0, going)
        while True:
            if begun >= floor:
                count = _append(spans, count, token, last_token + 1, label, begun)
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
                if nodes[node, TAG] == tag_of(label, BEGIN):
                    begun += carried[node]
                elif nodes[node, TAG] == tag_of(label, INSIDE):
                    going += carried[node]
                    low, high = min(low, node), node + 1
    return count


@kernel
def _claim(
    bounds: np.ndarray,
    order: np.ndarray,
    taken: np.ndarray,
    won: np.ndarray,
) -> None:
    for span in order:
        tokens = range(bounds[span, 0], bounds[span, 1])
        won[span] = True
        for token in tokens:
            won[span] &= not taken[token]
        for token in tokens:
            taken[token] |= won[span]
