"""Spans that lie inside each other, as rows of (start, end, label). None crosses another."""

import numpy as np

from spacy_nerstack.kernels.jit import kernel


def parents(spans: np.ndarray) -> np.ndarray:
    """For each span, the row of the smallest span around it, or -1.

    Of spans on the same tokens, the earlier row is the outer one.
    """
    return _ancestry(spans)[0]


def depths(spans: np.ndarray) -> np.ndarray:
    """For each span, how many lie around it."""
    return _ancestry(spans)[1]


def _ancestry(spans: np.ndarray) -> np.ndarray:
    found = np.empty((2, len(spans)), np.int64)
    _climb(spans[:, 1].copy(), np.lexsort((-spans[:, 1], spans[:, 0])), found)
    return found


@kernel
def _climb(ends: np.ndarray, outer_first: np.ndarray, found: np.ndarray) -> None:
    around = -1
    for span in outer_first:
        while around >= 0 and ends[around] < ends[span]:
            around = found[0, around]
        found[0, span], found[1, span] = around, found[1, around] + 1 if around >= 0 else 0
        around = span
