"""Tag files with any saved pipeline, into one file or into a folder of files.

    job = TagJob(SavedPipeline("model-best"), RecordReader(whole_files=True))
    summary = tag_to_folder(job, [Path("notes")], Path("tagged"), n_process=4)

Bad records and unreadable files are named on stderr, and counted in the summary.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from spacy_nerstack.corpus.archives import COMPRESSED
from spacy_nerstack.files.outputs import STDOUT, is_unedited, open_output
from spacy_nerstack.tasks.input_files import InputFile, find_input_files, with_distinct_names
from spacy_nerstack.tasks.progress import Progress, show_progress
from spacy_nerstack.tasks.raw_text import RecordReader
from spacy_nerstack.tasks.tag.archive import FileTask, plan_tasks, remove_drafts, run_tasks
from spacy_nerstack.tasks.tag.cluster import run_on_dask
from spacy_nerstack.tasks.tag.job import Job
from spacy_nerstack.tasks.tag.receipts import Counts, FileResult
from spacy_nerstack.tasks.tag.workers import TaggedChunk, Workers


class TagSummary(NamedTuple):
    n_records: int
    n_problems: int
    n_characters: int
    n_masked: int
    outputs: list[Path]  # Whole and up to date, in order of input.


def tag_to_file(
    job: Job,
    inputs: Sequence[Path],
    output: Path = STDOUT,
    *,
    patterns: Sequence[str] = (),
    n_process: int = 1,
) -> TagSummary:
    """Write all records in order. A file that cannot be read is an error, and nothing is kept."""
    if output.is_dir() or output.suffix in COMPRESSED:
        raise ValueError(
            f"--output {output}: name a plain file. Use --output-dir, or pipe to gzip."
        )
    sources = with_distinct_names(find_text(job.reader, inputs, patterns, output))
    job, counts = job.for_one_output(sources, output), Counts()
    with (
        Workers(n_process) as workers,
        open_output(output, [source.path for source in sources], is_unedited) as file,
        show_progress(sources) as progress,
    ):

        def pieces() -> Iterator[bytes]:
            nonlocal counts
            tagged: TaggedChunk
            for tagged in workers.tag(job, (c for s in sources for c in job.reader.chunks(s))):
                yield tagged.output
                counts = counts.plus(tagged.counts)
                progress.report(tagged.bad_records)
                for reading in tagged.readings:
                    progress.note_reading(*reading)
                progress.advance(tagged.n_input_bytes)

        job.write(file, pieces(), sources[0], output)
        if counts.n_problems and job.is_private and not counts.n_records:
            raise ValueError("No record could be read, so nothing is written.")
    return TagSummary(*counts, [output])


def tag_to_folder(
    job: Job,
    inputs: Sequence[Path],
    folder: Path,
    *,
    patterns: Sequence[str] = (),
    n_process: int | None = None,
    dask: bool = False,
    scheduler: str | None = None,
    say_readings: bool = True,
) -> TagSummary:
    """Write one output for each input file, and skip those that an earlier run finished.

    `dask` starts a local cluster of `n_process` workers; `scheduler` names a running one.
    """
    sources = find_text(job.reader, inputs, patterns, folder)
    tasks, on_dask = plan_tasks(job, sources, folder), dask or scheduler is not None
    results: dict[Path, FileResult] = {}
    with show_progress(sources, say_readings=say_readings) as progress:
        pending = _take_settled(tasks, results, progress)
        if on_dask:
            running = run_on_dask(pending, folder, scheduler, n_process)
        else:
            running = run_tasks(pending, n_process or 1, progress.advance)
        try:
            with closing(running):  # type: ignore[type-var]
                for task, result in running:
                    results[task.output] = result
                    _report(result, progress)
                    progress.advance(task.source.size() if on_dask else 0)
        finally:
            remove_drafts(tasks)
    counts = reduce(Counts.plus, (result.counts for result in results.values()), Counts())
    return TagSummary(*counts, [task.output for task in tasks if results[task.output].has_output])


def find_text(
    reader: RecordReader, inputs: Sequence[Path], patterns: Sequence[str], output: Path
) -> list[InputFile]:
    sources = find_input_files(inputs, patterns, output=output)
    for source in sources:
        if source.is_annotation and reader.input_format is None:
            raise ValueError(
                f"{source.path} holds annotation, not text or JSONL. `report` scores it, and "
                "--glob chooses other files in its folder."
            )
    return sources


def _take_settled(
    tasks: Sequence[FileTask], results: dict[Path, FileResult], progress: Progress
) -> list[FileTask]:
    """Add the tasks that need no work to `results`, and return the others."""
    for task in tasks:
        if result := task.settled():
            results[task.output] = result
            _report(result, progress)
            progress.advance(task.source.size())
    if n_skipped := sum(result.has_output for result in results.values()):
        progress.say(f"Finished before, and skipped: {n_skipped} of {len(tasks)} files.")
    return [task for task in tasks if task.output not in results]


def _report(result: FileResult, progress: Progress) -> None:
    progress.report(result.problems)
    for file, reading in result.readings:
        progress.note_reading(file, reading)
    if unlisted := result.n_problems - len(result.problems):
        progress.say(f"... and {unlisted:,} more in that file.")
