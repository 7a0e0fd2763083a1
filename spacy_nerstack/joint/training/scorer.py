"""One chain's emission scores in training: under feature dropout, and skipping easy tokens."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import REACH, AttributeValues
from spacy_nerstack.features.spelling import FORM
from spacy_nerstack.features.templates import ActiveFeatures, Plans, active_features
from spacy_nerstack.joint.sparse import FeatureWeights

SKIPPED_STEPS = 3
EASY_GRADIENT = 1e-3
_COUNTER_BITS = 22


class EasyTokenSkipper:
    """Skips a token that had no gradient, as most soon do, the next few times that it comes.

    The count is kept by a hash of the token's tag, word and two neighbours, so that it carries
    over between batches and between repeats of a phrase.
    """

    def __init__(self) -> None:
        self.steps_left = np.zeros(1 << _COUNTER_BITS, np.int8)

    @staticmethod
    def counters(values: AttributeValues, tags: np.ndarray, may_skip: np.ndarray) -> np.ndarray:
        """Each token's place in `steps_left`. Place 0 stays 0, for those never skipped."""
        hashes = tags.astype(np.uint32)
        for slot in range(REACH - 1, REACH + 2):
            forms = values.flat[values.windows[:, slot] + FORM].view(np.uint32)
            hashes = (hashes + forms) * np.uint32(0x9E3779B1)
        return (hashes >> (32 - _COUNTER_BITS)) * may_skip

    def is_due(self, counters: np.ndarray) -> np.ndarray:
        return self.steps_left[counters] == 0

    def update(self, counters: np.ndarray, scored: np.ndarray, squared_norms: np.ndarray) -> None:
        steps_left = self.steps_left[counters] - 1
        steps_left[scored] = SKIPPED_STEPS * (squared_norms < EASY_GRADIENT**2)
        self.steps_left[counters] = steps_left
        self.steps_left[0] = 0


class ScoredTokens(NamedTuple):
    tokens: np.ndarray  # Their places in the step, in order.
    features: ActiveFeatures
    scores: np.ndarray  # float32 [tokens, score columns]


class TrainingScorer(NamedTuple):
    plans: tuple[Plans, Plans]
    weights: FeatureWeights
    values: AttributeValues
    dropout: float

    def score(
        self, tokens: np.ndarray, scored: np.ndarray, ignore_case: bool, seed: int
    ) -> ScoredTokens:
        """Score the batch's tokens `tokens[scored]`."""
        tokens, values = tokens[scored], self.values
        windows, caseless = values.windows.take(tokens, axis=0), values.caseless[tokens]
        plans = self.plans[0].whole, self.plans[1].whole
        features = active_features(
            plans, values.flat, windows, caseless | ignore_case, self.dropout, seed
        )
        scores = self.weights.sum_rows(features, 1 / (1 - self.dropout))
        return ScoredTokens(scored, features, scores)
