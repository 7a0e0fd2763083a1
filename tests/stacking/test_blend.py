import numpy as np

from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.stacking.blend import blend, fit_weights


def test_a_span_gets_the_shares_of_those_who_find_it_unless_a_preset_bars_it():
    table = Spans(np.array([[0, 2, 0]]), np.array([0.5]), np.array([0.5, 0.5, 0, 0]))
    found = [np.array([[0, 2, 0], [3, 4, 0]]), np.array([[1, 2, 0]])]
    allowed = bilou.allow_only(np.array([-1, -1, -1, bilou.OUTSIDE]), 5)
    bounds, chances, in_entity = blend(table, found, np.array([0.6, 0.3, 0.1]), allowed)
    assert bounds.tolist() == [[0, 2, 0], [1, 2, 0]]
    np.testing.assert_allclose(chances, [0.6, 0.1])
    np.testing.assert_allclose(in_entity, [0.6, 0.7, 0, 0])


def test_the_member_that_is_right_gets_the_weight():
    starts, ends = np.arange(0, 2000, 2), np.array([0, 2000])
    right = np.column_stack([starts, starts + 1, starts * 0])
    wrong = right + np.array([1, 1, 0])
    batch = Batch(["a"], np.zeros(2000, np.int32), ends, ends, ends)
    gold = Gold(("A",), right, np.ones(2000, bool), np.ones((1, 1), bool), (), np.zeros(2000))
    weights = fit_weights(Spans(right[:0], np.zeros(0)), [wrong, right], batch, gold)
    assert weights[1] < 0.01 and weights[2] > 0.5 and np.isclose(weights.sum(), 1)
