"""Beam search for the best path of a second-order HMM: the decoder of every TnT."""

import numpy as np

from spacy_nerstack.hmm.transitions import EDGE, MAX_STATES, Transitions
from spacy_nerstack.kernels.count_tree import Distributions
from spacy_nerstack.kernels.jit import kernel

# Paths usually merge within a few tokens. If this many steps pile up first, the best path so far
# is taken, which bounds the memory for a sentence of any length.
_MAX_STEPS = 4 * MAX_STATES


@kernel
def write_best_tags(
    observations: np.ndarray,
    sentences: np.ndarray,
    emissions: Distributions,
    transitions: Transitions,
    state_tags: np.ndarray,
    floor: float,
    backwards: bool,
    out: np.ndarray,
) -> None:
    """Write each token's tag to `out`. Paths under `floor` times the best so far are dropped.

        best(b, c) = max over a of best(a, b) P(c | a, b) P(c | word) / P(c)

    By Bayes' rule the last two factors are the emission, up to a constant. P(c | word) is number
    observations[token] of `emissions`. A step is a path's last state with a back pointer. Steps
    [low, high) are the live paths, grouped by state, and step 0 ends the part already written.
    """
    offsets, candidates, probabilities = emissions
    rows, odds = transitions
    at = np.uint64  # Unsigned indices spare a test for wrapping around.
    scores = np.empty(_MAX_STEPS, np.float64)
    steps = np.empty((_MAX_STEPS, 3), np.int32)  # The state, its row of odds, and the step before.
    stride = -1 if backwards else 1
    for s in range(len(sentences) - 1):
        token = sentences[s + 1] - 1 if backwards else sentences[s]
        stop = sentences[s] - 1 if backwards else sentences[s + 1]
        scores[0], steps[0, 0], steps[0, 1] = 1.0, EDGE, rows[EDGE, EDGE]
        low, high = 0, 1
        while True:
            first = last = 0
            if token != stop:
                word = at(observations[at(token)])
                first, last = offsets[word], offsets[word + at(1)]
            is_full = high + (high - low) * (last - first) > _MAX_STEPS
            if token == stop or high - low == 1 or is_full:  # Write out the best path so far.
                winner, top = low, -1.0
                for step in range(low, high):
                    score = scores[at(step)]
                    score *= odds[at(steps[at(step), 1]), EDGE] if token == stop else 1.0
                    if score > top:
                        winner, top = step, score
                step, place = winner, token
                while step > 0:
                    place -= stride
                    out[at(place)] = state_tags[at(steps[at(step), 0])]
                    step = steps[at(step), 2]
                state, row = at(steps[at(winner), 0]), steps[at(winner), 1]
                while last - first == 1:  # Most words leave no choice.
                    before, state = state, at(candidates[at(first)])
                    row, out[at(token)] = rows[before, state], state_tags[state]
                    token, last = token + stride, first
                    if token != stop:
                        word = at(observations[at(token)])
                        first, last = offsets[word], offsets[word + at(1)]
                if token == stop:
                    break
                scores[0], steps[0, 0], steps[0, 1] = 1.0, state, row
                low, high = 0, 1
            size, top = high, 0.0  # Extend every live path by each of the word's states.
            for k in range(first, last):
                state, best, source = at(candidates[at(k)]), -1.0, low
                for step in range(low, high):
                    score = scores[at(step)] * odds[at(steps[at(step), 1]), state]
                    if score > best:
                        best, source = score, step
                    before = at(steps[at(step), 0])
                    if step + 1 == high or at(steps[at(step + 1), 0]) != before:
                        best *= probabilities[at(k)]
                        scores[at(size)], steps[at(size), 0] = best, state
                        steps[at(size), 1], steps[at(size), 2] = rows[before, state], source
                        size += best >= top * floor
                        top, best = max(top, best), -1.0
            low, scale = high, 1 / top  # Rescale, and keep the paths within the beam.
            for step in range(low, size):
                score = scores[at(step)] * scale
                scores[at(high)] = score
                for column in range(3):
                    steps[at(high), column] = steps[at(step), column]
                high += score >= floor
            token += stride
