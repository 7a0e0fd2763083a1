"""The options of `spacy nerstack suggest`. Its work is in `tasks.suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.files.outputs import STDOUT, printable
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.suggest.tools import Tool


@user_errors()
def suggest(
    model: shared.Model,
    unlabelled: Annotated[
        list[Path],
        typer.Argument(help="Texts as for `tag`, or .spacy and .conll files, or folders."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file, or brat's folder. Default: stdout."),
    ] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many sentences.")] = 200,
    tool: Annotated[
        Tool | None,
        typer.Option(help="The tool to write for. Default: prodigy, or excel for an .xlsx file."),
    ] = None,
    agreed: Annotated[
        bool,
        typer.Option(
            "--agreed",
            help="The opposite end, for co-training: sentences with entities on which all members "
            "agree, or of which the joint tagger is sure.",
        ),
    ] = False,
    annotated: Annotated[
        list[Path] | None,
        typer.Option(
            help="Annotation files whose sentences are not suggested again. May be repeated. "
            "Default: paths.train and paths.dev in the model's config."
        ),
    ] = None,
    input_format: shared.Format = None,
    text_key: shared.TextKey = "text",
    paragraphs: shared.Paragraphs = None,
    whole_files: shared.WholeFiles = False,
    patterns: shared.Patterns = None,
    encoding: shared.Encoding = "utf-8",
    code: shared.Code = None,
) -> None:
    """Choose the sentences to annotate next, and write them with the model's entities.

    They are ranked by the members' disagreement or the joint tagger's uncertainty, without
    near-duplicates. Each --tool imports its output with its default settings.
    """
    from spacy_nerstack.tasks.suggest.run import suggest_to_file

    summary = suggest_to_file(
        SavedPipeline(model, code),
        RecordReader(input_format, text_key, paragraphs, encoding, whole_files),
        unlabelled,
        output or STDOUT,
        count=count,
        tool=tool,
        agreed=agreed,
        annotated=annotated or (),
        patterns=patterns or (),
    )
    message = f"Sentences suggested: {summary.n_sentences:,}."
    if summary.annotated:
        message += f" Left out: those in {', '.join(map(printable, summary.annotated))}."
    if summary.n_problems:
        message += f" Problems: {summary.n_problems:,}."
    typer.echo(message, err=True)
    if summary.n_problems:
        raise typer.Exit(1)
