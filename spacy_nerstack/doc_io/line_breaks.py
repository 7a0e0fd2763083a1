"""Telling the line breaks that wrapping made from those that the writer did."""

import numpy as np

_BREAKS = "\n\r\u2028\u2029\x85\v\f"
WIDTHS = (60, 132)  # The narrowest and the widest wrapping that is recognised, in characters.
FULL = 0.85  # Some wrappers even out their lines, and so break a little early.


def count_breaks(whitespace: str) -> int:
    return len(f"x{whitespace}x".replace("\r\r\n", "\n").splitlines()) - 1


def find_wrapping(
    words: list[str], word_ids: np.ndarray, spaced: np.ndarray, docs: np.ndarray
) -> np.ndarray:
    """The tokens that are a single line break before a word that would not have fitted the line.

    The arrays cover all tokens, whitespace too. A paragraph's width is that of its longest line
    of several words; a lone word, such as a web address, can overrun any width.
    """
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    is_space = np.fromiter(map(str.isspace, words), np.bool_, len(words))
    n_breaks, indents = np.zeros((2, len(words)), np.int64)
    for number in is_space.nonzero()[0].tolist():
        n_breaks[number] = count_breaks(word := words[number])
        indents[number] = len(word) - 1 - max(map(word.rfind, _BREAKS))
    n_breaks, is_space = n_breaks[word_ids], is_space[word_ids]
    characters = np.append(0, (lengths[word_ids] + spaced).cumsum())

    # A line runs from a Doc's start or the token after a break, to the next break or Doc.
    breaks = n_breaks.nonzero()[0]
    starts = np.union1d(docs, breaks + 1)
    starts, lasts = starts[:-1], starts[1:] - 1
    is_broken = n_breaks[lasts] > 0
    ends = lasts + 1 - is_broken
    opens_doc = np.isin(starts, docs)
    widths = characters[ends] - characters[starts] + indents[word_ids[starts - 1]] * ~opens_doc
    ends_word = spaced | np.append(is_space[1:], True)
    ends_word[docs[1:] - 1] = True
    word_ends = ends_word.nonzero()[0]
    first_ends = word_ends[word_ends.searchsorted(starts)]
    first_words = characters[first_ends + 1] - spaced[first_ends] - characters[starts]

    opens_paragraph = opens_doc | (n_breaks[starts - 1] > 1)
    longest = np.maximum.reduceat(widths * (first_ends + 1 < ends), opens_paragraph.nonzero()[0])
    width = np.maximum(longest, WIDTHS[0])[opens_paragraph.cumsum() - 1][:-1]
    overruns = widths[:-1] + 1 + first_words[1:] > FULL * width
    return lasts[:-1][overruns & (width <= WIDTHS[1]) & ~opens_paragraph[1:]]
