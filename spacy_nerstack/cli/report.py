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
    arguments: Annotated[
        list[str],
        typer.Argument(
            help="Any spaCy pipelines, as folders or installed packages, and then an annotation "
            "file or a folder of them. The output of `train` needs no GOLD.",
            metavar="MODEL... [GOLD]",
        ),
    ],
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

    named = name_models(arguments[:-1] or arguments, code, train or (), map_labels or ())
    gold = Path(arguments[-1]) if arguments[1:] else named[0].own_dev_set()
    write_report(named, gold, output, options, typer.echo)
