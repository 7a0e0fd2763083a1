"""Exact forward-backward on the first-order chain of BILOU tags. Nothing is pruned.

Only a closing tag (O, U, L) can come before an opening one (O, U, B), and B or I only before the
I or L of its label. So K labels cost (2K + 1) ** 2 + 4K products a token. To make each of those
sets a run of lanes, a token's states lie in four sections of `width` places each:

    B of each label | U of each label, then O | L of each label | I of each label

O stands beyond both ends of a segment. The sums are scaled probabilities in float64.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.simd import (
    DOUBLE_LANES,
    add_to,
    broadcast,
    lane_exp,
    lane_sum,
    load,
    padded,
    store,
)
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.bilou import BEGIN, INSIDE, LAST, OUTSIDE, UNIT, Allowed

B_TO_L, I_TO_L, B_TO_I, I_TO_I = range(4)
_RARE = 1e-6  # Transitions out of a state with a lower marginal are not counted.


class EntityChain(NamedTuple):
    """exp(transition weight) for every legal transition, and 0 in the padding."""

    states: np.ndarray  # uint32 [tags]: each tag's place among the states.
    onward: np.ndarray  # [2 * width, 2 * width]: from sections U and L to sections B and U.
    backward: np.ndarray  # Its transpose.
    inner: np.ndarray  # [4, width]: B_TO_L and the rest, by label.

    @classmethod
    def of(cls, transitions: np.ndarray) -> EntityChain:
        """From weights [tags, tags]. Those of illegal transitions are not read."""
        places = chain_places(len(transitions))
        return cls(places.states, *exponentiate(places, transitions.astype(np.float32).ravel()))


class TransitionCounts(NamedTuple):
    """Expected counts, laid out as the chain is, and still to be multiplied by its values."""

    onward: np.ndarray
    inner: np.ndarray


class ChainPlaces(NamedTuple):
    """Each tag's state, and where `onward` and `inner` lie in a flat [tags, tags], or -1."""

    states: np.ndarray
    onward: np.ndarray
    inner: np.ndarray


class Sums(NamedTuple):
    """Room for one segment at a time, and what `forward_backward` leaves there."""

    alpha: np.ndarray  # [1 + tokens, states]: P(state | the tokens up to here). Row 0 is the start.
    marginals: np.ndarray  # [tokens, states]: P(state | the whole segment).
    scales: np.ndarray  # [tokens]: what each row of alpha was multiplied by.
    beta: np.ndarray  # [states]


