"""Words as code points, and what Unicode says of each."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

UPPER, LOWER, DIGIT, UNCASED, MARK, SYMBOL = map(ord, "Xxda~☺")
# Kana get classes of their own: in Japanese the script does the work of capitals.
_KANA = {ord("あ"): slice(0x3041, 0x30A0), ord("ア"): slice(0x30A1, 0x3100)}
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
    offsets = np.zeros(len(words) + 1, np.int64)
    np.fromiter(map(len, words), np.int64, len(words)).cumsum(out=offsets[1:])
    text = "".join(words)
    codes = _code_points(text)
    # Dotted I is the one letter whose lower case is longer; sigma's depends on its neighbours.
    lower = _code_points(text.replace("İ", "i").lower().replace("ς", "σ"))
    classes = _CLASSES.take(codes)
    if not classes.all():
        for code in np.unique(codes[classes == 0]).tolist():
            _CLASSES[code] = _CLASS_BY_CATEGORY.get(unicodedata.category(chr(code)), code or MARK)
        classes = _CLASSES.take(codes)
    return Letters(offsets, codes, lower, classes)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), np.int32)


# Filled as characters are met, since asking for all of Unicode would slow every start.
_CLASSES = np.zeros(0x110000, np.int32)
for _script, _range in _KANA.items():
    _CLASSES[_range] = _script
