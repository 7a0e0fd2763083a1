"""The few tags of each token that enter the joint lattice.

POS tags are chosen by their own scores. Entity tags never are, since inside a long entity only
the chain knows the tag: they are chosen by their marginals in the exact entity chain.
"""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.lattice.entity_chain import (
    EntityChain,
    forward_backward,
    make_room,
    no_counts,
)
from spacy_nerstack.lattice.factors import Factors, link_place
from spacy_nerstack.sequences.bilou import OUTSIDE, Allowed, continued_label, open_label

MIN_MARGINAL, MAX_ENTITY_TAGS = 1e-4, 12
POS_MARGIN, MAX_POS_TAGS = 3.0, 3


class Candidates(NamedTuple):
    """Token t may take the first `counts[t]` of `tags[t]`."""

    counts: np.ndarray  # int32 [tokens]
    tags: np.ndarray  # int16 [tokens, limit]
    scores: np.ndarray  # float32 [tokens, limit]


class Emissions(NamedTuple):
    """One chain's scores for some of the tokens, and the tags that those tokens may take."""

    tokens: np.ndarray  # int64: the token of each row, in order.
    scores: np.ndarray  # float32 [rows, score columns]
    allowed: Allowed  # With a set for each row.


def blank_candidates(n_tokens: int, limit: int = 1) -> Candidates:
    """Each token has the one tag 0, with no score. That is also a chain that is not there."""
    shape = (n_tokens, limit)
    counts = np.empty(n_tokens, np.int32)
    counts.fill(1)
    return Candidates(counts, np.zeros(shape, np.int16), np.zeros(shape, np.float32))


@kernel
def add_pos_links(
    factors: Factors, segments: np.ndarray, pos: Candidates, tokens: np.ndarray, scores: np.ndarray
) -> None:
    """Add to entity scores [rows, tags] what the factors between the chains may come to.

    For each of a tag's three links, that is the most that a POS candidate gives, less its
    distance from the best candidate. Row i is the token `tokens[i]`.
    """
    (layout, weights), (counts, tags, pos_scores), s = factors, pos, 0
    most = np.empty(layout.n_tags, np.float32)
    for row in range(np.uint64(len(tokens) if layout.coupled else 0)):
        while segments[s + 1] <= tokens[row]:
            s += 1
        for link, offset in enumerate((0, -1, 1)):  # same, before and after
            t = tokens[row] + offset
            is_inside = segments[s] <= t < segments[s + 1]
            for j in range(counts[t] if is_inside else 1):
                place = np.uint64(link_place(layout, link, tags[t, j] if is_inside else 0))
                distance = pos_scores[t, 0] - pos_scores[t, j] if j else np.float32(0)
                for tag in range(np.uint64(len(most))):
                    value = weights[place + tag] - distance
                    most[tag] = most[tag] if j and most[tag] > value else value
            for tag in range(np.uint64(len(most))):
                scores[row, tag] += most[tag]


@kernel
def keep_likely_entity_tags(
    chain: EntityChain,
    emissions: Emissions,
    guide: np.ndarray,
    segments: np.ndarray,
    kept: Candidates,
) -> None:
    """Keep the tags whose marginal is at least MIN_MARGINAL under the scores `guide`.

    `segments` are offsets into the rows. The tags in first place form a legal path.
    """
    (tokens, scores, allowed), states = emissions, chain.states
    sums, counts, limit = make_room(chain, segments), no_counts(), kept.tags.shape[1]
    marginals = sums.marginals
    likely, merits = np.empty(len(states) + 1, np.uint32), np.empty(len(states), np.float32)
    for s in range(len(segments) - 1):
        start, first = segments[s], OUTSIDE
        forward_backward(chain, guide, allowed, start, segments[s + 1], sums, counts, 0.0)
        for i in range(segments[s + 1] - start):
            needed, first, count = open_label(first), OUTSIDE, 1
            if needed >= 0 or marginals[i, states[OUTSIDE]] < 1 - MIN_MARGINAL:
                best = -1.0
                for tag in range(len(states)):
                    if continued_label(tag) == needed and marginals[i, states[tag]] > best:
                        first, best = tag, marginals[i, states[tag]]
                for tag in range(len(states)):
                    likely[count], merits[tag] = tag, marginals[i, states[tag]]
                    count += tag != first and merits[tag] >= MIN_MARGINAL
                likely[0], merits[first] = first, np.inf
                count = _sort_best_first(likely, count, merits, limit) if count > limit else count
            row, likely[0] = start + i, first
            kept.counts[tokens[row]] = count
            for place in range(count):
                tag = kept.tags[tokens[row], place] = likely[place]
                bonus = allowed.bonus[allowed.sets[row], tag]
                kept.scores[tokens[row], place] = scores[row, tag] + bonus


@kernel
def keep_best_pos_tags(
    emissions: Emissions, columns: np.ndarray, required: np.ndarray, kept: Candidates
) -> None:
    """Keep the allowed tags within POS_MARGIN of a token's best, the best first.

    A tag's score is the sum of its two `columns`. Each row's `required` tag, unless it is -1, is
    kept whatever its score.
    """
    tokens, scores, (sets, bonus) = emissions
    n_tags, limit = len(columns), kept.tags.shape[1]
    own, close = np.empty(n_tags, np.float32), np.empty(n_tags + 1, np.uint32)
    for row in range(np.uint64(len(tokens))):
        t, best = np.uint64(tokens[row]), np.float32(-np.inf)
        for tag in range(np.uint64(n_tags)):
            score = scores[row, np.uint64(columns[tag, 0])] + bonus[np.uint64(sets[row]), tag]
            score = own[tag] = score + scores[row, np.uint64(columns[tag, 1])]
            best = score if score > best else best
        floor, n_close = np.float32(best - POS_MARGIN), np.uint64(0)
        for tag in range(np.uint64(n_tags)):  # Without a branch to mispredict.
            close[n_close] = tag
            n_close += np.uint64(own[tag] >= floor)
        count = _sort_best_first(close, np.int64(n_close), own, limit)
        is_missing = required[row] >= 0
        for place in range(count):
            is_missing &= close[place] != required[row]
        if is_missing:
            count = min(count + 1, limit)
            close[count - 1] = required[row]
        kept.counts[t] = count
        for place in range(count):
            kept.tags[t, place], kept.scores[t, place] = close[place], own[close[place]]


@inlined
def _sort_best_first(tags: np.ndarray, count: int, merits: np.ndarray, limit: int) -> int:
    """Bring the best `limit` of tags[:count] to the front, in order. Returns how many there are."""
    for place in range(min(count - 1, limit)):
        for other in range(place + 1, count):
            if merits[tags[other]] > merits[tags[place]]:
                tags[place], tags[other] = tags[other], tags[place]
    return min(count, limit)
