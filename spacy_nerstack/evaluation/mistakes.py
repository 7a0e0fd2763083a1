"""A system's errors, by kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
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
    """Group the wrong and unfound entities into mistakes, the most confident first."""
    rated = {}
    if outcome.confidences is not None:
        rated = dict(zip(outcome.predicted, outcome.confidences.tolist(), strict=True))
    gold = set(outcome.gold)
    mistakes = []
    for group in _groups(gold.difference(outcome.predicted), set(outcome.predicted) - gold):
        predicted = tuple(entity for entity in group if entity not in gold)
        values = [rated[entity] for entity in predicted if not np.isnan(rated.get(entity, np.nan))]
        wanted = tuple(entity for entity in group if entity in gold)
        mistakes.append(Mistake(wanted, predicted, max(values, default=None)))
    return sorted(mistakes, key=lambda m: (-(m.confidence or 0), min(m.gold + m.predicted)))


def confusion(mistakes: Iterable[Mistake]) -> Counter[tuple[Kind, str | None, str | None]]:
    """Count mistakes by kind, gold label and predicted label. None stands for any label.

    A wrong label counts under both labels at once, and the other kinds under each label alone.
    """
    counts: Counter[tuple[Kind, str | None, str | None]] = Counter()
    for mistake in mistakes:
        kind = mistake.kind
        gold, predicted = (
            {entity.label for entity in side} for side in (mistake.gold, mistake.predicted)
        )
        if kind == "label":
            counts.update((kind, wanted, given) for wanted in gold for given in predicted)
        else:
            counts.update((kind, label, None) for label in gold)
            counts.update((kind, None, label) for label in predicted)
    return counts


def _groups(unfound: set[Entity], wrong: set[Entity]) -> Iterator[list[Entity]]:
    """Where entities nest, a wrong label or a miss stays apart from the mistakes around it."""
    shared = {entity.place for entity in unfound} & {entity.place for entity in wrong}
    relabelled: dict[tuple, list[Entity]] = defaultdict(list)
    others: list[Entity] = []
    for entity in sorted(unfound | wrong):
        (relabelled[entity.place] if entity.place in shared else others).append(entity)
    yield from relabelled.values()
    for cluster in _clusters(others):
        if unfound.isdisjoint(cluster) or wrong.isdisjoint(cluster):
            yield from ([entity] for entity in cluster)
        else:
            yield cluster


def _clusters(entities: list[Entity]) -> Iterator[list[Entity]]:
    first, reach = 0, 0
    for place, entity in enumerate(entities):
        if place and entity.start >= reach:
            yield entities[first:place]
            first = place
        reach = max(reach, entity.end)
    if entities:
        yield entities[first:]
