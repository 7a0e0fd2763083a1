"""From a model's span probabilities to confidences that mean what they say."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.spans import Spans, winners
from spacy_nerstack.sequences.batch import Batch, Gold

_PRIOR_STRENGTH = 2.0  # Pulls towards no correction, which matters for small held-out sets.
_MIN_SLOPE = 0.05
_MIN_SPANS = 25
# Whatever the held-out data says, the cutoff stays between these probabilities of the model's.
_CUTOFF_RANGE = np.array([0.05, 0.6])


class Calibration(NamedTuple):
    """confidence = sigmoid(slope * logit(p) + intercept). Spans below `cutoff` are no entities."""

    slope: float = 1.0
    intercept: float = 0.0
    cutoff: float = 0.4

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        confidences = np.empty(len(probabilities))
        _calibrate(probabilities, float(self.slope), float(self.intercept), confidences)
        return confidences


def fit_calibration(
    spans: Spans, batch: Batch, gold: Gold, default: Calibration | None = None
) -> Calibration:
    """Fit to a model's likely spans on text that it was not trained on."""
    return fit_to_winners(spans.only(winners(spans, len(batch))), batch, gold, default)


def fit_to_winners(
    spans: Spans, batch: Batch, gold: Gold, default: Calibration | None = None
) -> Calibration:
    spans, correct = judge_spans(spans, batch, gold)
    # Too little data, or data about other labels, says nothing of the model.
    if len(correct) < _MIN_SPANS or not correct.any():
        return default or Calibration()
    if gold.covered.max(axis=0)[spans.bounds[:, 2]].mean() < 0.5:
        return default or Calibration()
    slope, intercept = _logistic_regression(_logit(spans.probabilities), correct)
    # Taking a span raises the expected F1 exactly when its chance is above half of that F1.
    hits = correct[np.argsort(-spans.probabilities, kind="stable")].cumsum()
    best_f1 = np.max(2 * hits / (np.arange(1, len(hits) + 1) + len(gold.spans)))
    fitted = Calibration(max(slope, _MIN_SLOPE), intercept)
    return fitted._replace(cutoff=float(np.clip(best_f1 / 2, *fitted.confidence(_CUTOFF_RANGE))))


def calibrated_brier_score(spans: Spans, batch: Batch, gold: Gold) -> float:
    """The squared errors of the winners' confidences, with 1 for each entity that none of them is.

    The confidences are fitted to this very data, so being too sure costs a model nothing.
    """
    spans = spans.only(winners(spans, len(batch)))
    calibration = fit_to_winners(spans, batch, gold)
    spans, correct = judge_spans(spans, batch, gold)
    confidences = calibration.confidence(spans.probabilities)
    return len(gold.spans) + float(confidences @ (confidences - 2 * correct))


def judge_spans(spans: Spans, batch: Batch, gold: Gold) -> tuple[Spans, np.ndarray]:
    """The spans of which the annotation says something, and whether each of them is right."""
    # A label that the annotation lacks was added after it was read.
    spans = spans.only(spans.bounds[:, 2] < len(gold.labels))
    starts, ends, labels = spans.bounds.T
    n_unknown = np.concatenate([[0], np.cumsum(~gold.known)])
    docs = batch.docs.searchsorted(starts, side="right") - 1
    spans = spans.only((n_unknown[starts] == n_unknown[ends]) & gold.covered[docs, labels])
    gold_spans = set(map(tuple, gold.spans.tolist()))
    return spans, np.array([tuple(span) in gold_spans for span in spans.bounds.tolist()], np.bool_)


@register_jitable
def _logit(probabilities: np.ndarray) -> np.ndarray:
    # Even the surest spans are sometimes wrong, so the odds are capped smoothly.
    return np.log((probabilities + 1e-3) / (1.001 - probabilities))


@kernel
def _calibrate(
    chances: np.ndarray, slope: float, intercept: float, confidences: np.ndarray
) -> None:
    for i in range(len(chances)):
        confidences[i] = 1 / (1 + np.exp(-slope * _logit(chances[i]) - intercept))


def _logistic_regression(logits: np.ndarray, correct: np.ndarray) -> list[float]:
    """Slope and intercept, by Newton's method from the flat curve, where it cannot overshoot."""
    design = np.stack([logits, np.ones_like(logits)], axis=1)
    prior, fitted = np.array([1.0, 0.0]), np.zeros(2)
    for _ in range(20):
        predicted = 1 / (1 + np.exp(-design @ fitted))
        gradient = design.T @ (predicted - correct) + _PRIOR_STRENGTH * (fitted - prior)
        hessian = (design.T * predicted * (1 - predicted)) @ design + _PRIOR_STRENGTH * np.eye(2)
        fitted = fitted - np.linalg.solve(hessian, gradient)
    return fitted.tolist()
