"""The frozen encoder: from windows of text to a vector of features for each token."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from spacy_nerstack.encoder.transformer import Pretrained, Transformer
from spacy_nerstack.encoder.windows import Window, WindowCutter

_WINDOWS_AT_A_TIME = 64  # How many results may wait in memory.


class FrozenEncoder:
    def __init__(self, pretrained: Pretrained, threads: int | None = None) -> None:
        self.pretrained, self.threads = pretrained, threads
        self._transformer = Transformer(pretrained)
        sizes = (len(pretrained.arrays[name]) for name in ("pieces", "positions"))
        self.windows = WindowCutter(pretrained.tokenizer, *sizes).cut
        self.width = self._transformer.width

    def features(self, window: Window) -> np.ndarray:
        """float16 [tokens, width]: the mean over each token's pieces."""
        bounds, states = window.bounds, self._transformer(window.pieces)
        sums = np.add.reduceat(states[: bounds[-1]], bounds[:-1])
        return (sums / np.diff(bounds)[:, None].astype(np.float32)).astype(np.float16)

    def map(self, work: Callable[[Window], Any], windows: Sequence[Window]) -> Iterator[Any]:
        """Do the work for each window, on all threads."""
        threads = min(self.threads or _usable_cores(), len(windows))
        if threads <= 1:
            yield from map(work, windows)
            return
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, windows, buffersize=_WINDOWS_AT_A_TIME)

    def key(self, window: Window) -> bytes:
        """A hash of everything that the window's features depend on."""
        parts = self._fingerprint, window.pieces.tobytes(), b"|", window.bounds.tobytes()
        return hashlib.sha256(b"".join(parts)).digest()

    @cached_property
    def _fingerprint(self) -> bytes:
        digest = hashlib.sha256(repr(self.pretrained[:4]).encode())
        for _, array in sorted(self.pretrained.arrays.items()):
            digest.update(array.data)
        return digest.digest()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.pretrained, self.threads)


def _usable_cores() -> int:
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(limit)
    return os.process_cpu_count() or 1
