"""The decorators that compile kernels, with a disk cache that cannot go stale."""

import functools
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

PACKAGE = Path(__file__).parent.parent
KERNEL_PACKAGES = (
    "doc_io",
    "features",
    "hmm",
    "joint",
    "kernels",
    "lattice",
    "sequences",
    "stacking",
    "text",
)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function`: serial (parallel kernels die in forked workers) and without the GIL."""
    # Numba misses edits to a callee in another file, but it names cache files after this.
    function.__qualname__ += _digest()
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(function, **options)
    with suppress(RuntimeError):  # No folder is writable.
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """Loads machine code without importing Numba's compiler, which takes a fifth of a start."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call."""
    no_wrappers: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, forceinline=True, error_model="numpy", **no_wrappers)


@functools.cache
def _digest() -> str:
    """A checksum of every file that a kernel could take code or a constant from."""
    paths = sorted(path for name in KERNEL_PACKAGES for path in (PACKAGE / name).rglob("*.py"))
    return f"_{zlib.crc32(b''.join(map(Path.read_bytes, paths))):08x}"


class _CompileNotice(event.Listener):
    """Explains the pause on first use. Loading from the cache fires no event."""

    told = False

    def on_start(self, event: Any) -> None:
        if not self.told and event.data["dispatcher"].__module__.startswith(PACKAGE.name):
            self.told = True
            print("spacy-nerstack: compiling code for this task, once...", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
