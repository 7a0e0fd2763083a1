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

    Reads column files, CSV, Excel, Parquet, CoNLL-U, brat, WebAnno TSV, PubTator, the exports of
    annotation tools, JSON records with spans, words or tags under any key, .spacy files, and
    .zip, .gz and .zst archives. A faulty annotation is reported with its line, and its tokens
    become unknown.
    """
    from spacy_nerstack.files.outputs import printable
    from spacy_nerstack.tasks.prepare import convert_files
    from spacy_nerstack.tasks.preview import first_sentence
    from spacy_nerstack.tasks.summary import describe

    texts = convert_files(inputs, output, lang, options)
    typer.echo(first_sentence(texts))
    typer.echo(printable(f"Wrote {output}: {describe(texts)}"))
