import numpy as np
import pytest

from spacy_nerstack.lattice.calibration import Calibration, fit_calibration
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.sequences.batch import Batch, Gold

N = 20_000


def fit(chance, covered=(True, True)):
    """One guess of label 0 for each token, right by `chance` of the probability that it claims."""
    rng, ends = np.random.default_rng(0), np.array([0, N])
    claimed, starts = rng.uniform(0.01, 1, N), np.arange(N)
    bounds = np.stack([starts, starts + 1, 0 * starts], axis=1)
    right = rng.random(N) < chance(claimed)
    gold = Gold(("A", "B"), bounds[right], np.ones(N, "?"), np.array([covered]), (), starts * 0 - 1)
    return fit_calibration(Spans(bounds, claimed), Batch(["w"], starts * 0, ends, ends, ends), gold)


def test_it_recovers_the_true_chance_of_an_overconfident_model():
    def chance(claimed):
        return np.sqrt(claimed) / (np.sqrt(claimed) + 2 * np.sqrt(1 - claimed))

    claims = np.array([0.05, 0.3, 0.6, 0.9, 0.99])
    assert fit(chance).confidence(claims) == pytest.approx(chance(claims), abs=0.02)


def test_hopeless_held_out_data_never_switches_entities_off():
    fitted = fit(lambda claimed: 0.02 + 0.2 * (claimed < 0.02))
    assert fitted.confidence(np.array([0.7]))[0] > fitted.cutoff


def test_data_that_cannot_judge_the_model_changes_nothing():
    assert fit(lambda claimed: 0) == Calibration()
    assert fit(lambda claimed: claimed, covered=(False, True)) == Calibration()
