"""A hash index from 64-bit keys to consecutive ids, held in plain arrays so that it pickles."""

import numpy as np

from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.kernels.simd import prefetch

ABSENT = 0  # The key that stands for no key. Its id is always -1.
_LOW_HALF = 0xFFFFFFFF
_BLOCK = 256


class KeyIndex:
    """Numbers keys in the order in which they are first added."""

    def __init__(self, keys: np.ndarray | None = None, *, capacity: int = 8) -> None:
        self.size: int
        self._start(keys, capacity if keys is None else len(keys))

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self.size]

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The id of each int64 key, or -1, in the shape of `keys`."""
        ids = np.empty(keys.shape, np.int32)
        find_ids(self.slots, keys.ravel(), ids.ravel())
        return ids

    def add(self, keys: np.ndarray) -> np.ndarray:
        """As `find`, but new keys get the next ids."""
        ids = np.empty(keys.shape, np.int32)
        rest, rest_ids = keys.ravel(), ids.ravel()
        while True:
            done, self.size = _add(self.slots, self._keys, self.size, rest, rest_ids)
            if done == len(rest):
                return ids
            rest, rest_ids = rest[done:], rest_ids[done:]
            self._start(self.keys, 2 * self.size)

    def _start(self, keys: np.ndarray | None, capacity: int) -> None:
        # Each slot holds the high half of a key's hash, then its id + 1. At most half are used.
        self.slots = np.zeros(2 << max(capacity, 8).bit_length(), np.int64)
        self._keys = np.empty(len(self.slots) // 2, np.int64)
        self.size = 0
        if keys is not None:
            self.add(keys)


@inlined
def mix(value: int) -> int:
    """Spread a value's bits over all 64, reversibly."""
    bits = np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(bits ^ (bits >> np.uint64(32)))  # type: ignore[return-value]


@inlined
def lookup(slots: np.ndarray, key: int) -> int:
    """The id of `key`, or -1. It trusts the slot and 32 more bits, which saves a cache miss."""
    hashed, mask = mix(key), len(slots) - 1
    place = hashed & mask
    slot = slots[np.uint64(place)]
    while slot != 0 and (slot ^ hashed) >> 32 != 0:
        place = (place + 1) & mask
        slot = slots[np.uint64(place)]
    return (slot & _LOW_HALF) - 1


@kernel
def find_ids(slots: np.ndarray, keys: np.ndarray, ids: np.ndarray) -> None:
    """`lookup` for many keys: one slot for each in a round, with no branch on what it holds."""
    hashes, unsettled = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.uint64)
    mask = len(slots) - 1
    for block in range(0, len(keys), _BLOCK):
        first, count, distance = np.uint64(block), min(_BLOCK, len(keys) - block), 0
        for i in range(np.uint64(count)):
            hashes[i], unsettled[i] = mix(keys[first + i]), i
        for i in range(np.uint64(count)):
            prefetch(slots, hashes[i] & mask)
        while count:
            left = np.uint64(0)
            for j in range(count):
                key = unsettled[j]
                slot = slots[np.uint64((hashes[key] + distance) & mask)]
                ids[first + key], unsettled[left] = (slot & _LOW_HALF) - 1, key
                left += np.uint64((slot != 0) & ((slot ^ hashes[key]) >> 32 != 0))
            count, distance = np.int64(left), distance + 1  # type: ignore[assignment]


@kernel
def _add(
    slots: np.ndarray, stored: np.ndarray, size: int, keys: np.ndarray, ids: np.ndarray
) -> tuple[int, int]:
    """Add keys until `stored` is full. Returns how many were handled, and the new size."""
    mask = len(slots) - 1
    for i in range(len(keys)):
        ids[i] = -1
        if keys[i] == ABSENT:
            continue
        hashed = mix(keys[i])
        place = hashed & mask
        while slots[place] != 0 and (
            (slots[place] ^ hashed) >> 32 != 0 or stored[(slots[place] & _LOW_HALF) - 1] != keys[i]
        ):
            place = (place + 1) & mask
        if slots[place] == 0:
            if size == len(stored):
                return i, size
            stored[size] = keys[i]
            size += 1
            slots[place] = (hashed & ~_LOW_HALF) | size
        ids[i] = (slots[place] & _LOW_HALF) - 1
    return len(keys), size
