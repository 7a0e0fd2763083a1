"""The one definition of a word's shape and of the hash of a text, for every model's kernels.

Both are part of the saved format.
"""

import numpy as np

from spacy_nerstack.kernels.index import mix
from spacy_nerstack.kernels.jit import inlined
from spacy_nerstack.kernels.unicode import MARK, UPPER


@inlined
def hash_codes(codes: np.ndarray, start: int, end: int) -> int:
    """A 64-bit hash of the code points codes[start:end]."""
    total = 0
    for i in range(start, end):
        total = total * 0x100000001B3 + codes[np.uint64(i)] + 1
    return mix(total)


@inlined
def write_shape(
    classes: np.ndarray, start: int, end: int, upper: int, repeats: int, shape: np.ndarray
) -> int:
    """Write the shape of the word classes[start:end], such as "Xx" for "Lisbon". Returns its size.

    A class is written at most `repeats` times running, and capitals as the class `upper`.
    Combining marks are passed over, and what does not fit in `shape` is cut off.
    """
    size = run = 0
    for i in range(start, end):
        letter = upper if classes[i] == UPPER else classes[i]
        if letter == MARK and size:
            continue
        run = run + 1 if size and shape[size - 1] == letter else 1
        if run <= repeats and size < len(shape):
            shape[size] = letter
            size += 1
    return size
