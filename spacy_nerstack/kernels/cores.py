"""Running work on every core. Kernels release the GIL, so threads are enough."""

import atexit
import os
from collections.abc import Callable
from functools import cache
from multiprocessing.pool import ThreadPool


def usable_cores() -> int:
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(limit), 1)
    return os.process_cpu_count() or 1


def in_background[T](work: Callable[[], T]) -> Callable[[], T]:
    """Start the work when a core is free. Returns a function that waits for its result."""
    return _pool(os.getpid()).apply_async(work).get


@cache
def _pool(process: int) -> ThreadPool:
    """A forked process has no threads. Unlike an executor's, these do not hold up an exit."""
    pool = ThreadPool(usable_cores())
    atexit.register(pool.terminate)
    return pool
