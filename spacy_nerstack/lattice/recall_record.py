"""From a wanted recall to the least score at which a token must be masked.

A token's score is its probability of lying in any entity. An entity is hidden at every threshold up
to the lowest score among its words, so a threshold is a low quantile of those on held-out text.
"""

import functools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.lattice.spans import FLOOR, Spans
from spacy_nerstack.sequences.batch import Batch, Gold, ranges

USUAL_RECALL = 0.99
_RISK = 0.1  # That the held-out entities are so easy that new ones fall short of the recall.
_LOWEST_THRESHOLD = 1e-5  # Below this, a score says more of rounding than of its token.
_MOST_MASKED = 0.25  # Of all words, for others than entities. Masking everything promises nothing.
_MOST_ENTITIES = 10_000
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def are_words(batch: Batch, tokens: np.ndarray) -> np.ndarray:
    """Whether each of these tokens has a letter or a digit, and so could give something away."""
    types, places = np.unique(batch.word_ids[tokens], return_inverse=True)
    words = (batch.words[number] for number in types.tolist())
    return np.array([bool(_LETTER_OR_DIGIT.search(word)) for word in words], np.bool_)[places]


def token_scores(spans: Spans, is_wanted: np.ndarray | None) -> np.ndarray:
    """Each token's probability of lying in an entity of the wanted labels, or for None of any.

    A token that no likely span covers may have any label.
    """
    if is_wanted is None:
        return spans.in_entity
    wanted = _coverage(spans, is_wanted[spans.bounds[:, 2]])
    return np.minimum(spans.in_entity, np.where(_coverage(spans, True) > 0, wanted, 1))


def _coverage(spans: Spans, is_counted: np.ndarray | bool) -> np.ndarray:
    """For each token, the summed probability of the likely spans that cover it."""
    spans = spans.only((spans.probabilities >= FLOOR) & is_counted)
    tokens, offsets = ranges(spans.bounds[:, 0], spans.bounds[:, 1])
    return np.bincount(tokens, spans.probabilities.repeat(np.diff(offsets)), len(spans.in_entity))


def lowest_scores(scores: np.ndarray, batch: Batch, bounds: np.ndarray) -> np.ndarray:
    """For each range of tokens, the lowest score of a word in it, or 1 if it has no word."""
    tokens, offsets = ranges(bounds[:, 0], bounds[:, 1])
    own = np.where(are_words(batch, tokens), scores[tokens], 1)
    return np.minimum.reduceat(own, offsets[:-1]) if len(bounds) else own


class RecallRecord(NamedTuple):
    """A row for each held-out entity. The rows are sorted, and hold nothing of its text."""

    labels: Sequence[str] = ()
    label_numbers: np.ndarray = np.zeros(0, np.int32)
    # float16 [entities, labels + 1]: its lowest score for each label, and then for any.
    scores: np.ndarray = np.zeros((0, 1), np.float16)
    lowest_threshold: float = _LOWEST_THRESHOLD

    @classmethod
    def of_gold(cls, spans: Spans, batch: Batch, gold: Gold) -> RecallRecord:
        return cls.measure(spans, batch, np.vstack([gold.all_spans, gold.unplaced]), gold.labels)

    @classmethod
    def measure(
        cls, spans: Spans, batch: Batch, entities: np.ndarray, labels: Sequence[str]
    ) -> RecallRecord:
        """From a model's spans on text that it has not learnt, and that text's true entities."""
        is_other = are_words(batch, np.arange(len(batch)))
        n_spared = int(_MOST_MASKED * is_other.sum())
        is_other[ranges(entities[:, 0], entities[:, 1])[0]] = False
        lowest = np.sort(spans.in_entity[is_other])[::-1][n_spared:].max(initial=_LOWEST_THRESHOLD)
        entities = entities[:: len(entities) // _MOST_ENTITIES + 1]
        scores = np.zeros((len(entities), len(labels) + 1), np.float16)
        is_open = _coverage(spans, True) == 0
        for label in range(len(labels)):
            covered, is_own = _coverage(spans, spans.bounds[:, 2] == label), entities[:, 2] == label
            scores[:, label] = lowest_scores(covered, batch, entities)
            scores[is_own, label] = lowest_scores(covered + is_open, batch, entities[is_own])
        scores[:, -1] = lowest_scores(spans.in_entity, batch, entities)
        order = np.lexsort([*scores.T, entities[:, 2]])
        return cls(tuple(labels), entities[order, 2].astype(np.int32), scores[order], float(lowest))

    def thresholds(self, labels: Collection[str] | None = None) -> np.ndarray:
        """For each entity of these labels, a threshold that hides it, or 0 if none. They rise."""
        scores = self.scores[:, -1].astype(np.float64)
        if labels is not None:
            is_wanted = np.array([label in labels for label in self.labels], np.bool_)
            # The sum of the lowest scores is at most the lowest of the sums.
            summed = self.scores[:, :-1][:, is_wanted].sum(axis=1, dtype=np.float64)
            scores = np.minimum(scores, summed)[is_wanted[self.label_numbers]]
        scores = np.sort(scores) * (1 - np.finfo(np.float16).eps)
        return scores * (scores > self.lowest_threshold)


EMPTY_RECORD = RecallRecord()  # Of a model for which no text was held out.


def threshold_for(recall: float, thresholds: np.ndarray) -> float | None:
    """The highest threshold that is likely to reach the recall on new text, if there is one."""
    n_missed = _most_missed(len(thresholds), recall)
    return float(thresholds[n_missed]) or None if n_missed >= 0 else None


def highest_recall(thresholds: np.ndarray, limit: float = USUAL_RECALL) -> float | None:
    """The highest whole percentage up to `limit` that has a threshold."""
    recalls = (percent / 100 for percent in range(int(100 * limit), 0, -1))
    return next((recall for recall in recalls if threshold_for(recall, thresholds)), None)


@functools.lru_cache(1024)
def _most_missed(n_entities: int, recall: float) -> int:
    """The largest k with P(Binomial(n_entities, 1 - recall) <= k) <= _RISK, or -1."""
    if recall >= 1:
        return -1
    k = np.arange(n_entities)
    steps = np.log((n_entities - k) / (k + 1) * (1 - recall) / recall)
    chances = np.exp(n_entities * np.log(recall) + np.append(0, steps.cumsum()))
    return int(np.count_nonzero(chances.cumsum() <= _RISK)) - 1
