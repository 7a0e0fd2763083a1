"""The encoder and its head as a part of a factor graph's emission scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from spacy_nerstack.encoder.cache import FeatureCache
from spacy_nerstack.encoder.frozen import FrozenEncoder
from spacy_nerstack.encoder.head import Head
from spacy_nerstack.encoder.skipping import Skipper, for_tokens
from spacy_nerstack.encoder.windows import Window
from spacy_nerstack.joint.emissions import BatchScores, Inputs
from spacy_nerstack.kernels.simd import padded

_SCORE_LIMIT = 30.0  # Keeps the lattice's products in range, whatever the text.


@dataclass
class EncoderEmissions:
    encoder: FrozenEncoder
    head: Head
    weights: Mapping[str, float]  # By chain.
    skipper: Skipper | None = None
    cache: FeatureCache | None = field(default=None, repr=False)  # In training.
    # While a text is tagged again and again: the hidden layer of each window, by its key.
    remembered: dict[bytes, np.ndarray] | None = field(default=None, repr=False)
    name = "pretrained encoder"

    def for_batch(self, inputs: Inputs) -> BatchScores:
        windows = self.encoder.windows(inputs.batch)
        asked = np.full(len(windows), any(self.weights.values()))
        if self.skipper:
            asked &= ~self.skipper.skips(inputs, windows)
        hidden = self._hidden(list(compress(windows, asked)), len(inputs.batch))
        heeded = for_tokens(asked, windows)[:, None].astype(np.float32)
        *_, matrix, bias = self.head.weights

        def scores(chain: str, start: int, end: int) -> np.ndarray:
            own, width = self.head.outputs_of(chain), self.head.widths[chain]
            outputs = hidden[start:end] @ matrix[own].T + bias[own]
            columns = np.zeros((end - start, 1 + padded(width - 1)), np.float32)
            columns[:, :width] = (outputs - outputs[:, :1]).clip(-_SCORE_LIMIT, _SCORE_LIMIT)
            return columns * heeded[start:end] * np.float32(self.weights[chain])

        return scores

    def _hidden(self, windows: list[Window], n_tokens: int) -> np.ndarray:
        """The head's last hidden layer, which is narrow however many tags there are."""
        *lower, _ = self.head.network().layers
        hidden = np.zeros((n_tokens, self.head.weights[0].shape[0]), np.float32)

        def compute(window: Window) -> np.ndarray:
            known = self.cache.get(self.encoder.key(window)) if self.cache else None
            values = self.head.standardise(
                self.encoder.features(window) if known is None else known
            )
            for layer in lower:
                values = layer.predict(values)
            return values

        def fill(window: Window) -> None:
            if (remembered := self.remembered) is None:
                hidden[window.start : window.end] = compute(window)
                return
            if (key := self.encoder.key(window)) not in remembered:
                remembered[key] = compute(window)
            hidden[window.start : window.end] = remembered[key]

        list(self.encoder.map(fill, windows))
        return hidden

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": None, "remembered": None}
