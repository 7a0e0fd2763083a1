"""The options of `spacy nerstack distill`. Its work is in `tasks.distill`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.cli.reading import parse_renaming, reading_options
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.tasks.raw_text import RecordReader


@user_errors()
@reading_options
def distill(
    teacher: shared.Model,
    raw: Annotated[
        list[str], typer.Argument(help="Text or JSONL files (.gz, .zst), folders, or - for stdin.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the result.")],
    gold: Annotated[
        list[Path] | None, typer.Option(help="Annotation to learn from too; may be repeated.")
    ] = None,
    dev: Annotated[
        list[Path] | None,
        typer.Option(help="Annotation to score and calibrate on. Default: folds of --gold."),
    ] = None,
    lang: Annotated[
        str | None, typer.Option(help="The student's language code. Default: the teacher's.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OLD=NEW", help="Rename a teacher's label; OLD= drops it. Repeatable."
        ),
    ] = None,
    tokenizer: Annotated[str, typer.Option(help="As in train.")] = "auto",
    vectors: Annotated[str | None, typer.Option(help="A pipeline with word vectors.")] = None,
    embeddings: shared.Embeddings = None,
    word_list: Annotated[
        list[Path] | None, typer.Option(help="File of names, as in train.", exists=True)
    ] = None,
    n_process: shared.Processes = None,
    dask: shared.Dask = False,
    scheduler: shared.Scheduler = None,
    input_format: shared.Format = None,
    text_key: shared.TextKey = "text",
    paragraphs: shared.Paragraphs = None,
    whole_files: shared.WholeFiles = False,
    patterns: shared.Patterns = None,
    code: shared.Code = None,
    *,
    options: ReadOptions,
) -> None:
    """Train the fast model on the entities that any pipeline finds in your raw text.

    A second run labels only what the first did not. The command ends with the teacher, the student
    and a gold-only model side by side. Config overrides such as --training.seed 1 are passed on.
    """
    from spacy_nerstack.tasks.distill.run import distill_into
    from spacy_nerstack.tasks.train.config import split_arguments

    paths, overrides = split_arguments(raw)
    distill_into(
        output,
        teacher,
        paths,
        gold=gold,
        dev=dev,
        lang=lang,
        rename=parse_renaming(rename or (), "--rename"),
        tokenizer=tokenizer,
        vectors=vectors,
        embeddings=embeddings,
        word_lists=word_list or (),
        overrides=overrides,
        options=options,
        reader=RecordReader(input_format, text_key, paragraphs, options.encoding, whole_files),
        patterns=patterns or (),
        code=code,
        n_process=n_process,
        dask=dask,
        scheduler=scheduler,
        show=typer.echo,
    )
