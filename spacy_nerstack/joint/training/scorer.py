"""One chain's emission scores in training: under feature dropout, and skipping easy tokens.

Most tokens soon have no gradient. Such a token is skipped the next few times that it comes. The
count is kept by a hash of its tag, word and two neighbours, so that it carries over between
batches and between repeats of a phrase.
"""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import REACH, AttributeValues
from spacy_nerstack.features.spelling import FORM
from spacy_nerstack.features.templates import Plan, list_by_case
from spacy_nerstack.joint.sparse import FeatureWeights, sum_rows
from spacy_nerstack.kernels.index import find_ids
from spacy_nerstack.kernels.jit import inlined, kernel

SKIPPED_STEPS = 3
EASY_GRADIENT = 0.03
_COUNTER_BITS = 21


class EasyTokens(NamedTuple):
    # int8 [2, counters]: for steps with case, and for those without. Counter 0 stays at 0.
    steps_left: np.ndarray
    counters: np.ndarray  # For each token of the batch.
    # For each token: it is skipped only with the whole run of such tokens and scored ones around
    # it. A token that is skipped inside an entity would give its label away to the others.
    is_tied: np.ndarray

    @staticmethod
    def no_steps_left() -> np.ndarray:
        return np.zeros((2, 1 << _COUNTER_BITS), np.int8)

    @staticmethod
    def counters_of(values: AttributeValues, tags: np.ndarray, may_skip: np.ndarray) -> np.ndarray:
        hashes = tags.astype(np.uint32)
        for slot in range(REACH - 1, REACH + 2):
            forms = values.flat[values.windows[:, slot] + FORM].view(np.uint32)
            hashes = (hashes + forms) * np.uint32(0x9E3779B1)
        return (hashes >> (32 - _COUNTER_BITS)) * may_skip

    def record(
        self, tokens: np.ndarray, scored: np.ndarray, squared_norms: np.ndarray, ignore_case: bool
    ) -> None:
        """Take note of a step over `tokens`, of which those at `scored` had these gradients."""
        _count(
            self.steps_left[int(ignore_case)],
            self.counters,
            tokens,
            scored,
            squared_norms,
            EASY_GRADIENT**2,
            SKIPPED_STEPS,
        )


class ActiveRows(NamedTuple):
    """The features of token i are at [starts[i], starts[i + 1]) in the other two arrays."""

    keys: np.ndarray
    rows: np.ndarray  # -1 for a feature that has none yet.
    starts: np.ndarray


class ScoredTokens(NamedTuple):
    tokens: np.ndarray  # Their places in the step, in order.
    features: ActiveRows
    scores: np.ndarray  # float32 [tokens, score columns]


class TrainingScorer(NamedTuple):
    plans: tuple[Plan, Plan]
    values: AttributeValues
    easy: EasyTokens
    dropout: float

    def score(
        self, weights: FeatureWeights, tokens: np.ndarray, ignore_case: bool, seed: int
    ) -> ScoredTokens:
        """Score those of the batch's `tokens` that are due."""
        due, keys, rows, starts, scores = _score(
            self, weights.index.slots, weights.rows, tokens, ignore_case, seed
        )
        return ScoredTokens(due, ActiveRows(keys, rows, starts), scores)


@kernel
def _score(
    scorer: TrainingScorer,
    slots: np.ndarray,
    weights: np.ndarray,
    tokens: np.ndarray,
    ignore_case: bool,
    seed: int,
) -> tuple[np.ndarray, ...]:
    plans, values, easy, dropout = scorer
    due = _due(easy, tokens, ignore_case)
    windows = np.empty((len(due), values.windows.shape[1]), np.uint32)
    caseless, starts = np.empty(len(due), np.bool_), np.zeros(len(due) + 1, np.int64)
    for i in range(len(due)):
        token = np.uint64(tokens[due[i]])
        caseless[i] = ignore_case | values.caseless[token]
        for slot in range(np.uint64(windows.shape[1])):
            windows[i, slot] = values.windows[token, slot]
    keys = np.empty(len(due) * max(len(plans[0].features), len(plans[1].features)) + 1, np.int64)
    list_by_case(plans, values.flat, windows, caseless, int(dropout * 2**16), seed, keys, starts)
    keys, rows = keys[: starts[-1]], np.empty(starts[-1], np.int32)
    find_ids(slots, keys, rows)
    return due, keys, rows, starts, sum_rows(weights, 1 / (1 - dropout), rows, starts)


@inlined
def _due(easy: EasyTokens, tokens: np.ndarray, ignore_case: bool) -> np.ndarray:
    due, count, n_sure, is_run_due = np.empty(len(tokens), np.int64), 0, 0, False
    for i in range(len(tokens)):
        token = np.uint64(tokens[i])
        is_due = easy.steps_left[np.int64(ignore_case), easy.counters[token]] <= 0
        if is_due or easy.is_tied[token]:
            due[count], count, is_run_due = i, count + 1, is_run_due or is_due
            n_sure = count if is_run_due else n_sure
        else:
            count, is_run_due = n_sure, False
    return due[:n_sure]


@kernel
def _count(
    steps_left: np.ndarray,
    counters: np.ndarray,
    tokens: np.ndarray,
    scored: np.ndarray,
    squared_norms: np.ndarray,
    limit: float,
    n_skipped: int,
) -> None:
    after = np.empty(len(tokens), np.int8)  # So that a step counts once for a repeated phrase.
    for i in range(len(tokens)):
        after[i] = steps_left[counters[tokens[i]]] - 1
    for i in range(len(scored)):
        after[scored[i]] = n_skipped * (squared_norms[i] < limit)
    for i in range(len(tokens)):
        steps_left[counters[tokens[i]]] = after[i]
    steps_left[0] = 0
