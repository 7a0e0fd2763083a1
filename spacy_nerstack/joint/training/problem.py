"""What a learner is given for one training step, and what it fills in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spacy_nerstack.joint.emissions import POS
from spacy_nerstack.lattice.candidates import Candidates, Emissions
from spacy_nerstack.lattice.factors import Factors


class Problem(NamedTuple):
    """A few segments. `free` tags are any, with a margin for wrong ones; `gold` are the right ones.

    Tokens that the entity emissions leave out are known to be O.
    """

    segments: np.ndarray
    weights: np.ndarray  # How much each token's Doc counts.
    free_entities: Emissions
    gold_entities: Emissions
    free_pos: Candidates | None
    gold_pos: Candidates | None
    factors: Factors
    is_cascade: bool
    seed: int


class Gradient(NamedTuple):
    entities: np.ndarray  # float32 [tokens, score columns]
    pos: np.ndarray
    factors: np.ndarray
    pos_columns: np.ndarray  # The two score columns of each POS tag.


class ChainSettings(NamedTuple):
    rate: float
    dropout: float
    margin: float


@dataclass(frozen=True)
class Learner:
    """A loss, as a function that adds its gradient, and the settings that docs/joint.md lists."""

    gradient: Callable[[Problem, Gradient], float]
    passes: int
    rate: float
    dropout: float
    margin: float
    caseless_share: float
    tag_sharing: float
    skip_easy_tokens: bool
    transition_rate: float
    # The POS chain has these multiples of the rate, the dropout and the margin.
    pos_scales: ChainSettings
    min_tokens: int = 0  # A smaller corpus, given whole, gets up to three times the passes.

    def of_chain(self, chain: str) -> ChainSettings:
        rate, dropout, margin = self.pos_scales if chain == POS else (1, 1, 1)
        return ChainSettings(rate * self.rate, dropout * self.dropout, margin * self.margin)

    def __post_init__(self) -> None:
        for name, holds, rule in (
            ("passes", self.passes >= 1, "at least 1"),
            ("rate", self.rate > 0, "above 0"),
            ("transition_rate", self.transition_rate > 0, "above 0"),
            ("dropout", 0 <= self.dropout < 1, "at least 0 and below 1"),
            ("margin", self.margin >= 0, "at least 0"),
            ("tag_sharing", self.tag_sharing >= 0, "at least 0"),
            ("caseless_share", 0 <= self.caseless_share < 1, "at least 0 and below 1"),
        ):
            if not holds:
                raise ValueError(f"The learner's {name} is {getattr(self, name)}. Make it {rule}.")
