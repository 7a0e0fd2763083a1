"""floret vectors in a kernel: spaCy hashes each n-gram from Python, which costs 10 us a word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.simd import LANES, add_to, prefetch, sum_of_rows

_C1, _C2 = np.uint64(0x87C37B91114253D5), np.uint64(0x4CF5AD432745937F)
_ROOM = 64


class Floret(NamedTuple):
    minn: int
    maxn: int
    hash_count: int
    hash_seed: int
    bow: str
    eow: str


def sum_vectors(words: Sequence[str], table: np.ndarray, floret: Floret) -> np.ndarray:
    """The sum of the rows of each word and its n-grams."""
    wrapped = [f"{floret.bow}{word}{floret.eow}" for word in words]
    text = np.frombuffer(bytearray("".join(wrapped), "utf-8"), np.uint8)
    letters = np.append(np.flatnonzero(text & 0xC0 != 0x80), len(text))
    sums = np.zeros((len(words), table.shape[1]), np.float32)
    _sum_rows(text, letters, np.cumsum([0, *map(len, wrapped)]), floret[:4], table, sums)
    return sums


@inlined
def _rotated(bits: np.uint64, by: int) -> np.uint64:
    return bits << np.uint64(by) | bits >> np.uint64(64 - by)


@inlined
def _finished(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(33)) * np.uint64(0xFF51AFD7ED558CCD)
    bits = (bits ^ bits >> np.uint64(33)) * np.uint64(0xC4CEB9FE1A85EC53)
    return bits ^ bits >> np.uint64(33)


@inlined
def _murmur(text: np.ndarray, start: int, end: int, seed: int) -> tuple[np.uint64, np.uint64]:
    """MurmurHash3, x64, 128 bits."""
    low = high = np.uint64(seed)
    for block in range(start, end, 16):
        first = second = np.uint64(0)
        for i in range(min(8, end - block)):
            first |= np.uint64(text[block + i]) << np.uint64(8 * i)
        for i in range(min(8, end - block - 8)):
            second |= np.uint64(text[block + 8 + i]) << np.uint64(8 * i)
        low ^= _rotated(first * _C1, 31) * _C2
        if block + 16 <= end:
            low = (_rotated(low, 27) + high) * np.uint64(5) + np.uint64(0x52DCE729)
        high ^= _rotated(second * _C2, 33) * _C1
        if block + 16 <= end:
            high = (_rotated(high, 31) + low) * np.uint64(5) + np.uint64(0x38495AB5)
    low, high = low ^ np.uint64(end - start), high ^ np.uint64(end - start)
    low, high = _finished(low + high), _finished(low + high + high)
    return low + high, low + high + high


@kernel
def _sum_rows(
    text: np.ndarray,
    letters: np.ndarray,
    words: np.ndarray,
    settings: tuple[int, int, int, int],
    table: np.ndarray,
    sums: np.ndarray,
) -> None:
    (shortest, longest, n_hashes, seed), (n_rows, width) = settings, table.shape
    rows = np.empty(_ROOM, np.int32)  # Fetched as they are found, and added later.
    for word in range(len(sums)):
        first, last, count = words[word], words[word + 1], 0
        for size in range(shortest - 1, longest + 1):
            length = last - first if size < shortest else size  # The whole word comes first.
            for start in range(first, last - length + 1):
                halves = _murmur(text, letters[start], letters[start + length], seed)
                if count + 4 > _ROOM:
                    _add(table, rows, count, sums, word)
                    count = 0
                for i in range(min(n_hashes, 4)):
                    row = np.uint32(halves[i >> 1] >> np.uint64(32 * (i & 1))) % np.uint32(n_rows)
                    rows[count], count = row, count + 1
                    for lane in range(0, width, LANES):
                        prefetch(table, row * width + lane)
        _add(table, rows, count, sums, word)


@inlined
def _add(table: np.ndarray, rows: np.ndarray, count: int, sums: np.ndarray, word: int) -> None:
    width = table.shape[1]
    for lane in range(0, width - LANES + 1, LANES):
        add_to(sums, word * width + lane, sum_of_rows(table, rows, 0, count, lane))
    for column in range(width - width % LANES, width):
        for i in range(count):
            sums[word, column] += table[rows[i], column]
