"""A pretrained model's input table as word vectors. None of its layers is read or run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any

import numpy as np

from spacy_nerstack.encoder.hub import (
    CONFIG,
    ModelFiles,
    naming_faults,
    read_json,
)
from spacy_nerstack.encoder.pieces import PieceCutter, read_tokenizer
from spacy_nerstack.encoder.weights import Weights, round_rows
from spacy_nerstack.features.numbers import MASK
from spacy_nerstack.features.word_vectors import Projection, WordVectors, sample_of, unit_length
from spacy_nerstack.kernels.products import mean_rows
from spacy_nerstack.kernels.simd import LANES

_COMPONENTS = 128
_REMEMBERED_WORDS = 200_000


@dataclass(frozen=True)
class Embeddings:
    """A word is the mean of its pieces' rows."""

    name: str
    tokenizer: str  # As JSON.
    rows: np.ndarray  # int8 [pieces, width]
    units: np.ndarray  # float32: what each row is a multiple of.

    def __post_init__(self) -> None:
        if self.rows.ndim != 2 or self.width % LANES or self.units.shape != self.rows.shape[:1]:
            raise ValueError("its embeddings do not match their units")
        self._cutter  # noqa: B018 (making it checks that every piece has a row)

    @classmethod
    def read(cls, name: str, words: Sequence[str]) -> Embeddings:
        """The model's table, reduced to the principal components of the training words."""
        files = ModelFiles(name)
        config = files.require(CONFIG, "Name a model that transformers has saved.")
        with naming_faults(f"the embeddings of {name!r}"):
            tokenizer, parts = read_tokenizer(files, read_json(config)), Weights(files).piece_rows()
            padded = (np.pad(rows, ((0, 0), (0, -rows.shape[1] % LANES))) for rows in parts)
            whole = cls(name, tokenizer, *round_rows(map(unit_length, padded)))
        mean, axes = Projection.fit(whole.of_words(sample_of(words), None), _COMPONENTS)
        places = np.array_split(np.arange(len(whole.rows)), len(whole.rows) // 4096 + 1)
        rows, units = round_rows(
            (whole.rows[i] * whole.units[i, None] - mean) @ axes for i in places
        )
        return replace(whole, rows=rows, units=units)

    @property
    def width(self) -> int:
        return self.rows.shape[1]

    def of_words(self, words: Sequence[str], vectors: WordVectors | None) -> np.ndarray:
        if len(known := self._pieces) > _REMEMBERED_WORDS:  # Other threads may still read it.
            known = vars(self)["_pieces"] = {}
        for word in filterfalse(known.__contains__, words):
            known[word] = self._cutter.split(word.replace(MASK, "0"), is_attached=False)
        pieces = list(map(known.__getitem__, words))
        starts = np.cumsum([0, *map(len, pieces)])
        means = np.zeros((len(words), self.width), np.float32)
        mean_rows(self.rows, self.units, np.fromiter(chain(*pieces), np.int64), starts, means)
        return means

    @cached_property
    def _cutter(self) -> PieceCutter:
        return PieceCutter(self.tokenizer, len(self.rows))

    @cached_property
    def _pieces(self) -> dict[str, list[int]]:
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds none of the words that were tagged."""
        return type(self), (self.name, self.tokenizer, self.rows, self.units)
