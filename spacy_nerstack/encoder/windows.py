"""Cutting words into an encoder's pieces, and Docs into windows that it can take."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spacy_nerstack.encoder.pieces import WORD_PIECES, PieceCutter
from spacy_nerstack.sequences.batch import NOTHING, Batch, ranges

WINDOW_PIECES = 200


class Window(NamedTuple):
    """The encoder's input for the tokens from `start` to `end`, which lie in one Doc."""

    start: int
    end: int
    pieces: np.ndarray  # With the opening and closing marks, and any context.
    bounds: np.ndarray  # [tokens + 1]: where each token's pieces start among those.


class WindowCutter:
    def __init__(self, tokenizer: str, n_pieces: int, n_positions: int) -> None:
        self._cutter = PieceCutter(tokenizer, n_pieces)
        self._marks, self._size = self._cutter.marks, min(WINDOW_PIECES, n_positions - 2)
        if len(self._marks) != 2 or self._size < 2 * WORD_PIECES:
            raise ValueError("the encoder does not take text between two marks, as BERT does")

    def cut(self, batch: Batch) -> list[Window]:
        """Windows of whole sentences. A longer sentence is cut, with context on both sides."""
        pieces, offsets = self._pieces(batch)
        windows, opening, closing = [], self._marks[:1], self._marks[1:]
        for doc_start, doc_end in pairwise(batch.docs.tolist()):
            sentences = batch.sentences[slice(*batch.sentences.searchsorted([doc_start, doc_end]))]
            for start, end, first, last in self._spans(np.append(sentences, doc_end), offsets):
                shown = np.concatenate([opening, pieces[first:last], closing])
                windows.append(Window(start, end, shown, offsets[start : end + 1] - first + 1))
        return windows

    def _spans(self, sentences: np.ndarray, offsets: np.ndarray) -> Iterator[tuple[int, ...]]:
        """For one Doc: each window's range of tokens, and the range of pieces that it shows."""
        places, context, at = offsets[sentences], self._size // 6, 0
        while at < len(sentences) - 1:
            left = places[-1] - places[at]
            # Windows of about equal size, so that the last sentence is not left without context.
            even = places.searchsorted(places[at] + left // -(-left // self._size))
            fits = places.searchsorted(places[at] + self._size, "right") - 1
            stop = max(min(even, fits), at + 1)
            start, end = sentences[[at, stop]].tolist()
            if fits > at:
                yield start, end, places[at], places[stop]
            while fits == at and start < end:
                cut = offsets.searchsorted(offsets[start] + self._size - 2 * context, "right") - 1
                cut = min(int(cut), end)
                first = max(offsets[start] - context, places[0])
                yield start, cut, first, min(offsets[cut] + context, places[-1])
                start = cut
            at = stop

    def _pieces(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """All tokens' pieces end to end, and their offsets there.

        A token follows a space, unless it goes on with a run of letters or digits. So marks look
        the same in raw text as in a corpus of columns, whose spaces are unknown.
        """
        opens, closes = (
            np.array([word[at].isalnum() for word in batch.words], np.bool_)[batch.word_ids]
            for at in (0, -1)
        )
        attached = (batch.gaps == NOTHING) & opens & np.roll(closes, 1)
        forms, form_ids = np.unique(2 * batch.word_ids + attached, return_inverse=True)
        split = [self._cutter.split(batch.words[form // 2], form % 2) for form in forms.tolist()]
        starts = np.cumsum([0, *map(len, split)])
        places, offsets = ranges(starts[form_ids], starts[form_ids + 1])
        return np.array([piece for word in split for piece in word], np.int64)[places], offsets
