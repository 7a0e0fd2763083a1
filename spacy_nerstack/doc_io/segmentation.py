"""Leaving out a batch's whitespace tokens, and finding where its sentences start."""

from typing import NamedTuple

import numpy as np
from spacy.pipeline import Sentencizer

from spacy_nerstack.doc_io.gold import IOB_INSIDE
from spacy_nerstack.doc_io.line_breaks import count_breaks, find_wrapping
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import LINE_BREAK, NOTHING, SPACE, TAB, Batch

_WORD, _BLANK_LINE = -1, LINE_BREAK + 1  # Kinds of token, beside the gaps.
_TERMINALS = frozenset(Sentencizer.default_punct_chars)


class TokenColumns(NamedTuple):
    """All that is read of some Docs or texts. The last four are for each token, whitespace too."""

    words: list[str]  # The distinct tokens, as they are written.
    offsets: np.ndarray  # Where each Doc starts.
    word_ids: np.ndarray  # int32
    spaced: np.ndarray  # bool: a space follows.
    marks: np.ndarray  # int8: spaCy's SENT_START.
    iob: np.ndarray  # int8: its ENT_IOB.


class _Found(NamedTuple):
    """Room for the arrays of the same names in a Batch, and for its tokens' places."""

    places: np.ndarray
    gaps: np.ndarray
    docs: np.ndarray
    sentences: np.ndarray
    segments: np.ndarray


def segment(
    tokens: TokenColumns, words: list[str], keep_entities: bool
) -> tuple[Batch, np.ndarray]:
    """The batch, which has `words` for those of `tokens`, and its tokens' places there."""
    _, offsets, word_ids, spaced, marks, iob = tokens
    kinds = _kinds(spaced, offsets, words, word_ids)
    is_terminal = np.frombuffer(bytearray(map(_TERMINALS.__contains__, tokens.words)), np.bool_)
    places, sentences, segments = np.empty((3, len(word_ids) + 1), np.int64)
    found = _Found(places, kinds.copy(), offsets.copy(), sentences, segments)
    columns = word_ids, spaced, marks, iob, kinds
    n_tokens, n_sentences, n_segments = _segment(
        columns, offsets, is_terminal, keep_entities, found
    )
    places, bounds = places[:n_tokens], (sentences[: n_sentences + 1], segments[: n_segments + 1])
    word_ids = word_ids[places] if n_tokens < len(word_ids) else word_ids
    return Batch(words, word_ids, found.docs, *bounds, found.gaps[:n_tokens]), places


def _kinds(
    spaced: np.ndarray, offsets: np.ndarray, words: list[str], word_ids: np.ndarray
) -> np.ndarray:
    """For each token: _WORD, _BLANK_LINE, or the gap that its whitespace makes."""
    if not any(map(str.isspace, words)):
        return np.full(len(word_ids), _WORD, np.int8)
    by_word = np.full(len(words), _WORD, np.int8)
    for number in np.fromiter(map(str.isspace, words), np.bool_).nonzero()[0].tolist():
        in_line = TAB if "\t" in words[number] else SPACE
        by_word[number] = (in_line, LINE_BREAK, _BLANK_LINE)[min(count_breaks(words[number]), 2)]
    kinds = by_word[word_ids]
    if (by_word == LINE_BREAK).any():
        kinds[find_wrapping(words, word_ids, spaced, offsets)] = SPACE
    return kinds


@kernel
def _segment(
    columns: tuple[np.ndarray, ...],
    offsets: np.ndarray,
    is_terminal: np.ndarray,
    keep_entities: bool,
    found: _Found,
) -> tuple[int, int, int]:
    """Returns the numbers of words, sentences and segments."""
    word_ids, spaced, marks, iobs, kinds = columns
    places, gaps, docs, sentences, segments = found
    count = n_sentences = n_segments = 0
    for doc in range(len(offsets) - 1):
        docs[doc], marked, gap = count, False, SPACE
        for t in range(offsets[doc], offsets[doc + 1]):
            mark, kind = marks[t], kinds[t]
            iob = iobs[t] if keep_entities else 0
            marked |= mark == 1  # A sentence that starts at whitespace starts at the next word.
            if kind != _WORD:
                # No entity runs on over a blank line, or over whitespace that is blocked or preset.
                marked |= (kind == _BLANK_LINE) | (iob & 1 == 1)
                gap = kind if gap == NOTHING else max(gap, kind)
                continue
            starts = given = count == docs[doc] or (marked and iob != IOB_INSIDE)
            if not (given or marked or mark):
                starts = is_terminal[word_ids[places[count - 1]]] and not is_terminal[word_ids[t]]
            places[count], marked = t, False
            gaps[count] = SPACE if count == docs[doc] else min(gap, LINE_BREAK)
            gap = SPACE if spaced[t] else NOTHING
            sentences[n_sentences] = segments[n_segments] = count
            count, n_sentences, n_segments = count + 1, n_sentences + starts, n_segments + given
    docs[-1] = sentences[n_sentences] = segments[n_segments] = count
    return count, n_sentences, n_segments
