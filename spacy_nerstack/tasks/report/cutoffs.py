"""The scores that a pipeline gets at each value of its `cutoff` setting."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spacy_nerstack.evaluation import metrics
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.tasks.tagger import Tagger

ROUND_CUTOFFS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_ALL_CUTOFFS = np.arange(1001) / 1000  # The page prints three decimals, so only these can be set.
_QUANTILES = np.linspace(0.1, 0.9, 9)


class CutoffScores(NamedTuple):
    cutoff: float
    precision: float
    recall: float
    f1: float


class CutoffCurve(NamedTuple):
    points: list[CutoffScores]  # By rising cutoff, without those that leave no entity.
    component: str | None  # None: another package gives the confidences, and the user filters.
    has_threshold: bool = False  # A saved `threshold` must go, or it overrules a lower cutoff.


def cutoff_curve(
    tagger: Tagger, run: Callable[[float], Outcome], saved: Outcome
) -> CutoffCurve | None:
    """The curve, or None without confidences. `run` takes a cutoff, and `saved` has the usual.

    Mostly a higher cutoff only drops entities, and one run at 0 gives every point. Where it does
    more, as when a later ruler fills the gaps, the pipeline is run for each of fewer cutoffs.
    """
    if (component := tagger.deciding) is None:
        return CutoffCurve(_by_filtering(saved), None) if _rated(saved) else None
    lowest = run(0.0)
    if not (confidences := list(_rated(lowest).values())):
        return None
    usual = min(_rated(saved).values(), default=1.0)
    kept = _kept(lowest, usual)
    # Any cutoff makes a model list fainter spans too, which may move its nested ones a little.
    only_drops = kept == {*saved.predicted} or kept == {*run(usual).predicted}
    if only_drops and len(tagger.nlp.pipeline) > 1:
        only_drops = _kept(lowest, 1.0) == {*run(1.0).predicted}
    if only_drops:
        points = _by_filtering(lowest)
    else:
        cutoffs = sorted({*ROUND_CUTOFFS, *np.quantile(confidences, _QUANTILES).round(3).tolist()})
        scores = {c: metrics.phrase_scores(run(c) if c else lowest) for c in cutoffs}
        points = [CutoffScores(c, *own[:3]) for c, own in scores.items() if own.n_predicted]
    return CutoffCurve(points, component.name, component.writer.threshold > 0) if points else None


def _by_filtering(outcome: Outcome) -> list[CutoffScores]:
    rated = _rated(outcome)
    cutoffs = _ALL_CUTOFFS
    if len(rated) == len(outcome.predicted):
        cutoffs = cutoffs[cutoffs <= max(rated.values())]
    scores = metrics.threshold_curve(outcome, cutoffs)[1]
    is_new = np.diff(scores, axis=0, prepend=-1).any(axis=1)
    rows = np.column_stack([cutoffs, scores])[is_new | np.isin(cutoffs, ROUND_CUTOFFS)]
    return [CutoffScores(*row) for row in rows.tolist()]


def _rated(outcome: Outcome) -> dict[Entity, float]:
    values = [] if outcome.confidences is None else outcome.confidences.tolist()
    pairs = zip(outcome.predicted, values, strict=False)
    return {entity: value for entity, value in pairs if not np.isnan(value)}


def _kept(outcome: Outcome, cutoff: float) -> set[Entity]:
    rated = _rated(outcome)
    return {entity for entity in outcome.predicted if rated.get(entity, np.inf) >= cutoff}
