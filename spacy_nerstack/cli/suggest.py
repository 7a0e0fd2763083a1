"""The options of `spacy nerstack suggest`. Its work is in `tasks.suggest`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.files.outputs import STDOUT, printable
from spacy_nerstack.tasks.annotation_tools import Tool
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import RecordReader


@user_errors()
def suggest(
    arguments: Annotated[
        list[str],
        typer.Argument(
            help="The output of `train` or any pipeline of ours, and then texts as for `tag`, "
            ".spacy and .conll files, or folders.",
            metavar="MODEL UNLABELLED...",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file, or brat's folder. Default: stdout."),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option("--count", "-n", min=1, help="Default: 200 sentences, or 20 whole texts."),
    ] = None,
    whole_files: Annotated[
        bool, typer.Option("--whole-files", help="Offer whole text files, records or rows.")
    ] = False,
    sentences: Annotated[
        bool, typer.Option("--sentences", help="With --whole-files, offer sentences all the same.")
    ] = False,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="Name no MODEL, and get a varied first batch.")
    ] = False,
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
    patterns: shared.Patterns = None,
    encoding: shared.Encoding = "utf-8",
    code: shared.Code = None,
) -> None:
    """Choose what to annotate next, and write it with the model's entities.

    Texts are ranked by the members' disagreement or the joint tagger's uncertainty, without
    near-duplicates. Each --tool imports its output with its default settings.
    """
    from spacy_nerstack.tasks.suggest.run import suggest_to_file

    if not (no_model or arguments[1:]):
        raise ValueError("Name a model and then the texts, or pass --no-model.")
    if no_model and agreed:
        raise ValueError("--agreed needs a model.")
    reader = RecordReader(input_format, text_key, paragraphs, encoding, whole_files)
    if whole := whole_files and not sentences:
        reader = replace(reader, whole_files=False, as_documents=True)
    summary = suggest_to_file(
        None if no_model else SavedPipeline(arguments[0], code),
        reader,
        list(map(Path, arguments[not no_model :])),
        output or STDOUT,
        count=count or (20 if whole else 200),
        tool=tool,
        agreed=agreed,
        annotated=annotated or (),
        patterns=patterns or (),
    )
    message = f"{'Texts' if whole else 'Sentences'} suggested: {summary.n_passages:,}."
    if summary.annotated:
        message += f" Left out: those in {', '.join(map(printable, summary.annotated))}."
    if summary.n_problems:
        message += f" Problems: {summary.n_problems:,}."
    typer.echo(message, err=True)
    if summary.n_problems:
        raise typer.Exit(1)
