"""The joint lattice against brute-force enumeration."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.training import iob_to_biluo
from spacy.training.iob_utils import tags_to_entities

from spacy_nerstack.joint.inference import pruned_lattice
from spacy_nerstack.lattice.candidates import Emissions, blank_candidates, keep_best_pos_tags
from spacy_nerstack.lattice.entity_chain import EntityChain
from spacy_nerstack.lattice.factors import N_TRIGRAMS, FactorLayout, Factors
from spacy_nerstack.lattice.joint_lattice import POS, TAG, TOKEN, build_lattice
from spacy_nerstack.lattice.paths import likeliest, posterior
from spacy_nerstack.lattice.spans import Spans, lattice_spans, winners
from spacy_nerstack.sequences import bilou
from tests.lattice.problems import every_tag, hidden_entity

NAMES = bilou.tag_names(["A", "B"])
seeded = settings(derandomize=True, deadline=None, max_examples=25)


def entities_in(tags):
    found = tags_to_entities([NAMES[tag] for tag in tags])
    return [[first, last + 1, "AB".index(label)] for label, first, last in found]


def is_legal(tags):
    names = [NAMES[tag] for tag in tags]
    iob = [{"L": "I", "U": "B"}.get(name[0], name[0]) + name[1:] for name in names]
    return iob_to_biluo(iob) == names


def path_score(tables, tag_scores, pos_scores, tags, pos):
    move, same, before, after, bigram, trigram = tables
    total = sum(
        tag_scores[t, e] + pos_scores[t, p] for t, (e, p) in enumerate(zip(tags, pos, strict=True))
    )
    e, p = [0, 0, *tags, 0], [0, 0, *pos, 0]
    for t in range(2, len(e)):
        total += move[e[t - 1], e[t]] + bigram[p[t - 1], p[t]]
        total += trigram[(p[t - 2] * 100_003 + p[t - 1] * 1_619 + p[t]) % N_TRIGRAMS]
        total += same[p[t], e[t]] + before[p[t - 1], e[t]] + after[p[t], e[t - 1]]
    return total


def random_problem(seed, length):
    rng = np.random.default_rng(seed)
    layout = FactorLayout(len(NAMES), 3, True)
    factors = Factors(layout, rng.normal(size=layout.size).astype("f"))
    tag_scores, pos_scores = (rng.normal(size=(length, n)).astype("f") for n in layout[:2])
    chains = every_tag(tag_scores), every_tag(pos_scores, first=1)
    lattice = build_lattice(np.unique([0, length]), *chains, factors)
    return lattice, (layout.tables(factors.weights), tag_scores, pos_scores)


@seeded
@given(st.integers(0, 999), st.integers(1, 4))
def test_every_query_agrees_with_enumeration(seed, length):
    lattice, scores = random_problem(seed, length)
    paths = {
        (tags, pos): path_score(*scores, tags, pos)
        for tags in filter(is_legal, itertools.product(range(9), repeat=length))
        for pos in itertools.product([1, 2], repeat=length)
    }
    partition = np.exp(np.array(list(paths.values()), "d")).sum()
    tag_mass, pos_mass, span_mass = np.zeros((length, 9)), np.zeros((length, 3)), Counter()
    for (tags, pos), score in paths.items():
        tag_mass[range(length), tags] += np.exp(score) / partition
        pos_mass[range(length), pos] += np.exp(score) / partition
        for span in entities_in(tags):
            span_mass[tuple(span)] += np.exp(score) / partition

    # At a low temperature, the likeliest tags are the best path.
    cold = lattice._replace(scores=lattice.scores * 1e5)
    best = [tuple(likeliest(cold, posterior(cold), column, length)) for column in (TAG, POS)]
    assert tuple(best) == max(paths, key=paths.get)

    result = posterior(lattice)
    assert result.log_partition == pytest.approx(np.log(partition), abs=1e-4)
    found, real = np.zeros((length, 9)), lattice.nodes[:-1, TOKEN] >= 0
    nodes = lattice.nodes[:-1][real]
    np.add.at(found, (nodes[:, TOKEN], nodes[:, TAG]), result.nodes[real])
    np.testing.assert_allclose(found, tag_mass, atol=1e-5)
    assert likeliest(lattice, result, POS, length).tolist() == pos_mass.argmax(axis=1).tolist()

    spans = lattice_spans(lattice, result, 1e-3)
    listed = dict(zip(map(tuple, spans.bounds.tolist()), spans.probabilities, strict=True))
    assert listed == pytest.approx({k: p for k, p in span_mass.items() if p >= 1e-3}, abs=1e-5)


def test_no_tokens():
    lattice, _ = random_problem(0, 0)
    result = posterior(lattice)
    assert result.log_partition == 0
    assert len(likeliest(lattice, result, TAG, 0)) == 0
    assert len(lattice_spans(lattice, result, 0.01).bounds) == 0


@seeded
@given(st.integers(0, 999), st.sampled_from([1, 3]))
def test_pruning_by_marginals_keeps_the_probabilities_of_the_full_lattice(seed, spread):
    rng, layout, segments = (
        np.random.default_rng(seed),
        FactorLayout(9, 4, True),
        np.array([0, 9, 30]),
    )
    factors = Factors(layout, rng.normal(0, 0.7, layout.size).astype("f"))
    scores = rng.normal(0, 3 * spread, (30, 9)).astype("f")
    pos = every_tag(rng.normal(size=(30, 4)).astype("f"), first=1)
    entities = Emissions(np.arange(30), scores, bilou.allow_any(30, 9))
    chain = EntityChain.of(layout.transitions(factors.weights))
    pruned = pruned_lattice(segments, entities, pos, factors, chain)
    full = build_lattice(segments, every_tag(scores), pos, factors)
    assert len(pruned.nodes) < len(full.nodes)
    found, exact = (lattice_spans(one, posterior(one), 1e-6) for one in (pruned, full))
    listed = dict(zip(map(tuple, found.bounds.tolist()), found.probabilities, strict=True))
    for span, chance in zip(exact.bounds.tolist(), exact.probabilities, strict=True):
        assert listed.get(tuple(span), 0) == pytest.approx(chance, abs=0.02)


@pytest.mark.parametrize("hidden_by", ["transitions", "pos"])
def test_an_entity_that_no_token_would_choose_survives_pruning(hidden_by):
    scores, transitions, right = hidden_entity(150, 2, lead=30)
    layout = FactorLayout(9, 2, True)
    factors = Factors(layout, np.zeros(layout.size, "f"))
    move, same, before, after, *_ = layout.tables(factors.weights)
    move[:] = transitions
    if hidden_by == "pos":  # Only the three links with the POS tags make up for the emissions.
        move[[0, *right[:-1]], right] -= 30
        same[1, -4:] = before[:, -4:] = after[:, -4:] = 10
    entities = Emissions(np.arange(150), scores, bilou.allow_any(150, 9))
    pos = every_tag(np.zeros((150, 2), "f"), first=1)
    lattice = pruned_lattice(np.array([0, 150]), entities, pos, factors, EntityChain.of(move))
    assert lattice_spans(lattice, posterior(lattice), 0.5).bounds.tolist() == [[0, 150, 1]]


@pytest.mark.parametrize(("required", "wanted"), [(-1, [2, 4, 5]), (1, [2, 4, 1]), (4, [2, 4, 5])])
def test_pos_pruning_keeps_the_best_and_the_required_tag(required, wanted):
    scores, kept = np.array([[0, -9, 5, 2.5, 4, 3]], "f"), blank_candidates(1, 3)
    columns = np.stack([np.arange(6), np.zeros(6, int)], axis=1)
    emissions = Emissions(np.arange(1), scores, bilou.allow_any(1, 6))
    keep_best_pos_tags(emissions, columns, np.array([required], np.int32), kept)
    assert kept.tags.tolist() == [wanted]


def test_the_likelier_span_wins_contested_tokens():
    spans = Spans(np.array([[0, 1, 0], [0, 2, 1], [1, 3, 0]]), np.array([0.3, 0.35, 0.6]))
    assert winners(spans, 3).tolist() == [True, False, True]


@seeded
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 4), st.integers(0, 1))))
def test_spans_survive_the_tag_scheme(parts):
    spans, end = [], 0
    for gap, length, label in parts:
        spans.append([end + gap, end + gap + length, label])
        end += gap + length
    tags = bilou.encode(np.array(spans, np.int64).reshape(-1, 3), end + 1)
    assert is_legal(tags)
    assert entities_in(tags) == spans
