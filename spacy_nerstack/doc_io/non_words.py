"""Characters that stand beside names and are no part of them: invisible ones, and emoji.

A model puts a kind of them into entities only if its training data does.
"""

import functools
import re

import numpy as np

from spacy_nerstack.sequences.batch import Batch, Gold

Kinds = frozenset[str]

_CHARACTERS = {
    # The joiners are not among these, since they end words in Persian and Malayalam.
    "invisible": "[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]",
    "emoji": "[\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff\U000e0020-\U000e007f]",
}
ALL_KINDS, INVISIBLE = frozenset(_CHARACTERS), frozenset({"invisible"})
_ANY = re.compile("".join(_CHARACTERS.values()).replace("][", ""))


@functools.cache
def _run_of(kinds: Kinds) -> re.Pattern[str]:
    return re.compile(rf"(?:\u200d?(?:{'|'.join(map(_CHARACTERS.__getitem__, kinds))})\u200d?\s*)*")


def has_any(text: str) -> bool:
    return not text.isascii() and bool(_ANY.search(text))


def trim(words: str, kinds: Kinds) -> tuple[int, int]:
    """How many characters of these kinds there are at the start and at the end."""
    if not kinds or not has_any(words):
        return 0, 0
    first, last = (_run_of(kinds).match(own).end() for own in (words, words[::-1]))  # type: ignore[union-attr]
    return first, min(last, len(words) - first)


def without_edges(words: list[str]) -> list[str]:
    """Each word without such characters at its edges, unless it has no others."""
    if not has_any("".join(words)):
        return words
    edges = (trim(word, ALL_KINDS) for word in words)
    return [w[a : len(w) - b] or w for w, (a, b) in zip(words, edges, strict=True)]


def tokens_of_kinds(batch: Batch, kinds: Kinds) -> np.ndarray | None:
    """For each token whether it has only such characters, or None if no token has any."""
    if not kinds or not has_any("".join(batch.words)):
        return None
    by_word = np.array([trim(word, kinds)[0] == len(word) for word in batch.words], np.bool_)
    return by_word[batch.word_ids]


def kinds_outside(batch: Batch, gold: Gold) -> Kinds:
    """The kinds with which no entity starts or ends."""
    edges = np.concatenate([gold.spans[:, 0], gold.spans[:, 1] - 1])
    found = {kind: tokens_of_kinds(batch, frozenset({kind})) for kind in ALL_KINDS}
    return frozenset(kind for kind, own in found.items() if own is None or not own[edges].any())