@functools.lru_cache(maxsize=8)
def chain_places(n_tags: int) -> ChainPlaces:
    labels = np.arange(bilou.count_labels(n_tags))
    width = padded(len(labels) + 1, DOUBLE_LANES)
    tags = np.full((4, width), -1)
    for section, position in zip(tags, (BEGIN, UNIT, LAST, INSIDE), strict=True):
        section[labels] = bilou.tag_of(labels, position)
    tags[1, len(labels)] = OUTSIDE

    def pairs(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.where((before < 0) | (after < 0), -1, before * n_tags + after)

    return ChainPlaces(
        tags.ravel().argsort()[-n_tags:].astype(np.uint32),
        pairs(tags[1:3].reshape(-1, 1), tags[:2].ravel()),
        pairs(tags[[0, 3, 0, 3]], tags[[2, 2, 3, 3]]),
    )


@kernel
def exponentiate(places: ChainPlaces, transitions: np.ndarray) -> tuple[np.ndarray, ...]:
    """A chain's `onward`, `backward` and `inner`, from flat weights."""
    onward, inner = _exp_at(places.onward, transitions), _exp_at(places.inner, transitions)
    backward = np.empty_like(onward)
    for i in range(np.uint64(len(onward))):
        for j in range(np.uint64(len(onward))):
            backward[i, j] = onward[j, i]
    return onward, backward, inner


@inlined
def _exp_at(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    values = np.empty(places.shape)
    for i in range(np.uint64(places.shape[0])):
        for j in range(np.uint64(places.shape[1])):
            values[i, j] = weights[places[i, j]] if places[i, j] >= 0 else -np.inf
    for at in range(0, values.size, DOUBLE_LANES):
        store(values, at, lane_exp(load(values, at)))
    return values


@inlined
def add_counts(
    places: np.ndarray, counts: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    """Add one array of `TransitionCounts` to a flat [tags, tags]."""
    for i in range(np.uint64(places.shape[0])):
        for j in range(np.uint64(places.shape[1])):
            if places[i, j] >= 0:
                sums[places[i, j]] += counts[i, j] * values[i, j]


@inlined
def make_room(chain: EntityChain, segments: np.ndarray) -> Sums:
    longest, n_states = 0, 4 * chain.inner.shape[1]
    for s in range(len(segments) - 1):
        longest = max(longest, segments[s + 1] - segments[s])
    rows = np.empty((2 * longest + 2, n_states))
    rows.fill(0.0)
    rows[0, chain.states[OUTSIDE]] = 1.0
    return Sums(rows[: longest + 1], rows[longest + 1 : -1], np.empty(longest), rows[-1])


@inlined
def no_counts() -> TransitionCounts:
    return TransitionCounts(np.empty((0, 0)), np.empty((0, 0)))


@kernel
def forward_backward(
    chain: EntityChain,
    scores: np.ndarray,
    allowed: Allowed,
    start: int,
    end: int,
    sums: Sums,
    counts: TransitionCounts,
    weight: float,
) -> float:
    """Fill `sums` for the tokens from `start` to `end`, and return their log partition.

    `scores` is float32 [tokens, at least tags]. Unless `weight` is 0, that many times the expected
    transitions are added to `counts`. With e the exp of a token's scores and T the transitions,

        alpha(t) = scale(t) * e(t) * (alpha(t - 1) @ T)
        beta(t - 1) = T @ (scale(t) * e(t) * beta(t))
        marginal(t) = alpha(t) * beta(t)
    """
    states, onward, backward, inner = chain
    alpha, emissions, scales, beta = sums  # The marginals take the emissions' place at the end.
    sets, bonus = allowed
    width, n_tokens = inner.shape[1], end - start
    n_states, outside = 4 * width, np.int64(states[OUTSIDE])
    n_used = outside - width + 1  # The places of a section that are not padding.
    for t in range(np.uint64(n_tokens)):
        token = np.uint64(start) + t
        row = np.uint64(sets[token])
        for tag in range(np.uint64(len(states))):
            emissions[t, states[tag]] = scores[token, tag] + bonus[row, tag]
    for at in range(0, n_tokens * n_states, DOUBLE_LANES):
        store(emissions, at, lane_exp(load(emissions, at)))

    log_partition = 0.0
    for t in range(n_tokens):
        row, total = t * n_states, broadcast(0.0)
        for lane in range(0, width, DOUBLE_LANES):
            at = row + lane
            begin, unit = _times(alpha, row + width, onward, n_used, lane)
            last, inside = _times_inner(alpha, at, at + 3 * width, inner, lane, 1, 2)
            for reached in (begin, unit, last, inside):
                value = reached * load(emissions, at)
                store(alpha, at + n_states, value)
                total, at = total + value, at + width
        scales[t] = 1 / lane_sum(total)
        log_partition -= math.log(scales[t])
        for at in range(row + n_states, row + 2 * n_states, DOUBLE_LANES):
            store(alpha, at, load(alpha, at) * broadcast(scales[t]))

    ending = 0.0
    for state in range(2 * width):
        ending += alpha[n_tokens, width + state] * backward[outside, state]
    beta.fill(0.0)
    for state in range(2 * width):
        beta[width + state] = backward[outside, state] / ending
        if weight:
            counts.onward[state, outside] += weight * alpha[n_tokens, width + state] / ending
    ahead = beta.copy()
    for t in range(n_tokens - 1, -1, -1):
        row = t * n_states
        for state in range(0, n_states, DOUBLE_LANES):
            later = load(beta, state)
            store(ahead, state, later * load(emissions, row + state) * broadcast(scales[t]))
            store(emissions, row + state, later * load(alpha, row + n_states + state))
        for lane in range(0, width, DOUBLE_LANES):
            unit, last = _times(ahead, 0, backward, n_used, lane)
            at = 2 * width + lane
            begin, inside = _times_inner(ahead, at, at + width, inner, lane, 2, 1)
            for section, value in enumerate((begin, unit, last, inside)):
                store(beta, section * width + lane, value)
        if weight:
            _count_transitions(alpha, row, beta, ahead, weight, counts.onward, counts.inner)
    return log_partition + math.log(ending)


@inlined
def count_path(
    chain: EntityChain, tags: np.ndarray, counts: TransitionCounts, weight: float
) -> float:
    """Add the transitions of one legal path to `counts`. Returns the sum of their weights."""
    total, before, width = 0.0, OUTSIDE, chain.inner.shape[1]
    for t in range(len(tags) + 1):
        tag = tags[t] if t < len(tags) else OUTSIDE
        if bilou.opens(tag):
            values, counted = chain.onward, counts.onward
            row, column = chain.states[before] - width, np.int64(chain.states[tag])
        else:
            values, counted = chain.inner, counts.inner
            row = 2 * (not bilou.closes(tag)) + (not bilou.opens(before))
            column = bilou.label_of(tag)
        counted[row, column] += weight / values[row, column]
        total, before = total + math.log(values[row, column]), tag
    return total


@inlined
def _times(vector: np.ndarray, at: int, matrix: np.ndarray, n_used: int, lane: int) -> Any:
    """vector.flat[at : at + 2 * width] @ matrix, for the lanes at `lane` of both its halves."""
    width, flat = len(matrix) // 2, vector.flat
    a = b = c = d = broadcast(0.0)  # Four sums, so that no addition waits for the one before.
    for i in range(n_used):
        first, second = broadcast(flat[at + i]), broadcast(flat[at + width + i])
        upper, lower = 2 * width * i + lane, 2 * width * (width + i) + lane
        a, b = a + first * load(matrix, upper), b + first * load(matrix, upper + width)
        c, d = c + second * load(matrix, lower), d + second * load(matrix, lower + width)
    return a + c, b + d


@inlined
def _times_inner(
    vector: np.ndarray, first: int, second: int, inner: np.ndarray, lane: int, down: int, over: int
) -> Any:
    """The lanes at `first` and `second` times each label's 2 x 2 matrix of inner transitions.

    The matrix's rows are `down` apart in `inner` and its columns `over`, so a swap transposes it.
    """
    x, y, width = load(vector, first), load(vector, second), inner.shape[1]
    return (
        x * load(inner, lane) + y * load(inner, down * width + lane),
        x * load(inner, over * width + lane) + y * load(inner, 3 * width + lane),
    )


@inlined
def _count_transitions(
    alpha: np.ndarray,
    row: int,
    beta: np.ndarray,
    ahead: np.ndarray,
    weight: float,
    onward: np.ndarray,
    inner: np.ndarray,
) -> None:
    """P(i, then j) = alpha(i) * T(i, j) * ahead(j). The factor T is left to `add_counts`."""
    width, flat = inner.shape[1], alpha.flat
    for state in range(2 * width):
        before = flat[row + width + state]
        if before * beta[np.uint64(width + state)] > _RARE:
            for lane in range(0, 2 * width, DOUBLE_LANES):
                added = load(ahead, lane) * broadcast(weight * before)
                add_to(onward, 2 * width * state + lane, added)
    for lane in range(0, width, DOUBLE_LANES):
        for kind in range(4):
            source = load(alpha, row + 3 * width * (kind & 1) + lane)
            target = load(ahead, (2 + (kind >> 1)) * width + lane)
            add_to(inner, kind * width + lane, source * target * broadcast(weight))
