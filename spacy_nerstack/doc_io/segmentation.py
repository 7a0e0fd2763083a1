"""Leaving out a batch's whitespace tokens, and finding where its sentences start."""

import numpy as np
from spacy.attrs import ENT_IOB, ORTH, SENT_START
from spacy.pipeline import Sentencizer
from spacy.strings import get_string_id

from spacy_nerstack.doc_io.gold import IOB_INSIDE
from spacy_nerstack.kernels.index import KeyIndex, lookup
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch

TOKEN_ATTRIBUTES: list[int | str] = [ORTH, SENT_START, ENT_IOB]
ORTH_COLUMN, _START_COLUMN, IOB_COLUMN = range(3)
_WORD, _SPACE, _BLANK_LINE = range(3)
_TERMINALS = KeyIndex(
    np.array(list(map(get_string_id, Sentencizer.default_punct_chars)), np.uint64).view(np.int64)
)


def segment(
    tokens: np.ndarray,
    offsets: np.ndarray,
    words: list[str],
    word_ids: np.ndarray,
    keep_entities: bool,
) -> tuple[Batch, np.ndarray]:
    """The batch, and its tokens' places in `tokens`, which is int64 [tokens, TOKEN_ATTRIBUTES].

    `offsets` says where each Doc starts. `word_ids` is used up.
    """
    kinds = np.zeros(len(words), np.int8)
    if any(map(str.isspace, words)):
        for number in np.fromiter(map(str.isspace, words), np.bool_).nonzero()[0].tolist():
            kinds[number] = _BLANK_LINE if words[number].count("\n") > 1 else _SPACE
    docs = np.empty(len(offsets), np.int64)
    places, sentences, segments = (np.empty(len(tokens) + 1, np.int64) for _ in range(3))
    n_tokens, n_sentences, n_segments = _segment(
        *(tokens, offsets, word_ids, kinds, _TERMINALS.slots, keep_entities),
        *(places, docs, sentences, segments),
    )
    bounds = docs, sentences[: n_sentences + 1], segments[: n_segments + 1]
    return Batch(words, word_ids[:n_tokens], *bounds), places[:n_tokens]


@kernel
def _segment(
    tokens: np.ndarray,
    offsets: np.ndarray,
    word_ids: np.ndarray,
    kinds: np.ndarray,
    terminals: np.ndarray,
    keep_entities: bool,
    places: np.ndarray,
    docs: np.ndarray,
    sentences: np.ndarray,
    segments: np.ndarray,
) -> tuple[int, int, int]:
    count = n_sentences = n_segments = 0
    for doc in range(len(offsets) - 1):
        docs[doc], marked = count, False
        for t in range(offsets[doc], offsets[doc + 1]):
            mark, kind = tokens[t, _START_COLUMN], kinds[word_ids[t]]
            iob = tokens[t, IOB_COLUMN] if keep_entities else 0
            marked |= mark == 1  # A sentence that starts at whitespace starts at the next word.
            if kind != _WORD:
                # No entity runs on over a blank line, or over whitespace that is blocked or preset.
                marked |= (kind == _BLANK_LINE) | (iob & 1 == 1)
                continue
            starts = given = count == docs[doc] or (marked and iob != IOB_INSIDE)
            if not (given or marked or mark):
                after_terminal = lookup(terminals, tokens[places[count - 1], ORTH_COLUMN]) >= 0
                starts = after_terminal and lookup(terminals, tokens[t, ORTH_COLUMN]) < 0
            places[count], word_ids[count], marked = t, word_ids[t], False
            sentences[n_sentences] = segments[n_segments] = count
            count, n_sentences, n_segments = count + 1, n_sentences + starts, n_segments + given
    docs[-1] = sentences[n_sentences] = segments[n_segments] = count
    return count, n_sentences, n_segments
