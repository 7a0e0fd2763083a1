"""`spacy nerstack tag`."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from tqdm import tqdm

from spacy_nerstack.cli import pipeline_options as shared
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.outputs import atomic_output
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import STDIN, RecordReader, Source, find_sources, is_annotation

if TYPE_CHECKING:
    from spacy_nerstack.tasks.tag.archive import Receipt
    from spacy_nerstack.tasks.tag.stream import Job


class OutputFormat(StrEnum):
    jsonl = "jsonl"
    conll = "conll"


@dataclass
class _Tally:
    progress: tqdm
    n_records: int = 0
    n_problems: int = 0

    def add(self, receipt: "Receipt") -> None:
        self.n_records += receipt.n_records
        self.n_problems += receipt.n_problems
        for problem in receipt.problems:
            self.say(problem)
        if unlisted := receipt.n_problems - len(receipt.problems):
            self.say(f"... and {unlisted:,} more in that file.")

    def say(self, message: str) -> None:
        self.progress.write(message, file=sys.stderr)


@user_errors()
def tag(
    model: shared.Model,
    inputs: Annotated[
        list[Path], typer.Argument(help="Text or JSONL files (also .gz), folders, or - for stdin.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="One file for all. Default: stdout.")
    ] = None,
    output_dir: Annotated[
        Path | None, typer.Option(help="One file for each input. A rerun skips what is finished.")
    ] = None,
    output_format: Annotated[
        OutputFormat | None,
        typer.Option("--format", help="Default: jsonl, or conll if --output ends in .conll."),
    ] = None,
    n_process: Annotated[
        int | None, typer.Option(min=1, help="Processes. Default: 1, or all cores with --dask.")
    ] = None,
    dask: Annotated[
        bool, typer.Option("--dask", help="Share out the files on a local Dask cluster.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this running Dask cluster instead.")
    ] = None,
    input_format: shared.Format = None,
    text_key: shared.TextKey = "text",
    paragraphs: shared.Paragraphs = False,
    encoding: shared.Encoding = "utf-8",
    code: shared.Code = None,
) -> None:
    """Tag text or JSONL of any size, in order, and write JSONL or CoNLL.

    Each line is one record. A bad record is reported with its line, the rest are tagged, and the
    exit code is 1.
    """
    from spacy_nerstack.tasks.tag.stream import Job

    on_dask = dask or scheduler is not None
    if output and output_dir:
        raise ValueError("Give --output or --output-dir, not both.")
    if on_dask and not output_dir:
        raise ValueError("Dask writes one file for each input. Name their folder: --output-dir.")
    sources = find_sources(inputs, apart_from=output_dir or output)
    for path, _ in sources:
        if is_annotation(path) and input_format is None:
            raise ValueError(f"{path} holds annotation, not text or JSONL. `report` scores it.")
    is_conll = output_format == OutputFormat.conll
    if output and output_format is None:
        is_conll = output.suffix.lower() == ".conll"
    pipeline = SavedPipeline(model, code).absolute()
    reader = RecordReader(input_format, text_key, paragraphs, encoding)
    job = Job(pipeline, pipeline.checksum(), reader, is_conll)

    size = sum(path.stat().st_size for path, _ in sources if path != STDIN)
    with tqdm(total=size or None, unit="B", unit_scale=True, disable=None, leave=False) as progress:
        tally = _Tally(progress)
        if output_dir:
            _tag_archive(job, sources, output_dir, n_process, on_dask, scheduler, tally)
        else:
            _tag_stream(job, sources, output, n_process or 1, tally)
    typer.echo(f"Records tagged: {tally.n_records:,}. Problems: {tally.n_problems:,}.", err=True)
    if tally.n_problems:
        raise typer.Exit(1)


def _tag_stream(
    job: "Job", sources: list[Source], output: Path | None, n_process: int, tally: _Tally
) -> None:
    from spacy_nerstack.tasks.tag.archive import Receipt
    from spacy_nerstack.tasks.tag.stream import Workers

    if output and (output.is_dir() or output.suffix == ".gz"):
        raise ValueError(
            f"--output {output}: name a plain file. Use --output-dir, or pipe to gzip."
        )
    with ExitStack() as stack:
        workers, file = stack.enter_context(Workers(n_process)), sys.stdout.buffer
        if output and output != STDIN:
            draft = stack.enter_context(
                atomic_output(output, [path for path, _ in sources], Path.exists)
            )
            file = stack.enter_context(draft.open("wb"))
        chunks = (chunk for source in sources for chunk in job.reader.chunks(source))
        for data, n_records, problems, n_bytes in workers.tag(job, chunks):
            file.write(data)
            file.flush()
            tally.add(Receipt(n_records, len(problems), list(map(str, problems))))
            tally.progress.update(n_bytes)


def _tag_archive(
    job: "Job",
    sources: list[Source],
    folder: Path,
    n_process: int | None,
    on_dask: bool,
    scheduler: str | None,
    tally: _Tally,
) -> None:
    from spacy_nerstack.tasks.tag import archive
    from spacy_nerstack.tasks.tag.stream import Workers

    tasks, pending = archive.plan_tasks(job, sources, folder), []
    for task in tasks:
        if receipt := task.finished():
            tally.add(receipt)
            tally.progress.update(task.source.path.stat().st_size)
        else:
            pending.append(task)
    if len(pending) < len(tasks):
        tally.say(
            f"Finished before, and skipped: {len(tasks) - len(pending)} of {len(tasks)} files."
        )
    if on_dask:
        for task, receipt in archive.run_on_dask(pending, scheduler, n_process):
            tally.add(receipt)
            tally.progress.update(task.source.path.stat().st_size)
    else:
        with Workers(n_process or 1) as workers:
            for task in pending:
                tally.add(task.run(workers, tally.progress.update))
    archive.remove_drafts(tasks)
