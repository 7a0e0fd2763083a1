"""Finding the raw sentences that are also in the gold or dev set.

A student that learnt the dev text would score too well on it, and a teacher's labels on gold text
could only contradict the gold. Annotated files are often tokenized, so texts are compared by
their letters and digits alone, in one case.
"""

from collections.abc import Sequence

import numpy as np
from spacy.tokens import Doc

from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences.batch import Batch, ranges

# In bytes of UTF-8, so that a Chinese character counts as three letters.
_SHORTEST_MATCH = 40
_ENOUGH_SHARED = 100  # A sentence with so much copied text in it counts as a copy.
_BASE = 0x9E3779B97F4A7C15


class _Letters:
    """A batch's letters end to end, with a hash of any range of them in constant time.

    hash(a, b) = sum over a <= i < b of letter(i) * BASE ** (i - a), modulo 2 ** 64
    """

    def __init__(self, batch: Batch) -> None:
        words = ["".join(filter(str.isalnum, word.casefold())).encode() for word in batch.words]
        bounds = np.cumsum([0, *map(len, words)])
        places, offsets = ranges(bounds[batch.word_ids], bounds[batch.word_ids + 1])
        letters = np.frombuffer(b"".join(words), np.uint8)[places]
        self.size = len(letters)
        self.sentences, self.docs = offsets[batch.sentences], offsets[batch.docs]
        powers = np.full(self.size, _BASE, np.uint64).cumprod()
        self._inverses = np.full(self.size + 1, pow(_BASE, -1, 2**64), np.uint64).cumprod()
        self._sums = np.append(np.uint64(0), (letters * powers).cumsum())

    def windows(self) -> np.ndarray:
        """The hash of the _SHORTEST_MATCH letters from each place on."""
        return self._hash(slice(-_SHORTEST_MATCH), slice(_SHORTEST_MATCH, None))

    def between(self, offsets: np.ndarray) -> np.ndarray:
        return self._hash(offsets[:-1], offsets[1:])

    def _hash(self, starts: slice | np.ndarray, ends: slice | np.ndarray) -> np.ndarray:
        return ((self._sums[ends] - self._sums[starts]) * self._inverses[starts]).view(np.int64)


class KnownText:
    def __init__(self, docs: Sequence[Doc]) -> None:
        letters = _Letters(read_docs(docs).batch)
        self._windows = KeyIndex(letters.windows())
        wholes = [letters.between(offsets) for offsets in (letters.sentences, letters.docs)]
        self._wholes = KeyIndex(np.concatenate(wholes))

    def copies_in(self, batch: Batch) -> np.ndarray:
        """For each token, whether its sentence is a copy.

        A short sentence is one only among other copies: "Country: Spain" will recur in use too.
        """
        letters = _Letters(batch)
        steps, starts = np.zeros(letters.size + 1, np.int64), self._windows.find(letters.windows())
        starts = np.flatnonzero(starts >= 0)
        steps[starts] += 1
        steps[starts + _SHORTEST_MATCH] -= 1
        shared = np.diff(np.append(0, (steps.cumsum() > 0).cumsum())[letters.sentences])
        sizes = np.diff(letters.sentences)
        is_copy = shared >= sizes.clip(1, _ENOUGH_SHARED)

        docs = batch.docs.searchsorted(batch.sentences[:-1], side="right") - 1
        is_twin = self._wholes.find(letters.between(letters.sentences)) >= 0
        is_twin |= (self._wholes.find(letters.between(letters.docs)) >= 0)[docs]
        is_mostly_copies = 2 * np.bincount(docs, sizes * (is_copy | is_twin)) > np.bincount(
            docs, sizes
        )
        return (is_copy | is_twin & is_mostly_copies[docs]).repeat(np.diff(batch.sentences))
