"""Choosing a tenth of a corpus to calibrate on, when there is no dev set."""

import numpy as np

from spacy_nerstack.features.resources import fingerprint_ranges
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences.batch import Batch, Gold

_LONGEST_UNIT = 60
_MAX_STRETCHES = 10


class HeldOutSlice:
    """Up to ten stretches of sentences: spread, so that no file is lost, yet mostly new articles.

    Sentences are known by a hash of their words, so they are found again in any later batch, and
    copies of one stay together.
    """

    def __init__(self, batch: Batch, gold: Gold) -> None:
        self.corpus_size, bounds, units = len(batch), _unit_bounds(batch, gold), KeyIndex()
        sizes = np.bincount(units.add(fingerprint_ranges(batch, bounds)), np.diff(bounds))
        n_stretches = min(max(units.size // 50, 1), _MAX_STRETCHES)
        middles = (sizes.cumsum() - sizes / 2) / len(batch)
        self._held = KeyIndex(units.keys[(middles * n_stretches * 10).astype(int) % 10 == 6])

    def tokens(self, batch: Batch, gold: Gold) -> np.ndarray:
        """For each token, whether it is held out."""
        bounds = _unit_bounds(batch, gold)
        return (self._held.find(fingerprint_ranges(batch, bounds)) >= 0).repeat(np.diff(bounds))


def _unit_bounds(batch: Batch, gold: Gold) -> np.ndarray:
    """Sentences, with the long ones cut, and those that share an entity joined."""
    firsts = batch.sentences[:-1].repeat(np.diff(batch.sentences))
    wanted = np.flatnonzero(np.append((np.arange(len(batch)) - firsts) % _LONGEST_UNIT == 0, True))
    legal = np.flatnonzero(~gold.continues())
    return np.unique(legal[legal.searchsorted(wanted)])
