"""The places where annotation is most likely wrong, by a model that has not learnt it.

The log odds that a place is wrong are a sum, with weights fitted on corrupted dev sets:

- a prior for its kind, lower where a slip is one of many, such as a label or a spurious entity
- log P(likelier reading) / P(annotated reading), by the model
- log (1 + mentions of the same words that are read the likelier way) / (1 + those read as here)

An annotator may repeat a slip within a text, so only other texts can vouch for the annotation.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.evaluation.mentions import Mentions
from spacy_nerstack.evaluation.mistakes import find_mistakes
from spacy_nerstack.evaluation.outcome import Entity, Outcome

LEAST_PROBABILITY = 1e-6
_PRIORS = {"missed": -2.5, "boundary": -3.4, "label": -4.2, "spurious": -5.2}
_SECOND_SLIP = -1.9  # It takes two to split an entity, or to get its label and its bounds wrong.
_MODEL_WEIGHT, _MENTIONS_WEIGHT = 0.34, 0.9
_KINDS = {"missed": "spurious", "spurious": "missed"}  # What the model misses, the gold adds.


class Opinion(NamedTuple):
    """What a model makes of one text. Offsets count characters."""

    probabilities: Mapping[LabelledRange, float]  # Of its winners, and of the annotated spans.
    winners: Sequence[LabelledRange]  # The spans that no likelier one overlaps.
    tokens: np.ndarray  # [tokens, 2]
    in_entity: np.ndarray

    def outside(self, start: int, end: int) -> float:
        """The probability that no entity lies in this range."""
        first, stop = (
            self.tokens[:, 1].searchsorted(start, "right"),
            self.tokens[:, 0].searchsorted(end),
        )
        return 1 - float(self.in_entity[first:stop].max(initial=0))


class Suspect(NamedTuple):
    kind: str  # What is wrong with the annotation: missed, spurious, label or boundary.
    annotated: Sequence[LabelledRange]
    likelier: Sequence[LabelledRange]
    log_odds: float

    @property
    def score(self) -> float:
        """About the probability that it is wrong, if one annotation in twenty is."""
        return 1 / (1 + math.exp(-self.log_odds))

    @property
    def bounds(self) -> tuple[int, int]:
        spans = [*self.annotated, *self.likelier]
        return min(span.start for span in spans), max(span.end for span in spans)


def find_suspects(annotated: Sequence[LabelledRange], opinion: Opinion) -> Iterator[Suspect]:
    """Those of one text, before `with_mentions`."""

    def chance(spans: Sequence[LabelledRange], instead_of: Sequence[LabelledRange]) -> float:
        """Of a reading. One without spans says that those of the other reading are not there."""
        if spans:
            return min(opinion.probabilities.get(span, 0.0) for span in spans)
        (span,) = instead_of
        around = (s for s in annotated if s != span and s.start <= span.start and span.end <= s.end)
        if next(around, None):
            return 1 - opinion.probabilities.get(span, 0.0)
        return opinion.outside(span.start, span.end)

    likelier = [span for span in opinion.winners if chance([span], ()) > chance((), [span])]
    sides = ([Entity(*span) for span in own] for own in (annotated, likelier))
    for mistake in find_mistakes(Outcome(np.zeros(0), next(sides), next(sides))):
        old, new = (
            [LabelledRange(*e[:3]) for e in own] for own in (mistake.gold, mistake.predicted)
        )
        kind = _KINDS.get(mistake.kind, mistake.kind)
        ratio = chance(new, old) / max(chance(old, new), LEAST_PROBABILITY)
        if ratio > 1:
            is_relabelled = kind == "boundary" and old[0].label != new[0].label
            is_double = max(len(old), len(new)) > 1 or is_relabelled
            prior = _PRIORS[kind] + _SECOND_SLIP * is_double
            yield Suspect(kind, old, new, prior + _MODEL_WEIGHT * math.log(ratio))


def with_mentions(suspect: Suspect, place: int, mentions: Mentions) -> Suspect:
    def n_backing(
        spans: Sequence[LabelledRange], others: Sequence[LabelledRange], count: Any
    ) -> int:
        if spans:
            return min(count(place, span)[span.label] for span in spans)
        return (counts := count(place, others[0])).total() - counts[others[0].label]

    n_for = n_backing(suspect.likelier, suspect.annotated, mentions.elsewhere)
    n_against = n_backing(suspect.annotated, suspect.likelier, mentions.in_other_texts)
    evidence = _MENTIONS_WEIGHT * math.log((1 + n_for) / (1 + n_against))
    return suspect._replace(log_odds=suspect.log_odds + evidence)
