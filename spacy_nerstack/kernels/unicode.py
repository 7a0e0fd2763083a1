"""Words as code points, and what Unicode says of each."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel

UPPER, LOWER, DIGIT, UNCASED, MARK, SYMBOL = map(ord, "Xxda~☺")
# Kana get classes of their own: in Japanese the script does the work of capitals.
_KANA = {ord("あ"): range(0x3041, 0x30A0), ord("ア"): range(0x30A1, 0x3100)}
_CLASS_BY_CATEGORY = {
    **dict.fromkeys(["Lu", "Lt"], UPPER),
    **dict.fromkeys(["Lo", "Lm"], UNCASED),
    **dict.fromkeys(["Mn", "Mc", "Me", "Cf"], MARK),
    "Ll": LOWER,
    "Nd": DIGIT,
    "So": SYMBOL,
}


class Letters(NamedTuple):
    """Word i is at [offsets[i], offsets[i + 1]) in each of the other arrays."""

    offsets: np.ndarray
    codes: np.ndarray
    lower: np.ndarray
    classes: np.ndarray  # One of the constants above, or the character itself for punctuation.


def spell_out(words: Sequence[str]) -> Letters:
    offsets = np.fromiter(accumulate(map(len, words), initial=0), np.int64, len(words) + 1)
    codes = np.frombuffer(bytearray("".join(words), "utf-32-le", "surrogatepass"), np.int32)
    lower, classes = np.empty_like(codes), np.empty_like(codes)
    done = 0
    while (done := _look_up(_LETTERS, codes, done, lower, classes)) < len(codes):
        _learn(int(codes[done]))
    return Letters(offsets, codes, lower, classes)


def _learn(code: int) -> None:
    letter = chr(code)
    # Dotted I is the one letter whose lower case is longer; sigma's depends on its neighbours.
    lower = ord(letter.lower()[0].replace("ς", "σ"))
    scripts = (script for script, codes in _KANA.items() if code in codes)
    plain = _CLASS_BY_CATEGORY.get(unicodedata.category(letter), code or MARK)
    _LETTERS[code] = next(scripts, plain) << 32 | lower


@kernel
def _look_up(
    table: np.ndarray, codes: np.ndarray, start: int, lower: np.ndarray, classes: np.ndarray
) -> int:
    """Returns the place of the first character that the table lacks, or the end."""
    for i in range(np.uint64(start), np.uint64(len(codes))):
        entry = table[np.uint32(codes[i])]
        if not entry:
            return np.int64(i)  # type: ignore[return-value]
        classes[i], lower[i] = entry >> 32, entry & 0xFFFFFFFF
    return len(codes)


# Each character's class and lower case, in one number so that no thread sees half of it. It is
# filled in as characters are met, since asking for all of Unicode would slow every start.
_LETTERS = np.zeros(0x110000, np.int64)
