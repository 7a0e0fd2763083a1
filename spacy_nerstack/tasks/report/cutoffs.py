"""The scores that a pipeline gets at each value of its `cutoff` setting."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from spacy.language import Language

from spacy_nerstack.evaluation import metrics
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.tasks.outcomes import GoldCorpus, entities_key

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


def cutoff_curve(nlp: Language, corpus: GoldCorpus, saved: Outcome) -> CutoffCurve | None:
    """None for a pipeline without confidences. `saved` is its outcome as it stands.

    Mostly a higher cutoff only drops entities, and one run at 0 gives every point. Where it does
    more, as when a later ruler fills the gaps, the pipeline is run for each of fewer cutoffs.
    """
    name = _last_with_cutoff(nlp)
    if name is None:
        return CutoffCurve(_by_filtering(saved), None) if _rated(saved) else None
    component: Any = nlp.get_pipe(name)
    writer = component.writer

    def run(cutoff: float) -> Outcome:
        component.writer = replace(writer, cutoff=cutoff, threshold=0.0)
        try:
            return corpus.run(nlp)
        finally:
            component.writer = writer

    lowest = run(0.0)
    if not (confidences := list(_rated(lowest).values())):
        return None
    usual = min(_rated(saved).values(), default=1.0)
    kept = _kept(lowest, usual)
    # Any cutoff makes a model list fainter spans too, which may move its nested ones a little.
    only_drops = kept == {*saved.predicted} or kept == {*run(usual).predicted}
    if only_drops and len(nlp.pipeline) > 1:
        only_drops = _kept(lowest, 1.0) == {*run(1.0).predicted}
    if only_drops:
        points = _by_filtering(lowest)
    else:
        cutoffs = sorted({*ROUND_CUTOFFS, *np.quantile(confidences, _QUANTILES).round(3).tolist()})
        scores = {c: metrics.phrase_scores(run(c) if c else lowest) for c in cutoffs}
        points = [CutoffScores(c, *own[:3]) for c, own in scores.items() if own.n_predicted]
    return CutoffCurve(points, name, writer.threshold > 0) if points else None


def _last_with_cutoff(nlp: Language) -> str | None:
    """The last of our components that weighs the entities which are scored."""
    for name, component in reversed(nlp.pipeline):
        writer = getattr(component, "writer", None)
        # The ensemble has a writer too, but no probabilities.
        if (
            writer
            and hasattr(component, "explain")
            and writer.spans_key in (None, entities_key(nlp))
        ):
            return name
    return None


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
