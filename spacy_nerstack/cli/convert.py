"""`spacy nerstack convert`."""

from pathlib import Path
from typing import Annotated

import typer

from ..corpus.options import ReadOptions
from .errors import user_errors
from .reading import Lang, reading_options


@user_errors()
@reading_options
def convert(
    inputs: Annotated[list[Path], typer.Argument(help="Annotation files, or folders of them.")],
    output: Annotated[Path, typer.Argument(help="The .spacy file to write.")],
    lang: Lang = "xx",
    *,
    options: ReadOptions,
) -> None:
    """Convert annotation files to one .spacy file.

    Reads column files, CSV, word|TAG lines, CoNLL-U (Plus), exports from doccano, Prodigy and
    Label Studio, JSONL token lists, spaCy's training tuples and .spacy files. A faulty annotation
    is reported with its line, and its tokens become unknown.
    """
    from ..pipeline.reader import convert_files
    from ..pipeline.summary import describe

    docs = convert_files(inputs, output, lang, options)
    typer.echo(f"Wrote {output}: {describe(docs)}")
