"""The encoder and its head as a part of a factor graph's emission scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spacy_nerstack.encoder.cache import FeatureCache
from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.head import Head
from spacy_nerstack.encoder.windows import Window
from spacy_nerstack.joint.emissions import BatchScores, Inputs
from spacy_nerstack.kernels.simd import padded
from spacy_nerstack.sequences.batch import Batch

_SCORE_LIMIT = 30.0  # Keeps the lattice's products in range, whatever the text.


@dataclass
class EncoderEmissions:
    encoder: FrozenEncoder
    head: Head
    weights: Mapping[str, float]  # By chain.
    cache: FeatureCache | None = field(default=None, repr=False)  # In training.
    name = "pretrained encoder"

    def for_batch(self, inputs: Inputs) -> BatchScores:
        hidden = self._hidden(inputs.batch)
        *_, matrix, bias = self.head.weights

        def scores(chain: str, start: int, end: int) -> np.ndarray:
            own, width = self.head.outputs_of(chain), self.head.widths[chain]
            outputs = hidden[start:end] @ matrix[own].T + bias[own]
            columns = np.zeros((end - start, 1 + padded(width - 1)), np.float32)
            columns[:, :width] = (outputs - outputs[:, :1]).clip(-_SCORE_LIMIT, _SCORE_LIMIT)
            return columns * np.float32(self.weights[chain])

        return scores

    def _hidden(self, batch: Batch) -> np.ndarray:
        """The head's last hidden layer, which is narrow however many tags there are."""
        *lower, _ = self.head.network().layers
        hidden = np.zeros((len(batch), self.head.weights[0].shape[0]), np.float32)

        def fill(window: Window) -> None:
            known = self.cache.get(self.encoder.key(window)) if self.cache else None
            values = self.head.standardise(
                self.encoder.features(window) if known is None else known
            )
            for layer in lower:
                values = layer.predict(values)
            hidden[window.start : window.end] = values

        if any(self.weights.values()):
            list(self.encoder.map(fill, self.encoder.windows(batch)))
        return hidden

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": None}
