"""Text and its annotation as the models see them: flat arrays with offsets."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Batch:
    """The tokens of some Docs, end to end and without whitespace tokens.

    Each offset array is int64, starts at 0 and ends at the number of tokens. Only `docs` may
    have empty ranges.
    """

    words: list[str]  # Each word type once, in NFC.
    word_ids: np.ndarray  # int32, for each token.
    docs: np.ndarray
    sentences: np.ndarray  # As given or, where the Doc does not say, guessed from punctuation.
    segments: np.ndarray  # As given only. An entity may cross a guessed start, but not these.
    upstream: dict[str, list[str]] = field(default_factory=dict)  # Names of annotation values,
    upstream_ids: dict[str, np.ndarray] = field(default_factory=dict)  # and each token's value.

    def __len__(self) -> int:
        return len(self.word_ids)

    @property
    def strings(self) -> list[str]:
        """The words, and the values of upstream annotation."""
        return [*self.words, *(name for names in self.upstream.values() for name in names)]

    def spread(self, per_doc: np.ndarray) -> np.ndarray:
        """Repeat each Doc's value for each of its tokens."""
        return per_doc.repeat(self.docs[1:] - self.docs[:-1], axis=0)


@dataclass
class Gold:
    """What is known about a batch's tokens."""

    labels: tuple[str, ...]
    spans: np.ndarray  # int64 [entities, 3]: start, end (exclusive) and label number, in order.
    known: np.ndarray  # bool, for each token: it is in a span, or outside every covered label.
    covered: np.ndarray  # bool [docs, labels]: which labels were looked for in each Doc.
    pos_labels: tuple[str, ...]
    pos: np.ndarray  # int32, for each token; -1 is unknown.
