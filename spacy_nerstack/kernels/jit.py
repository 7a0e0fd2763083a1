"""The decorators that compile kernels, with a disk cache that cannot go stale."""

import functools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

PACKAGE = Path(__file__).parent.parent


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function`: serial (parallel kernels die in forked workers) and without the GIL.

    It may use its own package's kernel files, and anything in `kernels` and `lattice`.
    """
    # Numba misses edits to a callee in another file, but it names cache files after this.
    function.__qualname__ += _digest(Path(function.__code__.co_filename).parent)
    compile_with = functools.partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return compile_with(cache=True)
    except RuntimeError:  # No folder is writable.
        return compile_with()


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call."""
    no_wrappers: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, forceinline=True, error_model="numpy", **no_wrappers)


@functools.cache
def _digest(folder: Path) -> str:
    shared = [*PACKAGE.glob("kernels/*.py"), *PACKAGE.glob("lattice/*.py")]
    own = [path for path in folder.glob("*.py") if b"kernels.jit" in path.read_bytes()]
    return f"_{zlib.crc32(b''.join(path.read_bytes() for path in sorted(shared + own))):08x}"


class _CompileNotice(event.Listener):
    """Explains the pause on first use. Loading from the cache fires no event."""

    told = False

    def on_start(self, event: Any) -> None:
        if not self.told and event.data["dispatcher"].__module__.startswith(PACKAGE.name):
            self.told = True
            print("spacy-nerstack: compiling for this machine, once...", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
