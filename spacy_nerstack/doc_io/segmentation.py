"""Leaving out a batch's whitespace tokens, and finding where its sentences start."""

from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB, ORTH, SENT_START, SPACY
from spacy.pipeline import Sentencizer
from spacy.strings import get_string_id

from spacy_nerstack.doc_io.gold import IOB_INSIDE
from spacy_nerstack.doc_io.line_breaks import count_breaks, find_wrapping
from spacy_nerstack.kernels.index import KeyIndex, lookup
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import LINE_BREAK, NOTHING, SPACE, TAB, Batch

TOKEN_ATTRIBUTES: list[int | str] = [ORTH, SENT_START, ENT_IOB, SPACY]
ORTH_COLUMN, _START_COLUMN, IOB_COLUMN, _SPACE_COLUMN = range(4)
_WORD, _BLANK_LINE = -1, LINE_BREAK + 1  # Kinds of token, beside the gaps.
_TERMINALS = KeyIndex(
    np.array(list(map(get_string_id, Sentencizer.default_punct_chars)), np.uint64).view(np.int64)
)


class _Found(NamedTuple):
    """Room for the arrays of the same names in a Batch, and for its tokens' places."""

    places: np.ndarray
    gaps: np.ndarray
    docs: np.ndarray
    sentences: np.ndarray
    segments: np.ndarray


def segment(
    tokens: np.ndarray,
    offsets: np.ndarray,
    words: list[str],
    word_ids: np.ndarray,
    keep_entities: bool,
) -> tuple[Batch, np.ndarray]:
    """The batch, and its tokens' places in `tokens`, which is int64 [tokens, TOKEN_ATTRIBUTES].

    `offsets` says where each Doc starts.
    """
    kinds = _kinds(tokens, offsets, words, word_ids)
    places, sentences, segments = np.empty((3, len(tokens) + 1), np.int64)
    found = _Found(places, kinds.copy(), offsets.copy(), sentences, segments)
    n_tokens, n_sentences, n_segments = _segment(
        tokens, offsets, kinds, _TERMINALS.slots, keep_entities, found
    )
    places, bounds = places[:n_tokens], (sentences[: n_sentences + 1], segments[: n_segments + 1])
    word_ids = word_ids[places] if n_tokens < len(tokens) else word_ids
    return Batch(words, word_ids, found.docs, *bounds, found.gaps[:n_tokens]), places


def _kinds(
    tokens: np.ndarray, offsets: np.ndarray, words: list[str], word_ids: np.ndarray
) -> np.ndarray:
    """For each token: _WORD, _BLANK_LINE, or the gap that its whitespace makes."""
    if not any(map(str.isspace, words)):
        return np.full(len(tokens), _WORD, np.int8)
    by_word = np.full(len(words), _WORD, np.int8)
    for number in np.fromiter(map(str.isspace, words), np.bool_).nonzero()[0].tolist():
        in_line = TAB if "\t" in words[number] else SPACE
        by_word[number] = (in_line, LINE_BREAK, _BLANK_LINE)[min(count_breaks(words[number]), 2)]
    kinds = by_word[word_ids]
    if (by_word == LINE_BREAK).any():
        spaced = tokens[:, _SPACE_COLUMN] > 0
        kinds[find_wrapping(words, word_ids, spaced, offsets)] = SPACE
    return kinds


@kernel
def _segment(
    tokens: np.ndarray,
    offsets: np.ndarray,
    kinds: np.ndarray,
    terminals: np.ndarray,
    keep_entities: bool,
    found: _Found,
) -> tuple[int, int, int]:
    """Returns the numbers of words, sentences and segments."""
    places, gaps, docs, sentences, segments = found
    count = n_sentences = n_segments = 0
    for doc in range(len(offsets) - 1):
        docs[doc], marked, gap = count, False, SPACE
        for t in range(offsets[doc], offsets[doc + 1]):
            mark, kind = tokens[t, _START_COLUMN], kinds[t]
            iob = tokens[t, IOB_COLUMN] if keep_entities else 0
            marked |= mark == 1  # A sentence that starts at whitespace starts at the next word.
            if kind != _WORD:
                # No entity runs on over a blank line, or over whitespace that is blocked or preset.
                marked |= (kind == _BLANK_LINE) | (iob & 1 == 1)
                gap = kind if gap == NOTHING else max(gap, kind)
                continue
            starts = given = count == docs[doc] or (marked and iob != IOB_INSIDE)
            if not (given or marked or mark):
                after_terminal = lookup(terminals, tokens[places[count - 1], ORTH_COLUMN]) >= 0
                starts = after_terminal and lookup(terminals, tokens[t, ORTH_COLUMN]) < 0
            places[count], marked = t, False
            gaps[count] = SPACE if count == docs[doc] else min(gap, LINE_BREAK)
            gap = SPACE if tokens[t, _SPACE_COLUMN] else NOTHING
            sentences[n_sentences] = segments[n_segments] = count
            count, n_sentences, n_segments = count + 1, n_sentences + starts, n_segments + given
    docs[-1] = sentences[n_sentences] = segments[n_segments] = count
    return count, n_sentences, n_segments
