"""Masking rare numbers before a model sees them, so that no record number can be found in it.

A number here is any word with several digits. It is read in the first of these forms that enough
training documents have, or else in the last. With # for MASK:

    12AB34   1#AB#4   1#AB##   ##AB##   ##XX##

Tagging masks in the same way, so these rules are part of the saved format.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse
from typing import Self

import numpy as np

from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.documents import MIN_DOCUMENTS, common_texts

MASK = "\N{MATHEMATICAL DOUBLE-STRUCK DIGIT ZERO}"  # A digit, for shapes, that real numbers lack.
_DIGIT, _LETTER = re.compile(r"\d"), re.compile(r"[^\W\d_]")
_SEVERAL_DIGITS, _OWN_DIGIT = re.compile(r"\D*+\d\D*+\d"), re.compile(rf"[^\D{MASK}]")


class NumberMask:
    def __init__(self, common: Iterable[str]) -> None:
        """`common` has the forms that enough documents have, in lower case."""
        self.common = frozenset(common)

    @classmethod
    def fit(cls, batch: Batch, documents: np.ndarray, min_documents: int = MIN_DOCUMENTS) -> Self:
        """The mask that shows what `min_documents` have. `documents` has each token's."""
        whole = [word.lower() if _SEVERAL_DIGITS.match(word) else "" for word in batch.words]
        tokens = np.array(list(map(bool, whole)), np.bool_)[batch.word_ids]
        counted = batch.word_ids[tokens], documents[tokens], min_documents
        levels = whole, *zip(*map(_masked_forms, whole), strict=True)
        common = (common_texts(forms, *counted) for forms in levels)
        return cls(set().union(*common) - {""})

    def apply(self, batch: Batch) -> Batch:
        """The batch with its rare numbers masked. Words keep their places, so some may be alike."""
        numbers = filter(_SEVERAL_DIGITS.match, filterfalse(str.isalpha, batch.words))
        masks = {word: self._mask(word) for word in numbers if word.lower() not in self.common}
        if not masks:
            return batch
        upstream, upstream_ids = {}, {}
        for name, ids in batch.upstream_ids.items():  # A lemma or a suffix would show the digits.
            values = batch.upstream[name]
            is_masked = np.array([word in masks for word in batch.words])[batch.word_ids]
            upstream[name] = [*values, *map(self._mask_all, values)]
            upstream_ids[name] = np.where(is_masked & (ids >= 0), ids + len(values), ids)
        words = list(map(masks.get, batch.words, batch.words, strict=True))
        return replace(batch, words=words, upstream=upstream, upstream_ids=upstream_ids)

    def _mask(self, word: str) -> str:
        for form in _masked_forms(word):
            if form.lower() in self.common:
                return form
        return self._mask_all(word)

    def _mask_all(self, text: str) -> str:
        """The text with every digit masked, and a number's letters too unless they are common."""
        masked = _mask_digits(text)
        if masked.lower() in self.common or not _SEVERAL_DIGITS.match(text):
            return masked
        return _LETTER.sub(lambda letter: "X" if letter[0].isupper() else "x", masked)


def _masked_forms(word: str) -> tuple[str, str, str]:
    """The word masked but for its first and last character, but for its first, and wholly."""
    masked = _mask_digits(word)
    with_first = word[:1] + masked[1:]
    return with_first[:-1] + word[-1:], with_first, masked


def _mask_digits(text: str) -> str:
    return MASK * len(text) if text.isdecimal() else _DIGIT.sub(MASK, text)


def shown_digits(masked: Batch) -> Iterable[str]:
    """The words of a masked batch that still have digits of their own."""
    return filter(_OWN_DIGIT.search, masked.words)


def mask_numbers(batch: Batch, mask: NumberMask | None) -> Batch:
    """Apply a mask. None masks nothing, as in models of format versions 1 and 2."""
    return mask.apply(batch) if mask else batch
