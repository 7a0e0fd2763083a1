"""`spacy nerstack fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.corpus.datasets.catalogue import CORPORA


@user_errors()
def fetch(
    corpus: Annotated[str, typer.Argument(help=f"One of {', '.join(CORPORA)}.")],
    output: Annotated[Path, typer.Argument(help="Folder to hold train/, dev/ and test/.")],
    mirror: Annotated[
        str, typer.Option(help="Take the files from this folder, not the network.", metavar="DIR")
    ] = "",
    configs: Annotated[
        Path | None,
        typer.Option(
            help="Copy this folder's configs to OUTPUT/configs, with the corpus's language set.",
            exists=True,
            file_okay=False,
        ),
    ] = None,
) -> None:
    """Download a public corpus, verify it and split it, ready for `convert`."""
    from spacy_nerstack.corpus.datasets.fetch import fetch_corpus

    found = fetch_corpus(corpus, output, mirror, sorted(configs.glob("*.cfg")) if configs else ())
    typer.echo(f"Wrote {corpus} to {output}. Language: {found.lang}. Licence: {found.licence}.")
