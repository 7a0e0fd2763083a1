"""Text and its annotation as the models see them: flat arrays with offsets."""

from dataclasses import dataclass, field, replace

import numpy as np

# What stands before a token. A line break that wrapping explains is a SPACE, and so is the start
# of a Doc.
SPACE, NOTHING, TAB, LINE_BREAK = range(4)


@dataclass
class Batch:
    """The tokens of some Docs, end to end and without whitespace tokens.

    Each offset array is int64, starts at 0 and ends at the number of tokens. Only `docs` may
    have empty ranges.
    """

    words: list[str]  # The word types, in NFC.
    word_ids: np.ndarray  # int32, for each token.
    docs: np.ndarray
    sentences: np.ndarray  # As given or, where the Doc does not say, guessed from punctuation.
    segments: np.ndarray  # As given only. An entity may cross a guessed start, but not these.
    gaps: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))  # For each token.
    upstream: dict[str, list[str]] = field(default_factory=dict)  # Names of annotation values,
    upstream_ids: dict[str, np.ndarray] = field(default_factory=dict)  # and each token's value.

    def __len__(self) -> int:
        return len(self.word_ids)

    @property
    def strings(self) -> list[str]:
        """The words, and the values of upstream annotation."""
        return [*self.words, *(name for names in self.upstream.values() for name in names)]

    def with_starts(self, starts: np.ndarray, *, of_segments: bool) -> Batch:
        """With more sentence starts, which may be segment starts too."""
        segments = np.union1d(self.segments, starts) if of_segments else self.segments
        return replace(self, sentences=np.union1d(self.sentences, starts), segments=segments)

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
    weights: np.ndarray | None = None  # How much each Doc counts in training. None is 1 for all.
    # Rows as in `spans`, for the spans that lie inside those. Each comes before those it holds.
    inner: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    # Likewise, for spans that cut a token or overlap another, with every token that they touch.
    unplaced: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    known_inside: np.ndarray | None = None  # For each token: all its inner spans are marked.
    # For each Doc, a number that the Docs of one document share. None: each is a document.
    documents: np.ndarray | None = None
    chosen: np.ndarray | None = None  # For each Doc: it was picked as hard, so is no fair sample.

    @property
    def all_spans(self) -> np.ndarray:
        """The outermost spans, and then the inner ones."""
        return np.concatenate([self.spans, self.inner])

    def continues(self) -> np.ndarray:
        """For each token and then the end: it is in an entity that starts before it."""
        steps = np.zeros(len(self.known) + 2, np.int8)
        steps[self.spans[:, 0] + 1] += 1
        steps[self.spans[:, 1]] -= 1
        return steps.cumsum()[:-1] > 0


def ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges [start, end) laid end to end, and their offsets there."""
    lengths = ends - starts
    offsets = np.zeros(len(starts) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths), offsets
