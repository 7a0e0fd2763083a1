"""The text that a model is tuned on: a dev set, or else a tenth of its corpus."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.clusters import WordVectors
from spacy_nerstack.joint.emissions import HeldOut, Inputs
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.copies import fingerprints

_LONGEST_UNIT = 60
_MAX_STRETCHES = 10
_MIN_ENTITIES_FOR_SLICE = 500


class HeldOutText(NamedTuple):
    batch: Batch
    gold: Gold
    slice: HeldOutSlice | None = None  # Set if `batch` is the corpus, and `gold` only a slice's.

    @classmethod
    def slice_of(cls, batch: Batch, gold: Gold) -> HeldOutText | None:
        """A tenth of a corpus, or None if it has too few entities to spare any."""
        if len(gold.spans) < _MIN_ENTITIES_FOR_SLICE:
            return None
        if not (tokens := (held := HeldOutSlice(batch, gold)).tokens(batch, gold)).any():
            return None
        spans, inner = (own[tokens[own[:, 0]]] for own in (gold.spans, gold.inner))
        return cls(batch, replace(gold, spans=spans, known=gold.known & tokens, inner=inner), held)

    def for_tagging(self, schema: GraphSchema, vectors: WordVectors | None) -> HeldOut:
        allowed = bilou.allow_any(len(self.batch), schema.layout.n_tags)
        batch = schema.resources.line_starts.apply(self.batch, allowed)
        folds = schema.resources.folds_of(batch) if self.slice else None
        inputs = Inputs(batch, vectors, folds).with_values(schema.attributes)
        return HeldOut(inputs, allowed, self.gold)


class HeldOutSlice:
    """Up to ten stretches of sentences: spread, so that no file is lost, yet mostly new articles.

    Sentences are known by a hash of their words, so they are found again in any later batch, and
    copies of one stay together.
    """

    def __init__(self, batch: Batch, gold: Gold) -> None:
        self.corpus_size, bounds, units = len(batch), _unit_bounds(batch, gold), KeyIndex()
        sizes = np.bincount(units.add(fingerprints(batch, bounds)), np.diff(bounds))
        n_stretches = min(max(units.size // 50, 1), _MAX_STRETCHES)
        middles = (sizes.cumsum() - sizes / 2) / len(batch)
        self._held = KeyIndex(units.keys[(middles * n_stretches * 10).astype(int) % 10 == 6])

    def tokens(self, batch: Batch, gold: Gold) -> np.ndarray:
        """For each token, whether it is held out."""
        bounds = _unit_bounds(batch, gold)
        return (self._held.find(fingerprints(batch, bounds)) >= 0).repeat(np.diff(bounds))


def _unit_bounds(batch: Batch, gold: Gold) -> np.ndarray:
    """Sentences, with the long ones cut, and those that share an entity joined."""
    firsts = batch.sentences[:-1].repeat(np.diff(batch.sentences))
    wanted = np.flatnonzero(np.append((np.arange(len(batch)) - firsts) % _LONGEST_UNIT == 0, True))
    legal = np.flatnonzero(~gold.continues())
    return np.unique(legal[legal.searchsorted(wanted)])
