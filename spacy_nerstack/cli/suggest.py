"""`spacy nerstack suggest`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.outputs import atomic_output
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import STDIN, Problem, RecordReader, find_sources


@user_errors()
def suggest(
    model: shared.Model,
    unlabelled: Annotated[
        list[Path],
        typer.Argument(help="Text or JSONL as for `tag`, or .spacy and .conll files, or folders."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The JSONL to write. Default: stdout.")
    ] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many sentences.")] = 200,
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
            "Default: paths.train in the model's config."
        ),
    ] = None,
    input_format: shared.Format = None,
    text_key: shared.TextKey = "text",
    paragraphs: shared.Paragraphs = False,
    encoding: shared.Encoding = "utf-8",
    code: shared.Code = None,
) -> None:
    """Choose the sentences to annotate next, and write them with the model's entities.

    They are ranked by the members' disagreement or the joint tagger's uncertainty, without
    near-duplicates. Prodigy imports the output as it is; in doccano set "Column Label" to spans.
    """
    from spacy_nerstack.tasks.suggest.pool import choose_tasks, read_pool
    from spacy_nerstack.tasks.tag.formats import to_json
    from spacy_nerstack.tasks.training_data import read_training_data

    if output and output.is_file():
        raise ValueError(f"{output} exists, and may hold corrections. Choose another --output.")
    sources = find_sources(unlabelled, apart_from=output)
    reader = RecordReader(input_format, text_key, paragraphs, encoding)
    nlp = SavedPipeline(model, code).load()
    paths, known = read_training_data(nlp, annotated or (), ReadOptions())
    n_problems = 0

    def complain(problem: Problem) -> None:
        nonlocal n_problems
        n_problems += 1
        tqdm.write(str(problem), file=sys.stderr)

    size = sum(path.stat().st_size for path, _ in sources if path != STDIN)
    with tqdm(total=size or None, unit="B", unit_scale=True, disable=None, leave=False) as progress:
        pool = read_pool(nlp, sources, reader, complain, progress.update)
        tasks = choose_tasks(nlp, pool, known, count, agreed=agreed)
    data = "".join(to_json(task) + "\n" for task in tasks).encode(errors="backslashreplace")
    if output and output != STDIN:
        with atomic_output(output, [*paths, *(path for path, _ in sources)]) as draft:
            draft.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
    summary = f"Sentences suggested: {len(tasks):,}."
    if paths:
        summary += f" Left out: those in {', '.join(map(str, paths))}."
    typer.echo(summary + (f" Problems: {n_problems:,}." if n_problems else ""), err=True)
    if n_problems:
        raise typer.Exit(1)
