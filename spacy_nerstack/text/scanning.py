"""Cutting texts into fine tokens, or into the chunks that whitespace parts.

Whitespace is treated as by spaCy: one space after a token belongs to it, and any other run of
whitespace is a token.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from spacy_nerstack.corpus.tokens import HANGUL, UNSPACED_SCRIPT, Tokens
from spacy_nerstack.features.shapes import hash_codes
from spacy_nerstack.kernels.jit import inlined, kernel

CHUNKS, FINE, FINE_WITH_WHOLE_IDS = range(3)
_UPPER, _LETTER, _DIGIT, _MARK, _SPACE, _OTHER = (1 << bit for bit in range(6))
# What belongs to the character before it without being a combining mark: the soft hyphen, the
# later parts of a decomposed Hangul syllable, the joiners, half-width voicing, and skin tones.
_ATTACHED = re.compile("[\xad\u1160-\u11ff\u200c\u200d\uff9e\uff9f\U0001f3fb-\U0001f3ff]")
_KINDS_BY_CATEGORY = {
    **dict.fromkeys(["Lu", "Lt"], _UPPER),
    **dict.fromkeys(["Ll", "Lm", "Lo"], _LETTER),
    **dict.fromkeys(["Mn", "Mc", "Me"], _MARK),
    "Nd": _DIGIT,
}
_KINDS = np.zeros(0x110000, np.uint8)  # Filled in as characters are met.


class Scanned(NamedTuple):
    """Some texts end to end, and their tokens."""

    text: str
    codes: np.ndarray  # int32, for each character.
    shifts: np.ndarray  # Where each text starts, and then the end.
    offsets: np.ndarray  # The same, in tokens.
    starts: np.ndarray
    ends: np.ndarray

    def words(self, tokens: np.ndarray | slice = slice(None)) -> list[str]:
        text, starts, ends = self.text, self.starts[tokens].tolist(), self.ends[tokens].tolist()
        return [text[start:end] for start, end in zip(starts, ends, strict=True)]

    def word_types(self) -> tuple[list[str], np.ndarray]:
        """The distinct tokens in the order in which they come, and each token's place in that."""
        ids, firsts = np.empty(len(self.starts), np.int32), np.empty(len(self.starts), np.int64)
        return self.words(firsts[: _intern(self.codes, self.starts, self.ends, ids, firsts)]), ids

    def by_text(self) -> Iterator[Tokens]:
        for shift, (first, stop) in zip(self.shifts, pairwise(self.offsets.tolist()), strict=False):
            yield Tokens(*((own[first:stop] - shift).tolist() for own in (self.starts, self.ends)))

    def has_space_after(self) -> np.ndarray:
        spaced = np.empty(len(self.starts), np.bool_)
        _mark_spaced(self.shifts, self.offsets, self.starts, self.ends, spaced)
        return spaced


def scan(texts: Sequence[str], mode: int) -> Scanned:
    text = "".join(texts)
    codes = np.frombuffer(bytearray(text, "utf-32-le"), np.int32)
    shifts = np.array([0, *accumulate(map(len, texts))])
    offsets, bounds = np.empty_like(shifts), np.empty((2, len(text)), np.int64)
    while not _scan(codes, _KINDS, shifts, mode, offsets, bounds):
        for code in set(codes[_KINDS[codes] == 0].tolist()):
            _KINDS[code] = _kind_of(chr(code))
    return Scanned(text, codes, shifts, offsets, bounds[0, : offsets[-1]], bounds[1, : offsets[-1]])


def _kind_of(character: str) -> int:
    if character.isspace():
        return _SPACE
    if _ATTACHED.match(character):
        return _MARK
    kind = _KINDS_BY_CATEGORY.get(unicodedata.category(character), _OTHER)
    stands_alone = UNSPACED_SCRIPT.match(character) or HANGUL.match(character)
    return _OTHER if stands_alone and kind in (_UPPER, _LETTER) else kind


@inlined
def _end_of_run(kinds: np.ndarray, at: int, end: int, wanted: int) -> int:
    while at < end and kinds[np.uint64(at)] & wanted:
        at += 1
    return at


@kernel
def _scan(
    codes: np.ndarray,
    table: np.ndarray,
    shifts: np.ndarray,
    mode: int,
    offsets: np.ndarray,
    bounds: np.ndarray,
) -> bool:
    """Fill `offsets` and `bounds`, unless the table lacks one of the characters."""
    kinds, count = np.empty(len(codes), np.uint8), 0
    for i in range(np.uint64(len(codes))):
        kinds[i] = table[np.uint32(codes[i])]
        if not kinds[i]:
            return False
    for number in range(len(shifts) - 1):
        offsets[number], at, end, letters_end = count, shifts[number], shifts[number + 1], 0
        while at < end:
            kind, stop = kinds[at], at + 1
            if kind == _SPACE:
                stop = _end_of_run(kinds, stop, end, _SPACE)
            elif mode == CHUNKS:
                stop = _end_of_run(kinds, stop, end, ~_SPACE)
            elif kind & (_MARK | _OTHER):
                stop = _end_of_run(kinds, stop, end, _MARK)
            else:
                if mode == FINE_WITH_WHOLE_IDS and at >= letters_end:
                    letters_end = _end_of_run(kinds, at, end, _UPPER | _LETTER | _MARK)
                if (
                    mode == FINE_WITH_WHOLE_IDS
                    and letters_end < end
                    and kinds[letters_end] == _DIGIT
                ):
                    stop = _end_of_run(kinds, at, end, _UPPER | _LETTER | _DIGIT | _MARK)
                else:
                    stop = _end_of_run(kinds, stop, end, kind | _MARK)
                    stop = _end_of_run(kinds, stop, end, (kind == _UPPER) * (_LETTER | _MARK))
            bounds[0, count], bounds[1, count], count = at, stop, count + 1
            at = stop + (stop < end and codes[stop] == 32)
    offsets[-1] = count
    return True


@kernel
def _intern(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, ids: np.ndarray, firsts: np.ndarray
) -> int:
    """Number the distinct tokens, by their letters and not by their hashes alone."""
    size, count = 16, 0
    while size < 2 * len(starts):
        size *= 2
    slots = np.zeros(size, np.int32)  # A word's number + 1.
    for token in range(len(starts)):
        start, length = starts[token], ends[token] - starts[token]
        place = hash_codes(codes, start, start + length) & (size - 1)
        while slots[place]:
            other, same = firsts[slots[place] - 1], 0
            if ends[other] - starts[other] == length:
                while same < length and codes[start + same] == codes[starts[other] + same]:
                    same += 1
            if same == length:
                break
            place = (place + 1) & (size - 1)
        if not slots[place]:
            firsts[count], count = token, count + 1
            slots[place] = count
        ids[token] = slots[place] - 1
    return count


@kernel
def _mark_spaced(
    shifts: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    spaced: np.ndarray,
) -> None:
    for number in range(len(shifts) - 1):
        following = shifts[number + 1]
        for token in range(offsets[number + 1] - 1, offsets[number] - 1, -1):
            spaced[token], following = ends[token] < following, starts[token]
