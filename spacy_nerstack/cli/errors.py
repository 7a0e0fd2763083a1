"""How a command ends when its input is at fault: one message, no traceback, exit code 1."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def user_errors() -> Iterator[None]:
    """Use as `with user_errors():`, or above a command as `@user_errors()`."""
    try:
        yield
    except BrokenPipeError:
        raise  # `| head` is no error, and Typer ends quietly on it
    except (ValueError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else error  # type: ignore[union-attr]
        typer.echo(f"Error: {message}", err=True)
        raise typer.Exit(1) from None
