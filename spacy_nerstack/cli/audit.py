"""The options of `spacy nerstack audit`. Its work is in `tasks.audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import reading_options
from spacy_nerstack.cli.train import Files, model_options
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.tasks.annotation_tools import Tool


@user_errors()
@reading_options
@model_options
def audit(
    files: Files,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A list as .xlsx, .csv or .jsonl, or --tool's queue."),
    ] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many suspects.")] = 100,
    tool: Annotated[
        Tool | None, typer.Option(help="Write their whole texts for this tool, to be corrected.")
    ] = None,
    dev: Annotated[
        list[Path] | None, typer.Option(help="As for `train`. These are checked too.")
    ] = None,
    *,
    settings: dict[str, Any],
    options: ReadOptions,
) -> None:
    """List the annotations that are most likely wrong, and those on which annotators differ.

    Each text is checked by a model that has not learnt it. Your files are never changed.
    """
    from spacy_nerstack.tasks.audit.run import audit_files
    from spacy_nerstack.tasks.train.config import split_arguments

    paths, overrides = split_arguments(files)
    audit_files(
        [*paths, *(dev or ())],
        output,
        count=count,
        tool=tool,
        options=options,
        show=typer.echo,
        overrides=overrides,
        **settings,
    )
