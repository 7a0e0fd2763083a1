"""Telling copies of a text: within a corpus, and from one corpus in another.

A copy is a sentence that occurs again and is either long or in a Doc made mostly of such sentences.
A short one that recurs in different texts, such as "Country: Spain", will recur in use too.
"""

import zlib
from functools import cached_property

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex, mix
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch, ranges

_LONG_SENTENCE = 12  # Tokens.
# In bytes of UTF-8, so that a Chinese character counts as three letters.
_SHORTEST_MATCH = 40
_ENOUGH_SHARED = 100  # A sentence with so much copied text in it is partly a copy.
_BASE = 0x9E3779B97F4A7C15


def fingerprints(batch: Batch, offsets: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
    """An int64 for each range of tokens, equal where the words and any `tags` are."""
    words = (zlib.crc32(word.encode(errors="surrogatepass")) << 24 for word in batch.words)
    values = np.fromiter(words, np.int64, len(batch.words))[batch.word_ids]
    keys = np.empty(len(offsets) - 1, np.int64)
    _hash_ranges(1 + (values if tags is None else values + tags), offsets, keys)
    return keys


def first_places(keys: np.ndarray) -> np.ndarray:
    """For each key, the first place that has it."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def find_originals(batch: Batch, tags: np.ndarray | None = None) -> np.ndarray:
    """For each sentence, the first that it is a copy of, with the same `tags`, or else itself."""
    firsts = first_places(fingerprints(batch, batch.sentences, tags))
    is_copy = _count_as_copies(batch, np.bincount(firsts)[firsts] > 1)
    return np.where(is_copy, firsts, np.arange(len(firsts)))


def is_later_copy(batch: Batch, tags: np.ndarray) -> np.ndarray:
    """For each token, whether its sentence is a copy of an earlier one with the same tags."""
    originals = find_originals(batch, tags)
    return (originals != np.arange(len(originals))).repeat(np.diff(batch.sentences))


class KnownText:
    """A corpus to find copies of. Tokenizers differ, so only its letters are compared."""

    def __init__(self, batch: Batch) -> None:
        self._letters = letters = _Letters(batch)
        wholes = [letters.between(offsets) for offsets in (batch.sentences, batch.docs)]
        self._wholes = KeyIndex(np.concatenate(wholes))

    def has(self, batch: Batch, offsets: np.ndarray) -> np.ndarray:
        """For each range of tokens, whether it is a sentence or a Doc of this corpus."""
        return self._wholes.find(_Letters(batch).between(offsets)) >= 0

    def copies_in(self, batch: Batch, *, partial: bool = False) -> np.ndarray:
        """For each token, whether its sentence is a copy or, with `partial`, has much of one."""
        letters = _Letters(batch)
        is_twin, is_whole = (
            self._wholes.find(letters.between(own)) >= 0 for own in (batch.sentences, batch.docs)
        )
        is_twin |= is_whole[_docs_of_sentences(batch)]
        is_partial = self._share_much(letters, batch.sentences) if partial else False
        is_copy = _count_as_copies(batch, is_twin | is_partial) | is_partial
        return is_copy.repeat(np.diff(batch.sentences))

    def _share_much(self, letters: _Letters, sentences: np.ndarray) -> np.ndarray:
        steps, bounds = np.zeros(letters.size + 1, np.int64), letters.offsets[sentences]
        starts = np.flatnonzero(self._windows.find(letters.windows()) >= 0)
        steps[starts] += 1
        steps[starts + _SHORTEST_MATCH] -= 1
        shared = np.diff(np.append(0, (steps.cumsum() > 0).cumsum())[bounds])
        return shared >= np.diff(bounds).clip(1, _ENOUGH_SHARED)

    @cached_property
    def _windows(self) -> KeyIndex:
        return KeyIndex(self._letters.windows())


def _count_as_copies(batch: Batch, has_twin: np.ndarray) -> np.ndarray:
    """Which of the sentences that occur elsewhere too count as copies."""
    lengths, docs = np.diff(batch.sentences), _docs_of_sentences(batch)
    is_mostly_twins = 2 * np.bincount(docs, lengths * has_twin) > np.bincount(docs, lengths)
    return has_twin & ((lengths >= _LONG_SENTENCE) | is_mostly_twins[docs])


def _docs_of_sentences(batch: Batch) -> np.ndarray:
    return batch.docs.searchsorted(batch.sentences[:-1], side="right") - 1


class _Letters:
    """A batch's letters and digits in one case, with a hash of any range in constant time.

    hash(a, b) = sum over a <= i < b of letter(i) * BASE ** (i - a), modulo 2 ** 64
    """

    def __init__(self, batch: Batch) -> None:
        words = ["".join(filter(str.isalnum, word.casefold())).encode() for word in batch.words]
        bounds = np.cumsum([0, *map(len, words)])
        places, self.offsets = ranges(bounds[batch.word_ids], bounds[batch.word_ids + 1])
        letters = np.frombuffer(b"".join(words), np.uint8)[places]
        self.size = len(letters)
        powers = np.full(self.size, _BASE, np.uint64).cumprod()
        self._inverses = np.full(self.size + 1, pow(_BASE, -1, 2**64), np.uint64).cumprod()
        self._sums = np.append(np.uint64(0), (letters * powers).cumsum())

    def windows(self) -> np.ndarray:
        """The hash of the _SHORTEST_MATCH letters from each place on."""
        return self._hash(slice(-_SHORTEST_MATCH), slice(_SHORTEST_MATCH, None))

    def between(self, tokens: np.ndarray) -> np.ndarray:
        """The hash of each range between two offsets of tokens."""
        return 1 + self._hash(self.offsets[tokens[:-1]], self.offsets[tokens[1:]])  # No key is 0.

    def _hash(self, starts: slice | np.ndarray, ends: slice | np.ndarray) -> np.ndarray:
        return ((self._sums[ends] - self._sums[starts]) * self._inverses[starts]).view(np.int64)


@kernel
def _hash_ranges(values: np.ndarray, offsets: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        key = 0
        for token in range(offsets[i], offsets[i + 1]):
            key = mix(key + values[token])
        keys[i] = key
