"""How far a score on a few documents can be trusted, by the jackknife over those documents."""

import math

import numpy as np

from spacy_nerstack.evaluation.bootstrap import Interval
from spacy_nerstack.evaluation.metrics import precision_recall_f1

# The folds' models share most of their text, so their errors are not independent.
_WIDENING = 1.15


def f1_of(counts: np.ndarray) -> float:
    """From [documents, 3]: correct, predicted and gold entities."""
    return float(precision_recall_f1(counts.sum(axis=0))[2])


def f1_gain(counts: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """One system's F1 less another's on the same documents, and the standard error of that."""
    return f1_of(counts) - f1_of(others), _error(_left_out(counts) - _left_out(others))


def f1_interval(counts: np.ndarray, gain: float) -> Interval:
    """A 95% interval for a model that has learnt more than the folds', which is worth up to `gain`.

    It is Wilson's interval, for as many independent trials as would give the documents' spread.
    """
    counts = counts[counts.any(axis=1)]
    f1, n_trials = f1_of(counts), counts[:, 1:].sum() / 2
    if error := _error(_left_out(counts)):
        n_trials = min(n_trials, f1 * (1 - f1) / error**2)
    degrees = max(len(counts) - 1, 1)
    z = _WIDENING * (1.96 + 2.4 / degrees + 4.5 / degrees**2)  # Close to Student's t.
    prior = z**2 / max(n_trials, 1e-9)
    middle = (f1 + prior / 2) / (1 + prior)
    reach = math.sqrt(prior * f1 * (1 - f1) + prior**2 / 4) / (1 + prior)
    return Interval(f1, max(middle - reach, 0.0), min(middle + reach + max(gain, 0.0), 1.0))


def _left_out(counts: np.ndarray) -> np.ndarray:
    return precision_recall_f1(counts.sum(axis=0) - counts)[:, 2]


def _error(left_out: np.ndarray) -> float:
    return math.sqrt((len(left_out) - 1) * left_out.var())
