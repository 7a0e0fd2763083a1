"""How much a score owes to the choice of test sentences: 95% percentile bootstrap intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.evaluation.metrics import count_phrases, precision_recall_f1
from spacy_nerstack.evaluation.outcome import Outcome

N_RESAMPLES = 2000
_DRAWS_AT_ONCE = 2_000_000
# Five sentences all favour the same one of two equal systems more than one time in twenty.
_MIN_DIFFERING = 6


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Intervals(NamedTuple):
    precision: Interval
    recall: Interval
    f1: Interval


def score_intervals(
    outcome: Outcome, *, n_resamples: int = N_RESAMPLES, seed: int = 0
) -> tuple[Intervals, dict[str, Intervals]]:
    """The scores over all labels, and those of each label."""
    labels = outcome.labels
    counts = count_phrases(outcome, labels)
    counts = np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)
    values = precision_recall_f1(counts.sum(axis=0))
    samples = _resample(counts, n_resamples, seed)
    scores = precision_recall_f1(samples)
    # A resample in which a score of a rare label is 0 / 0 says nothing about that score.
    divisors = np.dstack([samples[..., 1:], samples[..., 1:].sum(axis=2)])
    scores[(divisors == 0) & divisors.any(axis=0)] = np.nan
    overall, *by_label = (
        Intervals(*map(_interval, values[row], scores[:, row].T, strict=True))
        for row in range(len(values))
    )
    return overall, dict(zip(labels, by_label, strict=True))


def f1_difference(
    first: Sequence[Outcome],
    second: Sequence[Outcome],
    *,
    n_resamples: int = N_RESAMPLES,
    seed: int = 0,
) -> Interval:
    """The mean F1 of the first system's runs, less that of the second's, on one corpus.

    Both systems are scored on the same resampled sentences. Where a system has several runs
    (training seeds), each resample draws those anew too, so the interval covers both kinds of luck.
    """
    runs = [*first, *second]
    if not first or not second:
        raise ValueError("Each of the two systems needs at least one outcome.")
    if any(
        run.gold != runs[0].gold or len(run.sentences) != len(runs[0].sentences) for run in runs
    ):
        raise ValueError("The outcomes are of different corpora. Score all on the same Docs.")
    counts = np.stack([count_phrases(run, run.labels).sum(axis=1) for run in runs], axis=1)
    values = precision_recall_f1(counts.sum(axis=0))[:, 2]
    samples = precision_recall_f1(_resample(counts, n_resamples, seed))[..., 2]
    random = np.random.default_rng(seed + 1)
    means = [
        np.take_along_axis(scores, random.integers(scores.shape[1], size=scores.shape), 1).mean(1)
        for scores in np.hsplit(samples, [len(first)])
    ]
    return _interval(values[: len(first)].mean() - values[len(first) :].mean(), means[0] - means[1])


def is_significant(difference: Interval, first: Outcome, second: Outcome) -> bool:
    """Whether the interval of two systems' difference leaves out 0, on enough sentences."""
    counts = [count_phrases(run, run.labels).sum(axis=1) for run in (first, second)]
    n_differing = (counts[0] != counts[1]).any(axis=1).sum()
    return bool(n_differing >= _MIN_DIFFERING and not difference.low <= 0 <= difference.high)


def _resample(counts: np.ndarray, n_resamples: int, seed: int) -> np.ndarray:
    """Sum `counts` over sentences drawn with replacement: [resamples, *counts.shape[1:]]."""
    # Sentences with equal counts are interchangeable, and there are few kinds of them.
    kinds, sizes = np.unique(counts.reshape(len(counts), -1), axis=0, return_counts=True)
    random = np.random.default_rng(seed)
    step = max(_DRAWS_AT_ONCE // len(kinds), 1)
    sums = [
        random.multinomial(len(counts), sizes / len(counts), min(step, n_resamples - done))
        @ kinds.astype(np.float64)
        for done in range(0, n_resamples, step)
    ]
    return np.concatenate(sums).reshape(n_resamples, *counts.shape[1:])


def _interval(value: float, samples: np.ndarray) -> Interval:
    return Interval(float(value), *np.nanpercentile(samples, [2.5, 97.5]).tolist())
