"""The places where annotation is most likely wrong, by a model that has not learnt it.

An annotator who errs turns the true reading into one particular wrong one, so

    odds(wrong) = P(likelier reading) / P(annotated reading) * P(that very slip)

Most slips are one of few: an entity is left out, or gets a neighbour's bounds. But there are many
labels to confuse, and far more places at which to mark an entity that is none.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.evaluation.mistakes import find_mistakes
from spacy_nerstack.evaluation.outcome import Entity, Outcome

LEAST_PROBABILITY = 1e-6
SLIPS = {"missed": 0.02, "boundary": 0.005, "label": 0.005, "spurious": 0.0002}
_KINDS = {"missed": "spurious", "spurious": "missed"}  # What the model misses, the gold adds.
_SHARPNESS = 0.6  # A chain's log odds are too large by about this factor.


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
    score: float  # About the probability that it is wrong.

    @property
    def bounds(self) -> tuple[int, int]:
        spans = [*self.annotated, *self.likelier]
        return min(span.start for span in spans), max(span.end for span in spans)


def find_suspects(annotated: Sequence[LabelledRange], opinion: Opinion) -> Iterator[Suspect]:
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
            odds = math.pow(ratio * SLIPS[kind], _SHARPNESS)
            yield Suspect(kind, old, new, odds / (1 + odds))
