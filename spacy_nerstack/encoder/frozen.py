"""The frozen encoder: from windows of text to a vector of features for each token."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from tqdm import tqdm

from spacy_nerstack.encoder.cache import FeatureCache
from spacy_nerstack.encoder.transformer import Pretrained, Transformer
from spacy_nerstack.encoder.windows import Window, WindowCutter
from spacy_nerstack.kernels.cores import usable_cores

_WINDOWS_AT_A_TIME = 64  # How many results may wait in memory.


class FrozenEncoder:
    def __init__(
        self, pretrained: Pretrained, threads: int | None = None, cache_path: str | None = None
    ) -> None:
        self.pretrained, self.threads, self._cache_path = pretrained, threads, cache_path
        self._transformer = Transformer(pretrained)
        sizes = (len(pretrained.arrays[name]) for name in ("pieces", "positions"))
        self.windows = WindowCutter(pretrained.tokenizer, *sizes).cut
        self.width = self._transformer.width
        self.cache: FeatureCache | None = None
        self._cachers: list[None] = []  # One for each context that is open, on any thread.

    @contextmanager
    def caching(self) -> Iterator[None]:
        """Keep the features that are computed inside this context, for as long as this encoder."""
        self.cache = self.cache or FeatureCache(self.width, self._cache_path)
        self._cachers.append(None)
        try:
            yield
        finally:
            self._cachers.pop()

    def features(self, window: Window) -> np.ndarray:
        """float16 [tokens, width]: the mean over each token's pieces, from the cache if there."""
        if self.cache is None:
            return self._encode(window)
        if (features := self.cache.get(key := self.key(window))) is None:
            features = self._encode(window)
            if self._cachers:
                self.cache.put(key, features)
        return features

    def for_each(
        self, work: Callable[[Window], Any], windows: Sequence[Window], progress: str = ""
    ) -> None:
        """Do the work for each window, on all threads. `progress` names a bar to show."""
        threads = min(self.threads or usable_cores(), len(windows))
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            done = (
                pool.map(work, windows, buffersize=_WINDOWS_AT_A_TIME)
                if threads > 1
                else map(work, windows)
            )
            for _ in tqdm(done, progress, len(windows), False, disable=None) if progress else done:
                pass

    def _encode(self, window: Window) -> np.ndarray:
        bounds, states = window.bounds, self._transformer(window.pieces)
        sums = np.add.reduceat(states[: bounds[-1]], bounds[:-1])
        return (sums / np.diff(bounds)[:, None].astype(np.float32)).astype(np.float16)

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
        return type(self), (self.pretrained, self.threads, self._cache_path)
