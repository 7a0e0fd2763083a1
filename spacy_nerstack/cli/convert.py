"""`spacy nerstack convert`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import Lang, reading_options
from spacy_nerstack.corpus.options import ReadOptions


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
    from spacy_nerstack.pipeline.reader import convert_files
    from spacy_nerstack.tasks.summary import describe

    docs = convert_files(inputs, output, lang, options)
    typer.echo(f"Wrote {output}: {describe(docs)}")
