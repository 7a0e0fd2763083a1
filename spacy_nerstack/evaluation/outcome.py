"""What one system made of one annotated corpus: the input of every measure."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Entity(NamedTuple):
    start: int  # In tokens, from the start of the corpus.
    end: int  # Exclusive.
    label: str
    inset: tuple[int, int] = (0, 0)  # Characters of its first and last token that are outside it.

    @property
    def place(self) -> tuple[int, int, tuple[int, int]]:
        return self.start, self.end, self.inset

    @property
    def last_character(self) -> tuple[int, int]:
        """A key that orders entities by where they end."""
        return self.end, -self.inset[1]


@dataclass(frozen=True)
class Outcome:
    """A system's entities beside the gold, without those that the annotation cannot judge."""

    sentences: np.ndarray  # Token offsets from 0 to the corpus's length; the bootstrap's units.
    gold: Sequence[Entity]  # In order.
    predicted: Sequence[Entity]  # Likewise.
    confidences: np.ndarray | None = None  # For each predicted entity; NaN where it has none.
    gold_pos: Sequence[str] = ()  # For each token whose tag is known.
    predicted_pos: Sequence[str] = ()  # Both are empty unless the corpus and the system have tags.
    n_unreachable: int = 0  # Gold spans that cut one of the system's tokens, or overlap another.
    n_unjudged: int = 0  # Predictions that the annotation calls neither right nor wrong.

    @property
    def labels(self) -> list[str]:
        return sorted({entity.label for entity in (*self.gold, *self.predicted)})

    @property
    def correct(self) -> np.ndarray:
        """For each predicted entity, whether its span and its label are both right."""
        return np.fromiter(map(set(self.gold).__contains__, self.predicted), np.bool_)

    def sentence_of(self, entities: Iterable[Entity]) -> np.ndarray:
        """The number of the sentence in which each entity starts."""
        starts = np.array([entity.start for entity in entities], np.int64)
        return self.sentences.searchsorted(starts, side="right") - 1

    def only(self, is_kept: Callable[[Entity], bool]) -> Outcome:
        """The entities, gold and predicted, that pass a test."""
        sides = (list(filter(is_kept, side)) for side in (self.gold, self.predicted))
        return Outcome(self.sentences, next(sides), next(sides))

    def untyped(self) -> Outcome:
        """With the empty label for every entity, so that only boundaries count."""
        sides = ([e._replace(label="") for e in side] for side in (self.gold, self.predicted))
        return Outcome(self.sentences, next(sides), next(sides), self.confidences)
