"""Saving the encoder's time on windows of which the sparse model is sure by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.windows import Window
from spacy_nerstack.joint.emissions import ENTITIES, BatchScores, Inputs
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.lattice import blocks
from spacy_nerstack.lattice.spans import LOW_FLOOR
from spacy_nerstack.sequences import bilou


def doubts(graph: FactorGraph, inputs: Inputs, windows: Sequence[Window]) -> np.ndarray:
    """For each window, the sum of p (1 - p) over the spans that start in it, for each token."""
    batch, scores = inputs.batch, partial(graph.emissions(inputs), ENTITIES)
    free = bilou.allow_any(len(batch), len(graph.entity_chain.states))
    bounds, chances = blocks.decode(graph.entity_chain, scores, free, batch.segments, LOW_FLOOR)
    starts = np.array([*(window.start for window in windows), len(batch)])
    owners = starts.searchsorted(bounds[:, 0], side="right") - 1
    variances = (chances * (1 - chances)).clip(0)
    return np.bincount(owners, variances, len(windows)) / np.diff(starts)


def for_tokens(values: np.ndarray, windows: Sequence[Window]) -> np.ndarray:
    return values.repeat([window.end - window.start for window in windows])


@dataclass
class Skipper:
    """Also an emission part: in a skipped window, the sparse scores stand in for the head's."""

    graph: FactorGraph  # The sparse model by itself.
    encoder: FrozenEncoder
    min_doubt: float
    weights: Mapping[str, float]  # The head's, by chain.
    name = "the features again, in place of the encoder"

    def skips(self, inputs: Inputs, windows: Sequence[Window]) -> np.ndarray:
        return doubts(self.graph, inputs, windows) < self.min_doubt

    def for_batch(self, inputs: Inputs) -> BatchScores:
        windows, sparse = self.encoder.windows(inputs.batch), self.graph.emissions(inputs)
        skipped = for_tokens(self.skips(inputs, windows), windows)[:, None].astype(np.float32)
        return lambda chain, start, end: (
            sparse(chain, start, end) * skipped[start:end] * np.float32(self.weights[chain])
        )
