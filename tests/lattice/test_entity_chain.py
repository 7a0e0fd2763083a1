"""The entity chain against brute-force enumeration, and against a plain recurrence in logs."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.training import iob_to_biluo
from spacy.training.iob_utils import tags_to_entities

from spacy_nerstack.lattice import blocks
from spacy_nerstack.lattice.candidates import (
    MIN_MARGINAL,
    Emissions,
    blank_candidates,
    keep_likely_entity_tags,
)
from spacy_nerstack.lattice.entity_chain import EntityChain
from spacy_nerstack.lattice.spans import chain_spans
from spacy_nerstack.sequences import bilou
from tests.lattice.problems import hidden_entity

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def is_legal(names):
    iob = [{"L": "I", "U": "B"}.get(name[0], name[0]) + name[1:] for name in names]
    return iob_to_biluo(iob) == list(names)


def enumerate_paths(scores, transitions):
    """Each legal path's tags, entities and probability."""
    names = bilou.tag_names(list(map(str, range(len(transitions) // 4))))
    paths, totals = [], []
    for tags in itertools.product(range(len(names)), repeat=len(scores)):
        if is_legal(spelt := [names[tag] for tag in tags]):
            spans = [(a, b + 1, int(label)) for label, a, b in tags_to_entities(spelt)]
            paths.append((tags, spans))
            moves = transitions[[0, *tags], [*tags, 0]]
            totals.append(np.append(scores[range(len(tags)), tags], moves).sum(dtype="d"))
    chances = np.exp(totals - np.logaddexp.reduce(totals))
    return [(*path, chance) for path, chance in zip(paths, chances, strict=True)]


def listed(spans):
    return dict(zip(map(tuple, spans.bounds.tolist()), spans.probabilities.tolist(), strict=True))


def spans_of(scores, transitions, floor, allowed=None, segments=None):
    allowed = allowed or bilou.allow_any(*scores.shape)
    segments = np.unique(segments or [0, len(scores)])
    return listed(chain_spans(EntityChain.of(transitions), scores, allowed, segments, floor))


@seeded
@given(st.integers(0, 999), st.integers(1, 4), st.sampled_from([1, 8, 25]))
def test_span_probabilities_agree_with_enumeration(seed, length, spread):
    rng = np.random.default_rng(seed)
    scores, transitions = (rng.normal(0, spread, (n, 9)).astype("f") for n in (length, 9))
    exact = Counter()
    for _, spans, chance in enumerate_paths(scores, transitions):
        exact.update(dict.fromkeys(spans, chance))
    wanted = {span: chance for span, chance in exact.items() if chance >= 1e-4}
    assert spans_of(scores, transitions, 1e-4) == pytest.approx(wanted, abs=1e-6)


def test_a_path_that_no_token_would_choose_agrees_with_enumeration():
    scores, transitions, right = hidden_entity(5, 2, lead=40)
    tags, spans, chance = max(enumerate_paths(scores, transitions), key=lambda path: path[2])
    assert list(tags) == right.tolist()
    assert spans_of(scores, transitions, 0.01) == pytest.approx({spans[0]: chance})


@pytest.mark.parametrize(("length", "n_labels"), [(3, 1), (120, 7), (5000, 8), (40, 255)])
def test_a_hidden_entity_of_any_length_is_found_and_kept(length, n_labels):
    scores, transitions, right = hidden_entity(length, n_labels, lead=40)
    found = spans_of(scores, transitions, 0.01)
    assert found == pytest.approx({(0, length, n_labels - 1): 1}, abs=0.01)
    kept = blank_candidates(length, 12)
    emissions = Emissions(np.arange(length), scores, bilou.allow_any(*scores.shape))
    chain = EntityChain.of(transitions)
    keep_likely_entity_tags(chain, emissions, scores, np.array([0, length]), kept)
    assert kept.tags[:, 0].tolist() == right.tolist()


@pytest.mark.parametrize("n_labels", [1, 7, 8, 21])
def test_many_labels_agree_with_a_dense_recurrence(n_labels):
    rng, names = np.random.default_rng(0), bilou.tag_names(list(map(str, range(n_labels))))
    scores, transitions = (rng.normal(0, 3, (n, len(names))).astype("f") for n in (30, len(names)))
    legal = [
        [b[0] in "IL" and a[2:] == b[2:] if a[0] in "BI" else b[0] in "OBU" for b in names]
        for a in names
    ]
    moves = np.where(legal, transitions, -np.inf).astype("d")

    def log_partition(scores):
        alpha = moves[0] + scores[0]
        for row in scores[1:]:
            alpha = np.logaddexp.reduce(alpha[:, None] + moves) + row
        return np.logaddexp.reduce(alpha + moves[:, 0])

    found = spans_of(scores, transitions, 0.05)
    assert len(found) > 5
    for (start, end, label), chance in found.items():
        tags = bilou.encode(np.array([[start, end, label]]), 30)
        tags[:start] = tags[end:] = -1
        sets, bonus = bilou.allow_only(tags, len(names))
        exact = np.exp(log_partition(scores + bonus[sets]) - log_partition(scores))
        assert chance == pytest.approx(exact, rel=1e-5)


@seeded
@given(st.integers(0, 999), st.sampled_from([1, 2, 9]))
def test_candidates_are_the_likeliest_tags_and_hold_a_legal_path(seed, limit):
    rng = np.random.default_rng(seed)
    scores, transitions = (rng.normal(0, 3, (n, 9)).astype("f") for n in (4, 9))
    marginals = np.zeros((4, 9))
    for tags, _, chance in enumerate_paths(scores, transitions):
        marginals[range(4), tags] += chance
    kept = blank_candidates(4, limit)
    emissions = Emissions(np.arange(4), scores, bilou.allow_any(4, 9))
    keep_likely_entity_tags(EntityChain.of(transitions), emissions, scores, np.array([0, 4]), kept)
    assert is_legal([bilou.tag_names("AB")[tag] for tag in kept.tags[:, 0]])
    for row, count, (first, *others) in zip(marginals, kept.counts, kept.tags, strict=True):
        likely = [tag for tag in (-row).argsort() if row[tag] >= MIN_MARGINAL and tag != first]
        assert set(others[: count - 1]) == set(likely[: limit - 1])


def test_segments_do_not_affect_each_other_and_may_be_none():
    rng = np.random.default_rng(0)
    scores, transitions = (rng.normal(0, 2, (n, 9)).astype("f") for n in (12, 9))
    both = spans_of(scores, transitions, 0.01, segments=[0, 7, 12])
    second = {(a - 7, b - 7, label): p for (a, b, label), p in both.items() if a >= 7}
    assert second == spans_of(scores[7:], transitions, 0.01)
    assert spans_of(scores[:0], transitions, 0.01) == {}


@pytest.mark.parametrize("gap", [0, 1])
def test_cutting_a_very_long_segment_changes_no_entity(monkeypatch, gap):
    """Long entities lie end to end, or a token apart, so a blind cut would fall inside one."""
    starts = np.arange(0, 4000, 20)
    spans = np.stack([starts, starts + 20 - gap, starts // 20 % 2], axis=1)
    tags = bilou.encode(spans, 4000)
    scores = np.random.default_rng(0).normal(0, 1, (4000, 9)).astype("f")
    scores[range(4000), tags] += 6
    transitions = np.zeros((9, 9), "f")
    allowed = bilou.allow_only(np.where(np.arange(4000) // 200 == 2, tags, -1), 9)
    monkeypatch.setattr(blocks, "_BLOCK_TOKENS", (400, 400))
    given = EntityChain.of(transitions), lambda a, b: scores[a:b], allowed, np.array([0, 4000])
    assert max(end - start for start, end, _ in blocks.blocks(*given)) <= 400
    exact = spans_of(scores, transitions, 0.5, allowed)
    assert listed(blocks.decode(*given, 0.5)) == pytest.approx(exact, abs=0.02)
