"""The options of every command that reads annotation files."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from spacy_nerstack.corpus.options import EVERY_FILE, ReadOptions


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Reading")


def _column(what: str) -> Any:
    return _option(f"Column of {what}: a number from 1, or a name.", metavar="COLUMN")


Lang = Annotated[str, typer.Option(help="spaCy language code, for the tokenizer; xx suits any.")]


def _read_options(
    encoding: Annotated[str, _option("Encoding of the text files.")] = ReadOptions.encoding,
    token_column: Annotated[str | None, _column("the tokens")] = None,
    pos_column: Annotated[str | None, _column("the parts of speech (0 for none)")] = None,
    ner_column: Annotated[
        str | None, _column("the entity tags (0 for none; 3,4 for nested ones), or span group")
    ] = None,
    tag_names: Annotated[
        str | None, _option("Names of numeric entity tags, from 0.", metavar="O,B-PER,...")
    ] = None,
    labels: Annotated[
        list[str] | None,
        _option(
            "The only labels that a file or folder was annotated for; without FILE=, every "
            "file. May be repeated.",
            metavar="FILE=PER,LOC",
        ),
    ] = None,
    overlap: Annotated[
        str,
        _option(
            "Overlapping spans: learn them 'nested', keep the 'longest', or leave them 'unknown'. "
            "'auto' is 'nested' if 1% of the entities lie inside another, else 'unknown'."
        ),
    ] = ReadOptions.overlap,
    skip_ragged: Annotated[
        bool, _option("Leave out sentences with a row of the wrong width.", "--skip-ragged")
    ] = False,
    untyped: Annotated[bool, _option("Give every entity the one label ENT.", "--untyped")] = False,
    strict: Annotated[bool, _option("Stop at the first faulty annotation.", "--strict")] = False,
    accept_suggestions: Annotated[
        bool,
        _option("Read unchanged entities from `suggest` as checked ones.", "--accept-suggestions"),
    ] = False,
    keep_empty: Annotated[
        bool,
        _option("Learn from texts without entities that look unfinished.", "--keep-empty"),
    ] = False,
    sentences_per_doc: Annotated[
        int, _option("Sentences in each Doc, for formats that have sentences.")
    ] = ReadOptions.sentences_per_doc,
) -> ReadOptions:
    covered: dict[str, list[str]] = {}
    for declaration in labels or ():
        file, _, names = declaration.rpartition("=")
        covered.setdefault(file or EVERY_FILE, []).extend(_comma_list(names))
    return ReadOptions(
        encoding=encoding,
        token_column=token_column,
        pos_column=pos_column,
        ner_column=ner_column,
        tag_names=_comma_list(tag_names) if tag_names else (),
        labels=covered,
        overlap=overlap,
        skip_ragged=skip_ragged,
        untyped=untyped,
        strict=strict,
        accept_suggestions=accept_suggestions,
        keep_empty=keep_empty,
        sentences_per_doc=sentences_per_doc,
    )


def _comma_list(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's keyword-only `options: ReadOptions` to Typer as the flags above.

    Put `@user_errors()` above this decorator, so that it covers bad values too.
    """
    flags = inspect.signature(_read_options).parameters

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        options = _read_options(**{name: arguments.pop(name) for name in flags})
        command(**arguments, options=options)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *flags.values())]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags
