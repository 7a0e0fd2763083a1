"""How a command ends early: on bad input with one message and exit code 1, or on a signal."""

import atexit
import gc
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import typer

from spacy_nerstack.files.outputs import printable


@contextmanager
def user_errors() -> Iterator[None]:
    """Turn bad input into one message and exit code 1.

    Use as `with user_errors():`, or above a command as `@user_errors()`.
    """
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)  # The last collection would take a tenth of a short command's time.
    try:
        with _signals_as_exits():
            yield
    except BrokenPipeError:
        raise  # `| head` is no error, and Typer ends quietly on it
    except (ValueError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else error  # type: ignore[union-attr]
        typer.echo("Error: " + printable(message, keep="\n\t"), err=True)
        raise typer.Exit(1) from None
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)  # Printing needs some memory too.
        cause = " ".join(["Memory ran out.", *getattr(error, "__notes__", ())])
        typer.echo(
            f"Error: {printable(cause)} Give it less input at a time, or more memory.", err=True
        )
        raise typer.Exit(1) from None


@contextmanager
def _signals_as_exits() -> Iterator[None]:
    """Have SIGTERM and SIGHUP unwind the stack as Ctrl-C does, which removes drafts and workers."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
                if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` keeps its effect.
                    stack.callback(signal.signal, number, signal.signal(number, _exit))
        yield


def _exit(number: int, frame: object) -> NoReturn:
    raise SystemExit(128 + number)
