"""The options of every command that reads annotation files."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from spacy_nerstack.cli.flags import shared_flags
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
    text_key: Annotated[
        str | None, _option("The key or column with the annotated text.", metavar="NAME")
    ] = None,
    spans_key: Annotated[
        str | None, _option("The key or column with the entities, or several.", metavar="NAME")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        _option("A key, column, sheet or file not to read. May be repeated.", metavar="NAME"),
    ] = None,
    keep_labels: Annotated[
        list[str] | None, _option("Read only the entities of these labels.", metavar="PER,LOC")
    ] = None,
    rename_labels: Annotated[
        list[str] | None,
        _option("Read labels under other names. OLD= drops one.", metavar="OLD=NEW,..."),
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
            "'auto' is 'nested' if 1% of the entities nest, or most of a label's, else 'unknown'."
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
        _option("Texts without entities truly have none.", "--keep-empty"),
    ] = False,
    skip_empty: Annotated[
        bool,
        _option("Texts without entities that end a file are not yet annotated.", "--skip-empty"),
    ] = False,
    keep_empty_in: Annotated[
        list[str] | None, _option("--keep-empty for one file or folder.", metavar="PATH")
    ] = None,
    skip_empty_in: Annotated[
        list[str] | None, _option("--skip-empty for one file or folder.", metavar="PATH")
    ] = None,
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
        text_key=text_key,
        spans_key=spans_key,
        ignore=ignore or (),
        keep_labels=_comma_list(",".join(keep_labels)) if keep_labels else (),
        rename_labels=parse_renaming(
            _comma_list(",".join(rename_labels)) if rename_labels else (), "--rename-labels"
        ),
        labels=covered,
        overlap=overlap,
        skip_ragged=skip_ragged,
        untyped=untyped,
        strict=strict,
        accept_suggestions=accept_suggestions,
        keep_empty=[*(keep_empty_in or ()), *([EVERY_FILE] if keep_empty else ())],
        skip_empty=[*(skip_empty_in or ()), *([EVERY_FILE] if skip_empty else ())],
        sentences_per_doc=sentences_per_doc,
    )


def parse_renaming(pairs: Iterable[str], option: str) -> dict[str, str]:
    """From the command line's OLD=NEW."""
    renamed = {}
    for pair in pairs:
        old, equals, new = pair.partition("=")
        if not old or not equals:
            raise ValueError(f"{option} is {pair!r}. Write PERSON=PER, or DATE= to drop a label.")
        renamed[old] = new
    return renamed


def _comma_list(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


reading_options = shared_flags("options", _read_options)
