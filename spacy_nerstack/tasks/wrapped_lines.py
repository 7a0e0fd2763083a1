"""Telling hard-wrapped text from text with a record on each line."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spacy_nerstack.doc_io.line_breaks import FULL, WIDTHS

_MIN_WRAPPED_LINES, _WRAPPED_SHARE = 5, 0.8
_LOWER_CASE_SHARE = 0.4

NumberedLines = Sequence[tuple[int, str]]  # Without the blank ones.


def is_wrapped(lines: NumberedLines) -> bool:
    """Whether most lines end only because the next word would not have fitted."""
    pairs = _neighbours(lines)
    if len(pairs) < _MIN_WRAPPED_LINES:
        return False
    width = np.quantile([len(line) for line, _ in pairs], 0.95)
    # Lines that are sentences of much the same length would pass, but for their full stops.
    is_full = [
        len(line) + 1 + len(after.split(maxsplit=1)[0]) > FULL * width and line[-1] not in ".!?"
        for line, after in pairs
    ]
    return bool(WIDTHS[0] <= width <= WIDTHS[1] and np.mean(is_full) >= _WRAPPED_SHARE)


def is_wrapped_prose(lines: NumberedLines) -> bool:
    """Whether the lines are wrapped and start in mid-sentence, unlike those of logs and lists."""
    starts = [after.lstrip()[0] for _, after in _neighbours(lines)]
    return sum(map(str.islower, starts)) > _LOWER_CASE_SHARE * len(starts) and is_wrapped(lines)


def _neighbours(lines: NumberedLines) -> list[tuple[str, str]]:
    return [(line, after) for (a, line), (b, after) in pairwise(lines) if b == a + 1]
