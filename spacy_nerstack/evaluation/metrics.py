"""Phrase scores, tag scores, and how far confidences can be trusted."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.evaluation.outcome import Entity, Outcome


class Scores(NamedTuple):
    """Shares from 0 to 1, and the counts behind them."""

    precision: float
    recall: float
    f1: float
    n_correct: int
    n_predicted: int
    n_gold: int


class TagScores(NamedTuple):
    accuracy: float
    macro_f1: float  # Over the tags that either side uses.


class Reliability(NamedTuple):
    """The bins of confidence that are not empty."""

    confidence: np.ndarray  # The mean in each bin.
    accuracy: np.ndarray
    size: np.ndarray

    @property
    def error(self) -> float:
        """Expected calibration error: the mean gap between confidence and accuracy."""
        return float(np.abs(self.confidence - self.accuracy) @ self.size / max(self.size.sum(), 1))


def count_phrases(outcome: Outcome, labels: Sequence[str]) -> np.ndarray:
    """[sentences, labels, 3]: correct, predicted and gold entities. `labels` must hold all."""
    numbers = {label: number for number, label in enumerate(labels)}
    correct = list(set(outcome.gold).intersection(outcome.predicted))
    counts = np.zeros((len(outcome.sentences) - 1, len(labels), 3), np.int32)
    for kind, entities in enumerate((correct, outcome.predicted, outcome.gold)):
        columns = np.array([numbers[entity.label] for entity in entities], np.int64)
        np.add.at(counts[..., kind], (outcome.sentence_of(entities), columns), 1)
    return counts


def precision_recall_f1(counts: np.ndarray) -> np.ndarray:
    """From (correct, predicted, gold) to (P, R, F1) along the last axis. 0 / 0 is 0."""
    correct, predicted, gold = np.moveaxis(counts, -1, 0)
    return correct[..., None] / np.maximum(
        np.stack([predicted, gold, (predicted + gold) / 2], axis=-1), 1
    )


def phrase_scores(outcome: Outcome) -> Scores:
    """The scores over all labels. An entity is right if its span and its label both are."""
    return _scores(np.array([outcome.correct.sum(), len(outcome.predicted), len(outcome.gold)]))


def label_scores(outcome: Outcome) -> dict[str, Scores]:
    labels = outcome.labels
    return dict(zip(labels, map(_scores, count_phrases(outcome, labels).sum(axis=0)), strict=True))


def tag_scores(gold: Sequence[str], predicted: Sequence[str]) -> TagScores:
    """Score one tag a token, for at least one token."""
    names, numbers = np.unique([gold, predicted], return_inverse=True)
    wanted, given = numbers.reshape(2, -1)
    hits = wanted[wanted == given]
    counts = np.stack([np.bincount(tags, minlength=len(names)) for tags in (hits, given, wanted)])
    return TagScores(len(hits) / len(gold), float(precision_recall_f1(counts.T)[:, 2].mean()))


def reliability(outcome: Outcome, n_bins: int = 10) -> Reliability:
    """Sort the predicted entities that have a confidence into bins of equal width."""
    confidences, correct = _rated(outcome)
    bins = np.minimum((confidences * n_bins).astype(np.int64), n_bins - 1)
    sizes = np.bincount(bins)
    used = sizes > 0
    means = (np.bincount(bins, values)[used] / sizes[used] for values in (confidences, correct))
    return Reliability(next(means), next(means), sizes[used])


def threshold_curve(
    outcome: Outcome, thresholds: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The thresholds, and [thresholds, 3]: P, R and F1 without the entities that fall below each.

    Entities that have no confidence, such as a ruler's, stay at every threshold. By default the
    thresholds are the distinct confidences, falling.
    """
    confidences, correct = _rated(outcome)
    if thresholds is None:
        thresholds = np.unique(confidences)[::-1]
    lost = np.sort(confidences[correct]).searchsorted(thresholds)
    dropped = np.sort(confidences).searchsorted(thresholds)
    counts = outcome.correct.sum() - lost, len(outcome.predicted) - dropped, len(outcome.gold)
    return thresholds, precision_recall_f1(np.stack(np.broadcast_arrays(*counts), axis=1))


def inner_entities(entities: Iterable[Entity]) -> list[Entity]:
    """Those that lie inside a longer one."""
    inner, outer = [], None
    for entity in sorted(entities, key=_outermost_first):
        if outer is None or entity.last_character > outer.last_character:
            outer = entity
        elif entity.place != outer.place:
            inner.append(entity)
    return sorted(inner)


def inner_recall(outcome: Outcome) -> float | None:
    """The recall of gold entities that lie inside another, or None if there are none."""
    inner = inner_entities(outcome.gold)
    return len(set(inner).intersection(outcome.predicted)) / len(inner) if inner else None


def _outermost_first(entity: Entity) -> tuple[int, ...]:
    return entity.start, entity.inset[0], -entity.end, entity.inset[1]


def _rated(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    if outcome.confidences is None:
        return np.zeros(0), np.zeros(0, np.bool_)
    rated = ~np.isnan(outcome.confidences)
    return outcome.confidences[rated], outcome.correct[rated]


def _scores(counts: np.ndarray) -> Scores:
    return Scores(*precision_recall_f1(counts).tolist(), *counts.tolist())
