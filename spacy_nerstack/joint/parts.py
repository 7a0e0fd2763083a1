"""What a source of emission scores beside the sparse features must do. `encoder/part.py` is one.

`fit` trains it, `tune` weighs it against the others, and `Model` adds its scores to theirs. The
module `storage/KEY.py` saves it, with the `dump` and `load` that `storage/encoder.py` has.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Protocol, Self

import numpy as np

from spacy_nerstack.joint.emissions import BatchScores, Inputs
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.weighting import Weights, WeightSearch
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.bilou import Allowed


class PartSettings(Protocol):
    """The value of the component's setting KEY, where KEY also names the extra that it needs."""

    key: str

    @property
    def name(self) -> str:
        """That of its pretrained model."""

    def untrained(self) -> EmissionPart:
        """Load the pretrained model."""


class EmissionPart(Protocol):
    """A source of scores. It never changes: learning and tuning give new ones."""

    @property
    def settings(self) -> PartSettings: ...

    def for_batch(self, inputs: Inputs, stand_in: FactorGraph | None) -> Mapping[str, BatchScores]:
        """Its scores, as terms under the names that explanations give them.

        Where its work would gain little, it may give the scores of `stand_in` instead.
        """

    def prepare(self, corpus: Batch) -> None:
        """Do the slow work on a corpus once, for all the learners that start from this part."""

    def learner(self, seed: int) -> PartLearner:
        """A learner that starts from this part."""

    def with_shortcuts(self, search: WeightSearch, weights: Weights) -> Self:
        """A copy that has chosen on held-out data where to use a stand-in."""

    def tuned_as(self, other: EmissionPart) -> Self:
        """A copy with the shortcuts of another part of its kind."""

    def cache_features(self) -> AbstractContextManager[None]:
        """Inside this context, slow work on a text is kept for when that text comes again."""


class PartLearner(Protocol):
    def learn(self, batch: Batch, right: Mapping[str, Allowed], weights: np.ndarray) -> None:
        """Learn from each chain's right tags. `weights` says how much each token counts."""

    def fitted(self, previous: EmissionPart, schema: GraphSchema) -> EmissionPart:
        """`previous`, with all that has been learnt."""
