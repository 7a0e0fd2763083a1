"""The options of `spacy nerstack redact`. Its work is in `tasks.redact`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.tag import end_with, run_job
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.redact.settings import Style


@user_errors()
def redact(
    model: shared.Model,
    inputs: shared.Inputs,
    output: shared.Output = None,
    output_dir: shared.OutputDir = None,
    recall: Annotated[
        float | None,
        typer.Option(
            help="The share of entities to hide wholly. Default: the highest that the model's "
            "held-out data supports, up to 0.99."
        ),
    ] = None,
    style: Annotated[
        Style, typer.Option(help="As NAME or NAME_1 in brackets, or blocks that keep every offset.")
    ] = Style.label,
    labels: Annotated[
        list[str] | None, typer.Option(help="Mask only these labels.", metavar="PER,LOC")
    ] = None,
    annotated: Annotated[
        list[Path] | None,
        typer.Option(
            help="Annotated texts that the model has not learnt, to set the recall on. May be "
            "repeated. Default: the model's own record."
        ),
    ] = None,
    keep_field: Annotated[
        list[str] | None,
        typer.Option(help="A column or key to copy UNMASKED; may be repeated. Default: none."),
    ] = None,
    n_process: shared.Processes = None,
    dask: shared.Dask = False,
    scheduler: shared.Scheduler = None,
    input_format: shared.Format = None,
    text_key: shared.TextKey = "text",
    patterns: shared.Patterns = None,
    encoding: shared.Encoding = "utf-8",
    code: shared.Code = None,
) -> None:
    """Mask the entities in files, at a recall that you choose, and write each in its own form.

    A record that cannot be read or tagged is reported and left out, and the exit code is 1.
    """
    from spacy_nerstack.tasks.redact.job import RedactJob
    from spacy_nerstack.tasks.redact.redactor import Redactor
    from spacy_nerstack.tasks.tag.workers import load_pipeline

    saved, kept = SavedPipeline(model, code).absolute(), tuple(dict.fromkeys(keep_field or ()))
    reader = RecordReader(input_format, text_key, None, encoding, False, kept, as_documents=True)
    with warnings.catch_warnings(action="ignore"):  # The promise is printed below.
        redactor = Redactor(
            load_pipeline(saved, saved.checksum()),
            recall=recall,
            style=style,
            labels=labels and ",".join(labels),
            annotated=annotated,
        )
    job = RedactJob(saved, reader, masking=redactor.masking)
    summary = run_job(job, inputs, output, output_dir, patterns, n_process, dask, scheduler)
    share = summary.n_masked / max(summary.n_characters, 1)
    typer.echo(f"{redactor.promise} Masked: {share:.1%} of the text.", err=True)
    end_with(summary, "redacted")
