"""One output file for each input file, so that a run can be resumed, or shared out by Dask."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spacy_nerstack.outputs import atomic_output
from spacy_nerstack.tasks.raw_text import STDIN, Problem, Source, UnreadableFile
from spacy_nerstack.tasks.tag.stream import Job, Workers

RECEIPTS = ".nerstack"
MAX_PROBLEMS_KEPT = 1000  # For each file.


class Receipt(NamedTuple):
    """What came of one input file."""

    n_records: int
    n_problems: int
    problems: list[str]


@dataclass(frozen=True)
class FileTask:
    job: Job
    source: Source
    output: Path
    receipt_path: Path

    def run(
        self, workers: Workers | None = None, advance: Callable[[int], object] = int
    ) -> Receipt:
        n_records, n_problems = 0, 0
        problems: list[Problem] = []
        origin = self._origin()
        self.receipt_path.unlink(missing_ok=True)
        try:
            with atomic_output(self.output, (), Path.exists) as draft, draft.open("wb") as file:
                for tagged in (workers or Workers()).tag(
                    self.job, self.job.reader.chunks(self.source)
                ):
                    file.write(tagged.data)
                    n_records += tagged.n_records
                    n_problems += len(tagged.problems)
                    problems += tagged.problems[: MAX_PROBLEMS_KEPT - len(problems)]
                    advance(tagged.n_bytes)
        except UnreadableFile as error:
            return Receipt(0, 1, [str(error)])
        receipt = Receipt(n_records, n_problems, list(map(str, problems)))
        with atomic_output(self.receipt_path) as draft:
            draft.write_text(json.dumps([origin, self.output.stat().st_size, receipt]))
        return receipt

    def finished(self) -> Receipt | None:
        """The receipt of an earlier run with the same input, model and settings."""
        try:
            origin, size, receipt = json.loads(self.receipt_path.read_text())
            is_current = origin == self._origin() and size == self.output.stat().st_size
            return Receipt(*receipt) if is_current else None
        except (OSError, ValueError, TypeError):
            return None

    def _origin(self) -> str:
        job, stat = self.job, self.source.path.stat()
        facts = (job.checksum, job.reader, self.source.name, stat.st_size, stat.st_mtime_ns)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()


def plan_tasks(job: Job, sources: Sequence[Source], folder: Path) -> list[FileTask]:
    """Paths are made absolute, since workers may start in another folder."""
    tasks: dict[Path, FileTask] = {}
    folder, inputs = folder.resolve(), {source.path.resolve() for source in sources}
    for path, name in sources:
        if path == STDIN or not path.is_file():
            raise ValueError(f"--output-dir needs files, and {path} is none. Use --output.")
        target = Path(name.removesuffix(".gz")).with_suffix(".conll" if job.is_conll else ".jsonl")
        output = folder / target
        if output in inputs:
            raise ValueError(f"The output {output} is an input. Use a folder apart from the input.")
        if output in tasks:
            raise ValueError(
                f"{tasks[output].source.path} and {path} would both be written to {output}. "
                "Give a folder that holds both in different subfolders, or rename one."
            )
        receipt = folder / RECEIPTS / f"{target}.json"
        tasks[output] = FileTask(job, Source(path.resolve(), name), output, receipt)
    return list(tasks.values())


def run_on_dask(
    tasks: Sequence[FileTask], scheduler: str | None, n_workers: int | None
) -> Iterator[tuple[FileTask, Receipt]]:
    """Yield tasks as they finish. Dask gives the file of a worker that dies to another."""
    try:
        from distributed import Client, KilledWorker, LocalCluster, as_completed
    except ImportError:
        raise ValueError("Dask is missing. Install spacy-nerstack with its [dask] extra.") from None
    if not tasks:
        return
    with ExitStack() as stack:
        cluster = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            )
        )
        client = stack.enter_context(Client(cluster))
        futures = dict(zip(client.map(FileTask.run, tasks, pure=False), tasks, strict=True))
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except KilledWorker:
                message = f"{futures[future].source.path}: every worker that tried it died."
                yield futures[future], Receipt(0, 1, [message])


def remove_drafts(tasks: Sequence[FileTask]) -> None:
    """Remove what killed processes left of these outputs. Other runs may share the folder."""
    outputs = {task.output for task in tasks}
    for folder in {output.parent for output in outputs}:
        for draft in list(folder.glob(".partial-*/*")):
            if folder / draft.name in outputs:
                shutil.rmtree(draft.parent, ignore_errors=True)
