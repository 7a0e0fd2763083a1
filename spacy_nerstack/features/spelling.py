"""Attributes that follow from a word's letters alone.

Every attribute value is a 28-bit hash of a short readable text, such as "ing" or "Xx".
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features.shapes import hash_codes, write_shape
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.unicode import DIGIT, LOWER, UNCASED, UPPER, Letters, spell_out

VALUE_BITS = 28
NO_VALUE, EDGE, FIRST_VALUE = range(3)  # EDGE stands beyond both ends of a sentence.

# The columns that are always there. `outline` is the shape without case.
FIXED = ("form", "lower", "stem", "shape", "outline", "long_shape", "kind", "length")
FORM, LOWER_FORM, STEM, SHAPE, OUTLINE, LONG_SHAPE, KIND, LENGTH = range(8)
KINDS = ("Title", "UPPER", "MiXed", "lower", "uncased", "number", "other")
TITLE, ALL_UPPER, MIXED, ALL_LOWER, NO_CASE, NUMBER, OTHER = range(FIRST_VALUE, FIRST_VALUE + 7)
MAX_LENGTH = 12  # Longer words count as this long, and have n-grams only this far in.
_MAX_SHAPE, _MAX_STEM = 8, 5
_SLICE = re.compile(r"(prefix|suffix|ngram)([1-9])")


class WordRows(NamedTuple):
    ids: np.ndarray  # int32: each token's row.
    rows: np.ndarray  # int32 [words, columns], which start with those of FIXED.


def slices_of(attribute: str) -> list[tuple[int, int, int]]:
    """A column's (start, length, letters that must follow) for each slice of the lower case."""
    if not (match := _SLICE.fullmatch(attribute)):
        return []
    size = int(match[2])
    inner = [(start, size, 1) for start in range(1, MAX_LENGTH + 1)]
    return {"prefix": [(0, size, 0)], "suffix": [(-size, size, 0)], "ngram": inner}[match[1]]


def spell(words: Sequence[str], slices: np.ndarray, values: np.ndarray) -> None:
    """Fill the first columns of each word's row: those of FIXED, then one for each slice."""
    _spell(spell_out(words), slices, values)


def fixed_values(words: Sequence[str]) -> np.ndarray:
    values = np.empty((len(words), len(FIXED)), np.int32)
    spell(words, np.empty((0, 3), np.int64), values)
    return values


def hash_texts(texts: Sequence[str]) -> np.ndarray:
    return fixed_values(texts)[:, FORM].copy()


def texts_in(word: str) -> list[str]:
    """Texts among which are all those that the word's hashed attributes stand for."""
    letters, shape = spell_out([word]), np.empty(_MAX_SHAPE, np.int32)
    lower = "".join(map(chr, letters.lower))
    texts = [word, lower, *(lower[-size:] for size in range(1, 10))]
    texts += [lower[start:][:size] for start in range(MAX_LENGTH + 1) for size in range(1, 10)]
    for upper, repeats in ((UPPER, 1), (LOWER, 1), (UPPER, 4)):
        size = _shape_of(letters.classes, upper, repeats, shape)
        texts.append("".join(map(chr, shape[:size])))
    return texts


@inlined
def _hash(codes: np.ndarray, start: int, end: int) -> int:
    return max(hash_codes(codes, start, end) & ((1 << VALUE_BITS) - 1), FIRST_VALUE)


@kernel
def _shape_of(classes: np.ndarray, upper: int, repeats: int, shape: np.ndarray) -> int:
    return write_shape(classes, 0, len(classes), upper, repeats, shape)


@kernel
def _spell(letters: Letters, slices: np.ndarray, values: np.ndarray) -> None:
    offsets, codes, lower, classes = letters
    shape = np.empty(_MAX_SHAPE, np.int32)
    for word in range(len(offsets) - 1):
        start, end = offsets[word], offsets[word + 1]
        values[word, FORM] = _hash(codes, start, end)
        values[word, LOWER_FORM] = _hash(lower, start, end)
        values[word, STEM] = _hash(lower, start, min(start + _MAX_STEM, end))
        for column in range(SHAPE, LONG_SHAPE + 1):
            upper, repeats = LOWER if column == OUTLINE else UPPER, 4 if column == LONG_SHAPE else 1
            size = write_shape(classes, start, end, upper, repeats, shape)
            values[word, column] = _hash(shape, 0, size)

        n_upper = n_lower = n_digits = n_uncased = 0
        for i in range(start, end):
            n_upper += classes[i] == UPPER
            n_lower += classes[i] == LOWER
            n_digits += classes[i] == DIGIT
            n_uncased += classes[i] == UNCASED
        if n_upper and classes[start] != DIGIT:
            kind = ALL_UPPER if not n_lower else TITLE if classes[start] == UPPER else MIXED
        else:
            kind = NUMBER if n_digits else ALL_LOWER if n_lower else NO_CASE if n_uncased else OTHER
        values[word, KIND] = kind
        values[word, LENGTH] = FIRST_VALUE + min(end - start, MAX_LENGTH)

        for i in range(len(slices)):
            first = (start if slices[i, 0] >= 0 else end) + slices[i, 0]
            fits = first >= start and first + slices[i, 1] + slices[i, 2] <= end
            value = _hash(lower, first, first + slices[i, 1]) if fits else NO_VALUE
            values[word, len(FIXED) + i] = value
