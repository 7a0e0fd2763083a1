"""Sharing a group of options between commands."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def shared_flags(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that shows Typer the parameters of `build`, and passes its result as `name`.

    A flag whose name the command has for its raw text starts with --gold-.
    Put `@user_errors()` above the decorator, so that it covers bad values too.
    """

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        taken = {p.name for p in own}
        flags = {
            key: p.replace(name=f"gold_{key}") if key in taken else p
            for key, p in inspect.signature(build).parameters.items()
        }

        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            built = build(**{key: arguments.pop(p.name) for key, p in flags.items()})
            command(**arguments, **{name: built})

        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *flags.values())]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_flags

    return decorate
