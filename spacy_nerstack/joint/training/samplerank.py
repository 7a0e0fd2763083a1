"""Móra and Vincze's learner: Gibbs sampling, with a SampleRank update at each variable."""

import math

import numpy as np

from spacy_nerstack.joint.training.likelihood import Gradient, Problem
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.lattice.candidates import Candidates
from spacy_nerstack.lattice.factors import Layout, factor_places

ENTITY, POS = range(2)


def samplerank_gradient(problem: Problem, gradient: Gradient) -> float:
    """Sweep once from each token's own best tags. Returns the sum of the margins missed.

    The free candidates' scores hold the margin already, so the best value is the rival.
    """
    state = np.stack([_best(chain) for chain in problem.free])
    truth = np.stack([np.where(c.counts == 1, c.tags[:, 0], -1) for c in problem.gold])
    truth_scores = np.stack([chain.scores[:, 0] for chain in problem.gold])
    draws = np.random.default_rng(problem.seed).random(state.shape)
    graph = problem.segments, problem.free, problem.layout, problem.factors
    return sweep(*graph, draws, state, truth, truth_scores, gradient)


def _best(chain: Candidates) -> np.ndarray:
    scores = np.where(np.arange(chain.tags.shape[1]) < chain.counts[:, None], chain.scores, -np.inf)
    return chain.tags[np.arange(len(scores)), scores.argmax(axis=1)]


@kernel
def sweep(
    segments: np.ndarray,
    chains: tuple[Candidates, Candidates],
    layout: Layout,
    weights: np.ndarray,
    draws: np.ndarray,
    state: np.ndarray,
    truth: np.ndarray,
    truth_scores: np.ndarray,
    gradient: Gradient,
) -> float:
    """Resample each variable of `state` [chains, tokens] given the rest, by uniform `draws`.

    Where `truth` is not -1 and another value scores higher, add that rival's counts to the
    gradient and take the truth's away. Illegal entity moves are scored like any other, since a
    sampler that changes one tag at a time could not get past them.
    """
    scores = np.empty(max(chains[ENTITY].tags.shape[1], chains[POS].tags.shape[1]))
    loss = 0.0
    for s in range(len(segments) - 1):
        start, end = segments[s], segments[s + 1]
        for t in range(start, end):
            for chain in range(2):
                counts, tags, own = chains[chain]
                best = 0
                for i in range(counts[t]):
                    state[chain, t] = tags[t, i]
                    scores[i] = own[t, i] + _around(layout, state, start, end, t, weights, 0.0)
                    best = i if scores[i] > scores[best] else best
                if truth[chain, t] >= 0 and tags[t, best] != truth[chain, t]:
                    state[chain, t] = truth[chain, t]
                    loss += scores[best] - truth_scores[chain, t]
                    loss -= _around(layout, state, start, end, t, weights, 0.0)
                    for sign, value in ((-1.0, truth[chain, t]), (1.0, tags[t, best])):
                        state[chain, t] = value
                        _around(layout, state, start, end, t, gradient.factors, sign)
                        if chain == ENTITY:
                            gradient.entities[t, value] += sign
                        for side in range(2 if chain == POS else 0):
                            gradient.pos[t, gradient.pos_columns[value, side]] += sign
                top, total = scores[best], 0.0
                for i in range(counts[t]):
                    total += math.exp(scores[i] - top)
                    scores[i] = total
                drawn = 0
                while scores[drawn] < draws[chain, t] * total:
                    drawn += 1
                state[chain, t] = tags[t, drawn]
    return loss


@inlined
def _at(state: np.ndarray, chain: int, t: int, start: int, end: int) -> int:
    return state[chain, t] if start <= t < end else 0


@kernel
def _around(
    layout: Layout, state: np.ndarray, start: int, end: int, t: int, table: np.ndarray, add: float
) -> float:
    """Sum the entries of `table` for the steps that token t is in, and add `add` to each."""
    total = 0.0
    for u in range(t, min(t + 2, end) + 1):
        for place in factor_places(
            layout,
            _at(state, POS, u - 2, start, end),
            _at(state, POS, u - 1, start, end),
            _at(state, POS, u, start, end),
            _at(state, ENTITY, u - 1, start, end),
            _at(state, ENTITY, u, start, end),
        ):
            total += table[place]
            table[place] += add
    return total
