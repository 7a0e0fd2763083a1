"""From chunks to tokens, given how a tokenizer cuts each distinct chunk.

A chunk's layout is int32s: the number of its tokens, the classes of its first and its last token,
and, if there are several tokens, each one's start and end in the chunk.
"""

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.text.scanning import Scanned

HEAD = 3  # The numbers before the tokens' offsets.


def cut_chunks(
    chunks: Scanned, ids: np.ndarray, layouts: list[bytes], may_join: np.ndarray
) -> tuple[Scanned, np.ndarray]:
    """The tokens, and the chunks that must be cut together with the one before them.

    `may_join` is bool [class of a last token, class of the next chunk's first token].
    """
    flat = np.frombuffer(bytearray().join(layouts), np.int32)
    bounds, offsets = np.empty((2, len(chunks.codes)), np.int64), chunks.offsets.copy()
    joins = np.zeros(len(ids), np.bool_)
    _cut(chunks.starts, chunks.ends, ids, flat, len(layouts), may_join, offsets, bounds, joins)
    return Scanned(*chunks[:3], offsets, *bounds[:, : offsets[-1]]), joins


def joined(chunks: Scanned, joins: np.ndarray) -> Scanned:
    """With each chunk that is marked added to the one before."""
    firsts, lasts = ~joins, ~np.append(joins[1:], False)
    offsets = np.append(0, firsts.cumsum())[chunks.offsets]
    return Scanned(*chunks[:3], offsets, chunks.starts[firsts], chunks.ends[lasts])


@kernel
def _cut(
    starts: np.ndarray,
    ends: np.ndarray,
    ids: np.ndarray,
    layouts: np.ndarray,
    n_layouts: int,
    may_join: np.ndarray,
    offsets: np.ndarray,
    bounds: np.ndarray,
    joins: np.ndarray,
) -> None:
    """Fill `bounds` and `joins`, and change `offsets` from chunks to tokens."""
    places, at, count = np.empty(n_layouts, np.int64), 0, 0
    for i in range(n_layouts):
        places[i], at = at, at + HEAD + 2 * layouts[at] * (layouts[at] > 1)
    for number in range(len(offsets) - 1):
        first, offsets[number], before = offsets[number], count, 0
        for chunk in range(first, offsets[number + 1]):
            at = places[ids[chunk]]
            joins[chunk], before = may_join[before, layouts[at + 1]], layouts[at + 2]
            bounds[0, count], bounds[1, count] = starts[chunk], ends[chunk]
            for i in range(layouts[at] * (layouts[at] > 1)):
                for side in range(2):
                    bounds[side, count + i] = starts[chunk] + layouts[at + HEAD + 2 * i + side]
            count += layouts[at]
    offsets[-1] = count
