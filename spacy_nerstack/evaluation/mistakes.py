"""A system's errors, by kind."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

import numpy as np

from spacy_nerstack.evaluation.outcome import Entity, Outcome

Kind = Literal["missed", "spurious", "boundary", "label"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Mistake(NamedTuple):
    """Gold and predicted entities that overlap one another, and do not agree."""

    gold: tuple[Entity, ...]
    predicted: tuple[Entity, ...]
    confidence: float | None  # The highest among the predicted entities.

    @property
    def kind(self) -> Kind:
        if not self.predicted:
            return "missed"
        if not self.gold:
            return "spurious"
        spans = {entity.place for entity in self.gold + self.predicted}
        return "label" if len(spans) == 1 else "boundary"


def find_mistakes(outcome: Outcome) -> list[Mistake]:
    """Every wrong or unfound entity is in exactly one. The most confident come first."""
    rated = {}
    if outcome.confidences is not None:
        rated = dict(zip(outcome.predicted, outcome.confidences.tolist(), strict=True))
    gold = set(outcome.gold)
    mistakes = []
    for cluster in _clusters(sorted(gold.symmetric_difference(outcome.predicted))):
        predicted = tuple(entity for entity in cluster if entity not in gold)
        values = [rated[entity] for entity in predicted if not np.isnan(rated.get(entity, np.nan))]
        wanted = tuple(entity for entity in cluster if entity in gold)
        mistakes.append(Mistake(wanted, predicted, max(values, default=None)))
    return sorted(mistakes, key=lambda mistake: -(mistake.confidence or 0))


def confusion(outcome: Outcome) -> Counter[tuple[str | None, str | None]]:
    """Count (gold label, predicted label) by exact span. None: that side lacks the span."""
    gold, predicted = (
        {entity.place: entity.label for entity in side}
        for side in (outcome.gold, outcome.predicted)
    )
    return Counter((gold.get(span), predicted.get(span)) for span in gold.keys() | predicted.keys())


def _clusters(entities: list[Entity]) -> Iterator[list[Entity]]:
    first, reach = 0, 0
    for place, entity in enumerate(entities):
        if place and entity.start >= reach:
            yield entities[first:place]
            first = place
        reach = max(reach, entity.end)
    if entities:
        yield entities[first:]
