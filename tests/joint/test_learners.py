"""Both learners against independent oracles, on a small random graph."""

import itertools

import numpy as np
import pytest

from spacy_nerstack.joint.training.likelihood import Gradient, Problem, likelihood_gradient
from spacy_nerstack.joint.training.samplerank import samplerank_gradient, sweep
from spacy_nerstack.lattice.candidates import prune
from spacy_nerstack.lattice.factors import N_TRIGRAMS, Layout
from spacy_nerstack.sequences import bilou

LAYOUT = Layout(n_tags=5, n_pos=3, coupled=True)


def parameters(length):
    rng = np.random.default_rng(0)
    shapes = [(length, LAYOUT.n_tags), (length, LAYOUT.n_pos), LAYOUT.size]
    tag_scores, pos_scores, factors = (rng.normal(0, 0.5, shape).astype("f") for shape in shapes)
    factors[0] = 0
    return tag_scores, pos_scores, factors


def candidates(tag_scores, pos_scores, tags, pos):
    allowed_pos = bilou.allow_only(np.array(pos), LAYOUT.n_pos)
    allowed_pos.bonus[:, 0] = -np.inf
    return (
        prune(tag_scores, bilou.allow_only(np.array(tags), LAYOUT.n_tags), margin=99, limit=5),
        prune(pos_scores, allowed_pos, margin=99, limit=2),
    )


def run(learner, weights, tags, pos, segments):
    unknown = [-1] * len(tags)
    free, gold = candidates(*weights[:2], unknown, unknown), candidates(*weights[:2], tags, pos)
    gradient = Gradient(*map(np.zeros_like, weights), np.array([[0, 0], [1, 0], [2, 0]]))
    problem = Problem(np.array(segments), free, gold, LAYOUT, weights[2], np.inf, 0)
    loss = learner(problem, gradient)
    gradient.pos[:, 0] = 0
    return loss, gradient


@pytest.mark.parametrize(
    ("tags", "pos"),
    [([1, 3, 0, 4], [1, 2, 2, 1]), ([-1, -1, 4, 0], [1, -1, -1, 2]), ([-1] * 4, [1, 2, 1, 1])],
    ids=["annotated", "partly", "pos-only"],
)
def test_likelihood_gradient_matches_finite_differences(tags, pos):
    weights = parameters(4)
    _, gradient = run(likelihood_gradient, weights, tags, pos, [0, 3, 4])
    for array, expected in zip(weights, gradient, strict=False):
        places = np.union1d(np.flatnonzero(expected), np.arange(1, min(array.size, 80)))
        for place in places:
            losses = []
            for nudge in (0.01, -0.02):
                array.flat[place] += nudge
                losses.append(run(likelihood_gradient, weights, tags, pos, [0, 3, 4])[0])
            array.flat[place] += 0.01
            assert (losses[0] - losses[1]) / 0.02 == pytest.approx(expected.flat[place], abs=2e-3)


def test_gibbs_frequencies_match_exact_marginals():
    tag_scores, pos_scores, factors = weights = parameters(2)
    move, same, before, after, bigram, trigram = LAYOUT.tables(factors)
    exact = np.zeros((2, 2, 5))
    for tags in itertools.product(range(5), repeat=2):
        for pos in itertools.product([1, 2], repeat=2):
            score = tag_scores[[0, 1], tags].sum() + pos_scores[[0, 1], pos].sum()
            e, p = [0, 0, *tags, 0], [0, 0, *pos, 0]
            for t in (2, 3, 4):
                score += move[e[t - 1], e[t]] + bigram[p[t - 1], p[t]] + same[p[t], e[t]]
                score += before[p[t - 1], e[t]] + after[p[t], e[t - 1]]
                score += trigram[(p[t - 2] * 100_003 + p[t - 1] * 1_619 + p[t]) % N_TRIGRAMS]
            exact[[[0], [1]], [0, 1], [tags, pos]] += np.exp(score)

    graph = np.array([0, 2]), candidates(tag_scores, pos_scores, [-1, -1], [-1, -1]), LAYOUT
    gradient = Gradient(*map(np.zeros_like, weights), np.zeros((3, 2), np.int64))
    state, unknown = np.array([[0, 0], [1, 1]], "h"), np.full((2, 2), -1, "h")
    seen = np.zeros_like(exact)
    for draws in np.random.default_rng(0).random((30_000, 2, 2)):
        sweep(*graph, factors, draws, state, unknown, np.zeros((2, 2), "f"), gradient)
        seen[[[0], [1]], [0, 1], state] += 1
    np.testing.assert_allclose(seen / 30_000, exact / exact[0, 0].sum(), atol=0.02)


def test_samplerank_updates_until_the_truth_ranks_first():
    weights, truth = parameters(4), ([1, 3, 0, 4], [1, 2, 2, 1], [0, 4])
    assert run(samplerank_gradient, weights, *truth)[0] > 0
    for _ in range(40):
        loss, gradient = run(samplerank_gradient, weights, *truth)
        for array, change in zip(weights, gradient, strict=False):
            array -= 0.5 * change
    assert loss == 0
