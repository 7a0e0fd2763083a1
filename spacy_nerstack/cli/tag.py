"""The options of `spacy nerstack tag`. Its work is in `tasks.tag`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.files.outputs import STDOUT
from spacy_nerstack.tasks.layout import USUAL_FIELD
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.tag.job import Job, OutputFormat, TagJob

if TYPE_CHECKING:
    from spacy_nerstack.tasks.tag.run import TagSummary


@user_errors()
def tag(
    model: shared.Model,
    inputs: shared.Inputs,
    output: shared.Output = None,
    output_dir: shared.OutputDir = None,
    output_format: Annotated[
        OutputFormat | None,
        typer.Option("--format", help="Default: the ending of --output, or else jsonl."),
    ] = None,
    cutoff: Annotated[
        float | None,
        typer.Option(help="The least confidence of an entity. Default: the model's own."),
    ] = None,
    keep_field: Annotated[
        list[str] | None,
        typer.Option(
            help="A column or key to write with each entity; may be repeated. Default: id."
        ),
    ] = None,
    n_process: shared.Processes = None,
    dask: shared.Dask = False,
    scheduler: shared.Scheduler = None,
    input_format: shared.Format = None,
    text_key: shared.TextKey = "text",
    paragraphs: shared.Paragraphs = None,
    whole_files: shared.WholeFiles = False,
    patterns: shared.Patterns = None,
    encoding: shared.Encoding = "utf-8",
    code: shared.Code = None,
) -> None:
    """Tag files of any size, and write JSONL, CoNLL, a sheet or Parquet.

    A record is a line, a row, or a paragraph of hard-wrapped text, unless you pass --lines,
    --paragraphs or --whole-files. A bad record is reported with its line, the rest are tagged, and
    the exit code is 1.
    """
    kept = tuple(dict.fromkeys(keep_field or [USUAL_FIELD]))
    reader = RecordReader(input_format, text_key, paragraphs, encoding, whole_files, kept)
    job = TagJob(
        SavedPipeline(model, code), reader, output_format or OutputFormat.for_file(output), cutoff
    )
    end_with(
        run_job(job, inputs, output, output_dir, patterns, n_process, dask, scheduler), "tagged"
    )


def run_job(
    job: Job,
    inputs: list[Path],
    output: Path | None,
    output_dir: Path | None,
    patterns: list[str] | None,
    n_process: int | None,
    dask: bool,
    scheduler: str | None,
) -> TagSummary:
    from spacy_nerstack.tasks.tag.run import tag_to_file, tag_to_folder

    if output and output_dir:
        raise ValueError("Give --output or --output-dir, not both.")
    if output_dir:
        how: dict[str, Any] = {"n_process": n_process, "dask": dask, "scheduler": scheduler}
        return tag_to_folder(job, inputs, output_dir, patterns=patterns or (), **how)
    if dask or scheduler is not None:
        raise ValueError("Dask writes one file for each input. Name their folder: --output-dir.")
    return tag_to_file(
        job, inputs, output or STDOUT, patterns=patterns or (), n_process=n_process or 1
    )


def end_with(summary: TagSummary, done: str) -> None:
    typer.echo(
        f"Records {done}: {summary.n_records:,}. Problems: {summary.n_problems:,}.", err=True
    )
    if summary.n_problems:
        raise typer.Exit(1)
