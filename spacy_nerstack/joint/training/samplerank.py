"""Móra and Vincze's learner: Gibbs sampling, with a SampleRank update at each variable."""

import math
from typing import NamedTuple

import numpy as np

from spacy_nerstack.joint import inference
from spacy_nerstack.joint.training.problem import Gradient, Problem
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.lattice.candidates import Candidates, Emissions, blank_candidates
from spacy_nerstack.lattice.factors import FactorLayout, Factors, factor_places

ENTITY, POS = range(2)  # The rows of the sampler's arrays.


class Truth(NamedTuple):
    tags: np.ndarray  # [chains, tokens]; -1 is unknown.
    scores: np.ndarray  # Their emission scores.
    weights: np.ndarray  # [tokens]


def samplerank_gradient(problem: Problem, gradient: Gradient) -> float:
    """Sweep once from each token's own best tags. Returns the sum of the margins missed.

    The free candidates' scores hold the margin already, so the best value is the rival.
    """
    segments, factors, n_tokens = problem.segments, problem.factors, len(problem.weights)
    random, absent = np.random.default_rng(problem.seed), blank_candidates(n_tokens)

    def sweep_once(
        free: tuple[Candidates, Candidates], gold: tuple[Candidates, Candidates], factors: Factors
    ) -> float:
        state = np.stack([_best(chain) for chain in free])
        tags = np.stack([np.where(chain.counts == 1, chain.tags[:, 0], -1) for chain in gold])
        truth = Truth(tags, np.stack([chain.scores[:, 0] for chain in gold]), problem.weights)
        return sweep(segments, free, factors, random.random(state.shape), state, truth, gradient)

    free_pos, gold_pos, loss = problem.free_pos or absent, problem.gold_pos or absent, 0.0
    if problem.is_cascade:
        loss += sweep_once((absent, free_pos), (absent, gold_pos), factors.uncoupled())
        free_pos = gold_pos = inference.choose_pos(segments, free_pos, factors)
    free, gold = (
        _allowed_tags(e, n_tokens) for e in (problem.free_entities, problem.gold_entities)
    )
    return loss + sweep_once((free, free_pos), (gold, gold_pos), factors)


def _allowed_tags(emissions: Emissions, n_tokens: int) -> Candidates:
    """The sampler weighs every entity tag that a token may take."""
    tokens, scores, (sets, bonus) = emissions
    kept, is_allowed = blank_candidates(n_tokens, bonus.shape[1]), bonus > -np.inf
    tags = (~is_allowed).argsort(axis=1, kind="stable")[sets]
    kept.counts[tokens], kept.tags[tokens] = is_allowed.sum(axis=1)[sets], tags
    kept.scores[tokens] = np.take_along_axis(scores, tags, 1) + bonus[sets[:, None], tags]
    return kept


def _best(chain: Candidates) -> np.ndarray:
    scores = np.where(np.arange(chain.tags.shape[1]) < chain.counts[:, None], chain.scores, -np.inf)
    return chain.tags[np.arange(len(scores)), scores.argmax(axis=1)]


@kernel
def sweep(
    segments: np.ndarray,
    chains: tuple[Candidates, Candidates],
    factors: Factors,
    draws: np.ndarray,
    state: np.ndarray,
    truth: Truth,
    gradient: Gradient,
) -> float:
    """Resample each variable of `state` [chains, tokens] given the rest, by uniform `draws`.

    Where the truth is known and another value scores higher, add that rival's counts to the
    gradient and take the truth's away. Illegal entity transitions are scored like any other, since
    a sampler that changes one tag at a time could not get past them.
    """
    layout, weights = factors
    scores = np.empty(max(chains[ENTITY].tags.shape[1], chains[POS].tags.shape[1]))
    loss = 0.0
    for s in range(len(segments) - 1):
        start, end = segments[s], segments[s + 1]
        for t in range(start, end):
            for chain in range(2):
                counts, tags, own = chains[chain]
                best, right, size = 0, truth.tags[chain, t], truth.weights[t]
                for i in range(counts[t]):
                    state[chain, t] = tags[t, i]
                    scores[i] = own[t, i] + _around(layout, state, start, end, t, weights, 0.0)
                    best = i if scores[i] > scores[best] else best
                if right >= 0 and tags[t, best] != right:
                    state[chain, t] = right
                    loss += scores[best] - truth.scores[chain, t]
                    loss -= _around(layout, state, start, end, t, weights, 0.0)
                    for sign, value in ((-size, right), (size, tags[t, best])):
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


@inlined
def _around(
    layout: FactorLayout,
    state: np.ndarray,
    start: int,
    end: int,
    t: int,
    table: np.ndarray,
    add: float,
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
            if add:
                table[place] += add
    return total
