"""The lattice against brute-force enumeration."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.training import iob_to_biluo
from spacy.training.iob_utils import tags_to_entities

from spacy_nerstack.lattice.build import POS, TAG, TOKEN, build
from spacy_nerstack.lattice.candidates import prune
from spacy_nerstack.lattice.factors import N_TRIGRAMS, Layout
from spacy_nerstack.lattice.paths import likeliest, posterior
from spacy_nerstack.lattice.spans import Spans, likely_spans, winners
from spacy_nerstack.sequences import bilou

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


def random_problem(seed, length, segments=None, **pruning):
    rng = np.random.default_rng(seed)
    layout = Layout(len(NAMES), 3, True)
    weights = rng.normal(size=layout.size).astype("f")
    tag_scores, pos_scores = (rng.normal(size=(length, n)).astype("f") for n in layout[:2])
    real_pos = bilou.allow_any(length, 3)
    real_pos.bonus[0, 0] = -np.inf
    beam = pruning.pop("beam", np.inf)
    lattice = build(
        np.unique(segments or [0, length]),
        prune(tag_scores, bilou.allow_any(length, 9), **({"margin": 99, "limit": 9} | pruning)),
        prune(pos_scores, real_pos, margin=99, limit=2, anchors=np.array([-1])),
        layout,
        weights,
        beam=beam,
    )
    return lattice, (layout.tables(weights), tag_scores, pos_scores)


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

    spans = likely_spans(lattice, result, 1e-3)
    listed = dict(zip(map(tuple, spans.bounds.tolist()), spans.probabilities, strict=True))
    assert listed == pytest.approx({k: p for k, p in span_mass.items() if p >= 1e-3}, abs=1e-5)


def test_no_tokens():
    lattice, _ = random_problem(0, 0)
    result = posterior(lattice)
    assert result.log_partition == 0
    assert len(likeliest(lattice, result, TAG, 0)) == len(likely_spans(lattice, result).bounds) == 0


@seeded
@given(st.integers(0, 999))
def test_the_harshest_pruning_leaves_a_legal_path_in_each_segment(seed):
    lattice, _ = random_problem(seed, 12, [0, 5, 6, 12], margin=0.1, limit=2, beam=0.1)
    cold = lattice._replace(scores=lattice.scores * 1e5)
    tags = likeliest(cold, posterior(cold), TAG, 12)
    assert all(is_legal(part) for part in np.split(tags, [5, 6]))
    assert np.isfinite(posterior(lattice).log_partition)


def test_pruning_keeps_the_anchor_and_the_best():
    scores = np.array([[-9, 1, 5, 2, 4]], "f")
    kept = prune(scores, bilou.allow_any(1, 5), margin=3.5, limit=3)
    assert kept.tags[0, 0] == 0
    assert sorted(kept.tags[0]) == [0, 2, 4]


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
