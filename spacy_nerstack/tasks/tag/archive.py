"""One output file for each input file, so that a run can be resumed, or shared out by Dask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from spacy_nerstack.files.drafts import remove_dead_drafts
from spacy_nerstack.files.outputs import atomic_output, check_output, is_unedited, refuse_url
from spacy_nerstack.tasks.input_files import STDIN, InputFile
from spacy_nerstack.tasks.raw_text import Chunk, UnreadableFile
from spacy_nerstack.tasks.tag.job import Job
from spacy_nerstack.tasks.tag.receipts import Counts, FileResult, Fingerprint, Receipt, digest
from spacy_nerstack.tasks.tag.workers import TaggedChunk, Workers

RECEIPTS = ".nerstack"  # A folder inside the output folder.
MAX_PROBLEMS_KEPT = 1000  # For each file.

Advance = Callable[[int], object]  # Is told how many more bytes of input are done.


class _EndOfFile(NamedTuple):
    """Follows a file's chunks, with its fingerprint or else the reason that it was cut short."""

    outcome: Fingerprint | UnreadableFile


@dataclass(frozen=True)
class FileTask:
    job: Job
    source: InputFile
    output: Path
    receipt_path: Path

    def settled(self) -> FileResult | None:
        """The result if there is nothing to do: the output is up to date, or is not ours."""
        if not self.output.exists():
            return None
        receipt = Receipt.load(self.receipt_path)
        if receipt is not None:
            is_same_path = receipt.input_path == self._input_name
            if receipt.input.fits(self.source.path, trust_time=is_same_path):
                is_intact = receipt.output.fits(self.output, trust_time=True)
                if is_intact and receipt.settings == self._settings():
                    return receipt.result
            elif not is_same_path:
                other = "another input" if self.job.is_private else receipt.input_path
                return FileResult.failure(
                    f"{self.source.path} is not tagged: {self.output} holds the output of "
                    f"{other}. Move it, or write elsewhere."
                )
        try:
            check_output(self.output, is_ours=self._is_ours)
        except ValueError as error:
            return FileResult.failure(f"{self.source.path} is not tagged: {error}")
        return None

    def read(self) -> Iterator[Chunk | _EndOfFile]:
        try:
            # Taken first, so that a file that changes meanwhile is tagged again by the next run.
            take = Fingerprint.opaque if self.job.is_private else Fingerprint.of
            fingerprint = take(self.source.path)
            yield from self.job.reader.chunks(self.source)
        except OSError as error:
            yield _EndOfFile(UnreadableFile(f"Cannot read {self.source.path}: {error.strerror}."))
        except UnreadableFile as error:
            yield _EndOfFile(error)
        else:
            yield _EndOfFile(fingerprint)

    def write(self, items: Iterator[TaggedChunk | _EndOfFile], advance: Advance) -> FileResult:
        """Take the items up to the end of this task's file, and write the output and receipt."""
        counts = Counts()
        outcome: Any = None
        problems: list[str] = []
        readings: dict[tuple[str, str], None] = {}

        def pieces() -> Iterator[bytes]:
            nonlocal counts, outcome
            while isinstance(item := next(items), TaggedChunk):
                yield item.output
                counts = counts.plus(item.counts)
                problems.extend(map(str, item.bad_records[: MAX_PROBLEMS_KEPT - len(problems)]))
                readings.update(dict.fromkeys(item.readings))
                advance(item.n_input_bytes)
            outcome = item.outcome

        try:
            with atomic_output(self.output, [self.source.path], self._is_ours, tidy=False) as draft:
                with draft.open("wb") as file:
                    self.job.write(file, pieces(), self.source, self.output)
                if isinstance(outcome, UnreadableFile):
                    raise outcome
                if problems and self.job.is_private and not counts.n_records:
                    raise UnreadableFile(problems[0])
                n_records, n_problems, *sizes = counts
                result = FileResult(n_records, n_problems, problems, True, list(readings), *sizes)
                self._save_receipt(outcome, Fingerprint.of(draft), result)
        except UnreadableFile as error:
            # An earlier output would pass for this input's. It stays if the input is gone.
            if self.source.path.exists() and self._is_ours(self.output):
                self.output.unlink()
            return FileResult.failure(error)
        return result

    def _save_receipt(self, source: Fingerprint, output: Fingerprint, result: FileResult) -> None:
        replaced = Fingerprint.of(self.output) if self._is_ours(self.output) else None
        receipt = Receipt(self._input_name, source, self._settings(), output, replaced, result)
        receipt.save(self.receipt_path, self.source.path)

    @property
    def _input_name(self) -> str:
        return digest(str(self.source.path)) if self.job.is_private else str(self.source.path)

    def _is_ours(self, output: Path) -> bool:
        return is_unedited(output, self.receipt_path)

    def _settings(self) -> str:
        return f"{self.job.checksum} {self.job.reader!r} {self.job.settings} {self.source.name}"


def plan_tasks(job: Job, sources: Sequence[InputFile], folder: Path) -> list[FileTask]:
    """A task for each source, with absolute paths, since workers may start in another folder."""
    refuse_url(folder)
    folder, inputs = folder.resolve(), {source.path.resolve() for source in sources}
    if folder.is_relative_to(job.pipeline.folder().resolve()):
        raise ValueError(f"{folder} lies in the pipeline's own folder. Write elsewhere.")
    tasks: dict[Path, FileTask] = {}
    for path, name in sources:
        if path == STDIN or (path.exists() and not path.is_file()):
            raise ValueError(f"--output-dir needs files, and {path} is none. Use --output.")
        target = job.output_name(InputFile(path, name))
        output = folder / target
        if output.resolve() in inputs:
            raise ValueError(f"The output {output} is an input. Use a folder apart from the input.")
        if output in tasks:
            raise ValueError(
                f"{tasks[output].source.path} and {path} would both be written to {output}. "
                "Choose one with --glob, give a folder that holds them in different subfolders, "
                "or rename one."
            )
        # The file's own name is kept, since a link's target may have another suffix.
        source = InputFile(path.parent.resolve() / path.name, name)
        tasks[output] = FileTask(job, source, output, folder / RECEIPTS / f"{target}.json")
    return list(tasks.values())


def run_tasks(
    tasks: Sequence[FileTask], n_process: int, advance: Advance
) -> Iterator[tuple[FileTask, FileResult]]:
    """Run one job's tasks in order. Workers read ahead across files, which may all be short."""
    if tasks:
        with Workers(n_process) as workers:
            items = workers.tag(tasks[0].job, (item for task in tasks for item in task.read()))
            for task in tasks:
                yield task, task.write(items, advance)


def remove_drafts(tasks: Iterable[FileTask]) -> None:
    """Remove what killed processes left beside these outputs."""
    for folder in {path.parent for task in tasks for path in (task.output, task.receipt_path)}:
        remove_dead_drafts(folder)
