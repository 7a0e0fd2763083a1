"""`spacy nerstack report`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import reading_options
from spacy_nerstack.corpus.options import ReadOptions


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
        list[str] | None,
        typer.Option(
            help="The training data of every model, or of one, for seen against unseen entities. "
            "May be repeated. Default: paths.train in each model's config.",
            metavar="[MODEL=]FILE",
        ),
    ] = None,
    map_labels: Annotated[
        list[str] | None,
        typer.Option(
            help="Rename the labels of every model, or of one, to GOLD's. FROM= alone drops a "
            "label. May be repeated.",
            metavar="[MODEL:]FROM=TO,...",
        ),
    ] = None,
    code: shared.Code = None,
    *,
    options: ReadOptions,
) -> None:
    """Write one HTML page of scores and errors, for one model or several side by side.

    The page needs no other file and no network. It quotes sentences from GOLD.
    """
    from spacy_nerstack.tasks.report.models import name_models
    from spacy_nerstack.tasks.report.run import write_report

    named = name_models(models, code, train or (), map_labels or ())
    write_report(named, gold, output, options, typer.echo)
