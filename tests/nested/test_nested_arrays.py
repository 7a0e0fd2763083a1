"""The arithmetic of nesting, against definitions that are too slow to ship."""

import random
from itertools import combinations

import numpy as np
import pytest

from spacy_nerstack.corpus.overlaps import crossing, split_outermost
from spacy_nerstack.lattice.nested_spans import merge_levels, nested_winners
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.sequences.nesting import depths


def cross(a, b):
    return a[0] < b[0] < a[1] < b[1] or b[0] < a[0] < b[1] < a[1]


def random_spans(choice, count):
    places = (sorted(choice.sample(range(10), 2)) for _ in range(count))
    return list(dict.fromkeys((*place, choice.randrange(2)) for place in places))


def as_spans(rated):
    return Spans(np.array(list(rated), np.int64).reshape(-1, 3), np.array(list(rated.values())))


@pytest.mark.parametrize("seed", range(30))
def test_crossing_and_depth_follow_their_definitions(seed):
    spans = random_spans(random.Random(seed), 2 + seed % 7)
    crossed = crossing(spans)
    assert crossed.keys() == {a for a in spans if any(cross(a, b) for b in spans)}
    assert all(cross(*pair) for pair in crossed.items())
    rest = [span for span in spans if span not in crossed]
    expected = [
        sum(b[0] <= a[0] and a[1] <= b[1] and (a[:2] != b[:2] or j < i) for j, b in enumerate(rest))
        for i, a in enumerate(rest)
    ]
    assert depths(np.array(rest, np.int64).reshape(-1, 3)).tolist() == expected
    assert set(split_outermost(rest)[0]) == {
        a for a, d in zip(rest, expected, strict=True) if not d
    }


@pytest.mark.parametrize("seed", range(30))
def test_levels_add_up_and_winners_never_cross(seed):
    choice = random.Random(seed)
    rated = [{span: choice.random() / 3 for span in random_spans(choice, 12)} for _ in range(3)]
    spans, levels = merge_levels(list(map(as_spans, rated)))
    totals = [sum(own.get(tuple(span), 0) for own in rated) for span in spans.bounds.tolist()]
    assert spans.probabilities == pytest.approx(totals)
    assert (np.diff(spans.bounds[:, 1]) >= 0).all()
    chosen = spans.bounds[nested_winners(spans, levels, 10)]
    assert not any(cross(a, b) for a, b in combinations(chosen.tolist(), 2))
    assert depths(chosen).max() <= 2


def test_two_readings_of_one_entity_are_not_taken_for_nesting():
    outer = as_spans({(0, 3, 0): 0.5, (1, 3, 0): 0.45})
    spans, levels = merge_levels([outer, as_spans({(2, 3, 1): 0.9})])
    assert spans.bounds[nested_winners(spans, levels, 3)].tolist() == [[0, 3, 0], [2, 3, 1]]
