"""Decoding a batch a block at a time, so that memory does not grow with tokens times tags."""

from collections.abc import Callable, Iterator

import numpy as np

from spacy_nerstack.lattice.entity_chain import EntityChain
from spacy_nerstack.lattice.spans import Spans, chain_spans
from spacy_nerstack.sequences import bilou

Scores = Callable[[int, int], np.ndarray]  # Entity scores [tokens, at least tags] for a range.
_BLOCK_SCORES, _BLOCK_TOKENS = 2**22, (2**13, 2**16)


def decode(
    chain: EntityChain, scores: Scores, allowed: bilou.Allowed, segments: np.ndarray, floor: float
) -> Spans:
    """Every entity with a probability of at least `floor` in the entity chain by itself."""
    return Spans.joined(
        (start, chain_spans(chain, scores(start, end), allowed.between(start, end), inner, floor))
        for start, end, inner in blocks(chain, scores, allowed, segments)
    )


def blocks(
    chain: EntityChain, scores: Scores, allowed: bilou.Allowed, segments: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray]]:
    """The start, end and segment offsets of each block; at least one.

    A segment that is longer than a block is cut where the chain is surest that no entity lies.
    """
    size = min(max(_BLOCK_SCORES // len(chain.states), _BLOCK_TOKENS[0]), _BLOCK_TOKENS[1])
    if segments[-1] <= size:
        yield 0, int(segments[-1]), segments
        return
    cuts = [
        cut
        for s in np.flatnonzero(np.diff(segments) > size).tolist()
        for start in range(segments[s] + size // 2, segments[s + 1] - size // 4, size * 3 // 4)
        for cut in _safest_cut(chain, scores, allowed, start, start + size // 4)
    ]
    segments, first = np.union1d(segments, np.array(cuts, np.int64)), 0
    while first < len(segments) - 1:
        last = max(first + 1, int(segments.searchsorted(segments[first] + size, "right")) - 1)
        start, end = segments[[first, last]].tolist()
        yield start, end, segments[first : last + 1] - start
        first = last


def _safest_cut(
    chain: EntityChain, scores: Scores, allowed: bilou.Allowed, start: int, end: int
) -> list[int]:
    """A token in the middle half of the range, or none if a preset entity covers all of that."""
    length = end - start
    free = bilou.allow_any(length, len(chain.states))
    bounds, probabilities, _ = chain_spans(
        chain, scores(start, end), free, np.array([0, length]), 1e-4
    )
    # A cut before t costs the chance that t - 1 is in an entity, and that this goes on at t.
    steps = np.bincount(bounds[:, 0] + 1, 2 * probabilities, length + 2)
    for past in (0, 1):
        steps -= np.bincount(bounds[:, 1] + past, probabilities, length + 2)
    costs = np.where(allowed.between(start, end).must_continue(), np.inf, steps.cumsum()[:length])
    cut = length // 4 + int(costs[length // 4 : length * 3 // 4].argmin())
    return [start + cut] if costs[cut] < np.inf else []
