"""A process at low priority that takes one call at a time, and keeps its kernels between calls."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from spacy_nerstack.tasks.tag.workers import end_with_parent


class Worker:
    def __init__(self) -> None:
        self._process: Any = None
        self._pipe: Any = None

    def call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Raises ChildProcessError if the process dies. The next call starts another."""
        if not (self._process and self._process.is_alive()):
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_answer_calls, args=(theirs,), daemon=True)
            with theirs:
                self._process.start()
        try:
            self._pipe.send((function, arguments))
            return self._pipe.recv()
        except EOFError, OSError:
            raise ChildProcessError from None


def _answer_calls(pipe: Any) -> None:
    end_with_parent()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Unwinding removes the drafts.
    if hasattr(os, "nice"):
        os.nice(10)
    with suppress(Exception):  # A traceback may quote a text. The caller sees the process end.
        while True:
            function, arguments = pipe.recv()
            pipe.send(function(*arguments))
