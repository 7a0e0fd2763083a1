"""Characters that stand beside names and are no part of them: invisible ones, and emoji."""

import re
from collections.abc import Sequence

import numpy as np

from spacy_nerstack.sequences.batch import Batch, Gold

# The joiners are not among them, since they end words in Persian and Malayalam.
_INVISIBLE = "\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
_EMOJI = "\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff\U000e0020-\U000e007f"
_EITHER = re.compile(f"[{_INVISIBLE}{_EMOJI}\u200c\u200d]")
_ANY_EMOJI = re.compile(f"[{_EMOJI}]")
_ONLY_INVISIBLE = re.compile(f"[{_INVISIBLE}\u200c\u200d]+")
_EDGE = {
    False: re.compile(rf"[{_INVISIBLE}\s]*"),
    True: re.compile(rf"(?:[{_INVISIBLE}\s]|\u200d?[{_EMOJI}]\u200d?)*"),
}


def trim(words: str, *, emoji: bool) -> tuple[int, int]:
    """How many characters at the start and at the end are invisible or, if asked, emoji."""
    if words.isascii() or not _EITHER.search(words):
        return 0, 0
    first, last = (_EDGE[emoji].match(own).end() for own in (words, words[::-1]))  # type: ignore[union-attr]
    return first, min(last, len(words) - first)


def as_read(words: list[str]) -> list[str]:
    """Each word without those at its edges. An invisible one is a space, and an emoji stays."""
    if (joined := "".join(words)).isascii() or not _EITHER.search(joined):
        return words
    bare = []
    for word in words:
        first, last = trim(word, emoji=True)
        own = word[first : len(word) - last] or word
        bare.append(" " if _ONLY_INVISIBLE.fullmatch(own) else own)
    return bare


def emoji_tokens(batch: Batch) -> np.ndarray | None:
    """For each token whether it is only emoji, or None if none is."""
    if (joined := "".join(batch.words)).isascii() or not _ANY_EMOJI.search(joined):
        return None
    return _are_emoji(batch.words)[batch.word_ids]


def _are_emoji(words: Sequence[str]) -> np.ndarray:
    return np.array([trim(word, emoji=True)[0] == len(word) for word in words], np.bool_)


def has_emoji_entities(batch: Batch, gold: Gold) -> bool:
    if (is_emoji := emoji_tokens(batch)) is None:
        return False
    before = np.append(0, is_emoji.cumsum())
    return bool((before[gold.spans[:, 1]] > before[gold.spans[:, 0]]).any())
