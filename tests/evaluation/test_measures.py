import numpy as np
import pytest

from spacy_nerstack.evaluation import bootstrap, metrics
from spacy_nerstack.evaluation.mistakes import confusion, find_mistakes
from spacy_nerstack.evaluation.outcome import Entity, Outcome


def noisy(recall, seed, n_sentences=200):
    """Two entities a sentence, found or mislabelled together."""
    random = np.random.default_rng(seed)
    gold = [
        Entity(start, start + 1, "AB"[start % 3 == 0]) for start in range(0, n_sentences * 4, 2)
    ]
    found = (random.random(n_sentences) < recall).repeat(2)
    predicted = [e if hit else e._replace(label="C") for e, hit in zip(gold, found, strict=True)]
    return Outcome(np.arange(0, n_sentences * 4 + 1, 4), gold, predicted)


def test_tag_scores():
    scores = metrics.tag_scores(list("NNVVA"), list("NVVVX"))
    assert scores.accuracy == pytest.approx(3 / 5)
    assert scores.macro_f1 == pytest.approx((2 / 3 + 4 / 5 + 0 + 0) / 4)


def test_calibration_error_and_threshold_curve():
    predicted = [Entity(n, n + 1, "A") for n in range(6)]
    confidences = np.array([1.0, 0.9, 0.9, 0.25, 0.25, np.nan])
    outcome = Outcome(np.array([0, 9]), [*predicted[:2], predicted[3]], predicted, confidences)
    assert metrics.reliability(outcome).error == pytest.approx((0.8 + 0.5) / 5)
    thresholds, scores = metrics.threshold_curve(outcome)
    assert thresholds.tolist() == [1.0, 0.9, 0.25]
    # The last entity has no confidence, so no threshold removes it.
    assert scores[:, :2] == pytest.approx(np.array([[1 / 2, 1 / 3], [2 / 4, 2 / 3], [3 / 6, 1]]))


def test_nothing_to_score():
    outcome = Outcome(np.array([0, 3]), [], [])
    assert metrics.phrase_scores(outcome) == (0,) * 6
    assert metrics.reliability(outcome).error == 0
    assert len(metrics.threshold_curve(outcome)[0]) == 0
    assert bootstrap.score_intervals(outcome) == (((0, 0, 0),) * 3, {})
    assert find_mistakes(outcome) == []


def test_interval_matches_the_binomial_one_for_sentences():
    overall, by_label = bootstrap.score_intervals(noisy(0.7, seed=0))
    share = overall.f1.value
    margin = 1.96 * np.sqrt(share * (1 - share) / 200)
    assert overall.f1[1:] == pytest.approx((share - margin, share + margin), abs=0.008)
    assert by_label["A"].precision == (1, 1, 1)


def test_a_rare_label_that_is_always_right_has_no_interval_down_to_zero():
    entities = [Entity(0, 1, "RARE")]
    outcome = Outcome(np.arange(50), entities, entities)
    assert bootstrap.score_intervals(outcome)[1]["RARE"].f1 == (1, 1, 1)


def test_difference_is_paired():
    base, worse = noisy(0.7, seed=0), noisy(0.65, seed=0)
    assert bootstrap.f1_difference([base], [base]) == (0, 0, 0)
    gain = bootstrap.f1_difference([base], [worse])
    margin = 1.96 * np.sqrt(gain.value * (1 - gain.value) / 200)
    assert gain.value == pytest.approx(base.correct.mean() - worse.correct.mean())
    assert gain[1:] == pytest.approx((gain.value - margin, gain.value + margin), abs=0.008)


def test_seeds_that_disagree_widen_the_interval():
    runs = [noisy(recall, seed=0) for recall in (0.6, 0.7, 0.95)]
    difference = bootstrap.f1_difference(runs, [runs[1]])
    assert difference.low < 0 < difference.value < difference.high


def test_difference_refuses_other_corpora():
    with pytest.raises(ValueError, match="different corpora"):
        bootstrap.f1_difference([noisy(0.7, 0)], [noisy(0.7, 0, n_sentences=10)])


def test_mistakes_by_kind_most_confident_first():
    gold = [(0, 1, "A"), (1, 2, "A"), (3, 5, "A"), (6, 9, "B"), (11, 12, "B")]
    predicted = [(0, 1, "A"), (2, 3, "B"), (3, 5, "B"), (6, 7, "B"), (8, 10, "A")]
    outcome = Outcome(
        np.array([0, 12]),
        [Entity(*entity) for entity in gold],
        [Entity(*entity) for entity in predicted],
        np.array([1, 0.6, 0.9, 0.5, 0.7]),
    )
    found = [(m.kind, m.confidence, len(m.gold), len(m.predicted)) for m in find_mistakes(outcome)]
    assert found == [
        ("label", 0.9, 1, 1),
        ("boundary", 0.7, 1, 2),
        ("spurious", 0.6, 0, 1),
        ("missed", None, 1, 0),
        ("missed", None, 1, 0),
    ]
    assert confusion(find_mistakes(outcome)) == {
        **{("label", "A", "B"): 1, ("missed", "A", None): 1, ("missed", "B", None): 1},
        **{("boundary", "B", None): 1, ("boundary", None, "A"): 1, ("boundary", None, "B"): 1},
        ("spurious", None, "B"): 1,
    }


def test_nested_mistakes_stay_apart_and_inner_recall():
    gold = [Entity(*e) for e in [(0, 1, "A"), (0, 5, "B"), (2, 3, "A"), (4, 5, "A"), (6, 7, "A")]]
    outcome = Outcome(np.array([0, 8]), gold, [gold[0], Entity(2, 3, "B")])
    found = [(mistake.kind, mistake.gold) for mistake in find_mistakes(outcome)]
    kinds = ["missed", "label", "missed", "missed"]
    assert found == [(kind, (entity,)) for kind, entity in zip(kinds, gold[1:], strict=True)]
    assert metrics.inner_recall(outcome) == pytest.approx(1 / 3)
    assert metrics.inner_recall(noisy(0.7, 0)) is None


def test_a_few_sentences_are_never_significant():
    for n_sentences, wanted in ((5, False), (6, True)):
        pair = noisy(1, 0, n_sentences), noisy(0, 0, n_sentences)
        difference = bootstrap.f1_difference(pair[:1], pair[1:])
        assert difference.low > 0 and bootstrap.is_significant(difference, *pair) == wanted


def test_precision_ignores_resamples_without_a_prediction():
    gold = [Entity(n, n + 1, "A") for n in range(20)]
    overall, _ = bootstrap.score_intervals(Outcome(np.arange(21), gold, gold[:1]))
    assert overall.precision == (1, 1, 1)
