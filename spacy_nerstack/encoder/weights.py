"""A checkpoint's arrays by the names that BERT gives them, and rounding them to int8."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from safetensors import safe_open

from spacy_nerstack.encoder.hub import SAVE_AGAIN, WEIGHTS, ModelFiles

# BERT's names for those of DistilBERT and of old checkpoints.
_NAMES = {
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "gamma": "weight",
    "beta": "bias",
}
_PIECES = "embeddings.word_embeddings.weight"
_ROWS_AT_A_TIME = 2048  # That table is never in memory as floats.


class Weights:
    def __init__(self, files: ModelFiles) -> None:
        self._path = files.require(WEIGHTS, f"Pickled or split weights are not read. {SAVE_AGAIN}")
        with safe_open(self._path, "numpy") as saved:
            self.names = {_as_in_bert(name): name for name in saved.keys()}  # noqa: SIM118 (not a dict)
            self._n_pieces = saved.get_slice(self.names[_PIECES]).get_shape()[0]

    def read(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        # The file is mapped anew each time, or all of it would come to count as our memory.
        with safe_open(self._path, "numpy") as saved:
            return saved.get_slice(self.names[name])[rows].astype(np.float32, copy=False)

    def piece_rows(self) -> Iterator[np.ndarray]:
        """The input table, some rows at a time."""
        for first in range(0, self._n_pieces, _ROWS_AT_A_TIME):
            yield self.read(_PIECES, slice(first, min(first + _ROWS_AT_A_TIME, self._n_pieces)))


def _as_in_bert(name: str) -> str:
    for theirs, berts in _NAMES.items():
        name = name.replace(theirs, berts)
    return re.sub(r"^\w+\.(?=embeddings|encoder\.layer)", "", name)


def round_rows(parts: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all the parts, each as int8 multiples of its own unit, and those units."""
    rounded, units = [], []
    for rows in parts:
        units.append(np.maximum(np.abs(rows).max(axis=1), 1e-12) / 127)
        rounded.append(np.rint(rows / units[-1][:, None]).astype(np.int8))
    return np.concatenate(rounded), np.concatenate(units)
