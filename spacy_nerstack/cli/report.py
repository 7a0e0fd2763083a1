"""`spacy nerstack report`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import reading_options
from spacy_nerstack.corpus.files import list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.outputs import atomic_output, starts_like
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
    from spacy_nerstack.evaluation.metrics import phrase_scores
    from spacy_nerstack.pipeline.reader import print_warning, read_gold
    from spacy_nerstack.tasks.outcomes import GoldCorpus
    from spacy_nerstack.tasks.report.page import render_report
    from spacy_nerstack.tasks.report.systems import measure_system, short_names
    from spacy_nerstack.tasks.training_data import read_training_data

    pipelines = [SavedPipeline(model, code).absolute() for model in models]
    inputs, corpus, systems = list_files([gold, *(train or ())]), None, []
    for name, pipeline in zip(short_names(models), pipelines, strict=True):
        nlp = pipeline.load()
        corpus = corpus or GoldCorpus(read_gold(gold, nlp, options))
        if not corpus.entities:
            raise ValueError(f"{gold} has no entities to score against.")
        paths, training = read_training_data(nlp, train or (), options)
        inputs += paths
        training_name = ", ".join(Path(*path.parts[-2:]).as_posix() for path in paths) or None
        systems.append(measure_system(name, nlp, corpus, training_name, training))
        outcome = systems[-1].outcome
        typer.echo(f"{name}: F1 {100 * phrase_scores(outcome).f1:.2f}")
        if extra := {e.label for e in outcome.predicted} - {e.label for e in outcome.gold}:
            print_warning(f"{gold} has no {', '.join(sorted(extra))}, so those count as errors.")
    assert corpus is not None
    page = render_report(gold.resolve().name, corpus.tokens(), systems)
    with atomic_output(
        output, inputs, starts_like(rb"\s*<!DOCTYPE html>.*<title>Entity report")
    ) as draft:
        draft.write_text(page, encoding="utf-8")
    typer.echo(f"Wrote {output}")
