"""`spacy nerstack report`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import reading_options
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.tasks.loading import SavedPipeline


@user_errors()
@reading_options
def report(
    models: Annotated[
        list[str], typer.Argument(help="Any spaCy pipelines: folders or installed packages.")
    ],
    gold: Annotated[Path, typer.Argument(help="An annotation file, or a folder of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    train: Annotated[
        list[Path] | None,
        typer.Option(
            help="The training data, for seen against unseen entities. May be repeated. "
            "Default: paths.train in each model's config."
        ),
    ] = None,
    code: shared.Code = None,
    *,
    options: ReadOptions,
) -> None:
    """Write one HTML page of scores and errors, for one model or several side by side.

    The page needs no other file and no network. It quotes sentences from GOLD.
    """
    from spacy_nerstack.tasks.report.run import write_report

    pipelines = [SavedPipeline(model, code) for model in models]
    write_report(pipelines, gold, output, train or (), options, typer.echo)
