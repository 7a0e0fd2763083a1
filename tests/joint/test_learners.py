"""Both learners against independent oracles, on a small random graph."""

import itertools

import numpy as np
import pytest

from spacy_nerstack.joint.training.likelihood import likelihood_gradient
from spacy_nerstack.joint.training.problem import Gradient, Problem
from spacy_nerstack.joint.training.samplerank import Truth, samplerank_gradient, sweep
from spacy_nerstack.lattice.candidates import Emissions
from spacy_nerstack.lattice.factors import N_TRIGRAMS, FactorLayout, Factors
from spacy_nerstack.sequences import bilou
from tests.lattice.problems import every_tag

LAYOUT = FactorLayout(n_tags=5, n_pos=3, coupled=True)


def parameters(length):
    rng = np.random.default_rng(0)
    shapes = [(length, LAYOUT.n_tags), (length, LAYOUT.n_pos), LAYOUT.size]
    tag_scores, pos_scores, factors = (rng.normal(0, 0.5, shape).astype("f") for shape in shapes)
    factors[0] = 0
    return tag_scores, pos_scores, factors


def run(learner, weights, tags, pos, segments, weight=1.0, scored=None):
    """`pos` None leaves the POS chain out, and -1 is an unknown tag."""
    tag_scores, pos_scores, factors = weights
    scored = np.arange(len(tags)) if scored is None else np.array(scored)
    free, gold = (
        Emissions(scored, tag_scores[scored], bilou.allow_only(np.array(own)[scored], 5))
        for own in ([-1] * len(tags), tags)
    )
    free_pos = gold_pos = None
    if pos is not None:
        free_pos, gold_pos = every_tag(pos_scores, first=1), every_tag(pos_scores, first=1)
        for t in np.flatnonzero(np.array(pos) > 0):
            gold_pos.counts[t], gold_pos.tags[t, 0] = 1, pos[t]
            gold_pos.scores[t, 0] = pos_scores[t, pos[t]]
    gradient = Gradient(*map(np.zeros_like, weights), np.array([[0, 0], [1, 0], [2, 0]]))
    given = np.array(segments), np.full(len(tags), weight), free, gold, free_pos, gold_pos
    loss = learner(Problem(*given, Factors(LAYOUT, factors), False, 0), gradient)
    gradient.pos[:, 0] = 0
    return loss, gradient


@pytest.mark.parametrize(
    ("tags", "pos"),
    [
        ([1, 3, 0, 4], [1, 2, 2, 1]),
        ([-1, -1, 4, 0], [1, -1, -1, 2]),
        ([-1] * 4, [1, 2, 1, 1]),
        ([1, 2, 3, 4], None),
        ([-1, 2, -1, 0], None),
    ],
    ids=["annotated", "partly", "pos-only", "entities", "entities-partly"],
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


@pytest.mark.parametrize("pos", [None, [1, 2, 2, 1]])
@pytest.mark.parametrize("learner", [likelihood_gradient, samplerank_gradient])
def test_a_docs_weight_scales_its_gradient(learner, pos):
    once, thrice = (
        run(learner, parameters(4), [1, 3, 0, 4], pos, [0, 3, 4], w)[1] for w in (1.0, 3.0)
    )
    assert once.entities.any()
    for small, large in zip(once[:3], thrice[:3], strict=True):
        np.testing.assert_allclose(large, 3 * small, atol=1e-5)


@pytest.mark.parametrize("pos", [None, [1, 2, 2, 1, 1]])
def test_skipping_a_token_equals_being_sure_that_it_is_outside(pos):
    weights, truth = parameters(5), ([1, 3, 0, 4, 0], pos, [0, 5])
    weights[0][[2, 4], 1:] = -60
    full = run(likelihood_gradient, weights, *truth)
    skipped = run(likelihood_gradient, weights, *truth, scored=[0, 1, 3])
    assert skipped[0] == pytest.approx(full[0], abs=1e-4)
    for ours, exact in zip(skipped[1][:3], full[1][:3], strict=True):
        np.testing.assert_allclose(ours, exact, atol=1e-4)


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

    chains = every_tag(tag_scores), every_tag(pos_scores, first=1)
    graph = np.array([0, 2]), chains, Factors(LAYOUT, factors)
    gradient = Gradient(*map(np.zeros_like, weights), np.zeros((3, 2), np.int64))
    state, unknown = (
        np.array([[0, 0], [1, 1]], "h"),
        Truth(np.full((2, 2), -1, "h"), np.zeros((2, 2), "f"), np.ones(2)),
    )
    seen = np.zeros_like(exact)
    for draws in np.random.default_rng(0).random((30_000, 2, 2)):
        sweep(*graph, draws, state, unknown, gradient)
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
