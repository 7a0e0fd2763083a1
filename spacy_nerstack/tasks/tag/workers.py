"""Tag chunks of records, in this process or in several, in order and in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from typing import NamedTuple

from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import BadRecord, Chunk, RawRecord
from spacy_nerstack.tasks.streaming import checked_records
from spacy_nerstack.tasks.tag.job import Job
from spacy_nerstack.tasks.tag.receipts import Counts
from spacy_nerstack.tasks.tagger import Tagger

_LOADING = threading.Lock()  # A Dask worker's threads share one pipeline.


class TaggedChunk(NamedTuple):
    output: bytes
    counts: Counts
    bad_records: list[BadRecord]
    n_input_bytes: int
    readings: list[tuple[str, str]]  # The file, with each thing to say of how it was read.


class Workers(ExitStack):
    """Processes that take and give plain text, since to send Docs costs more than tagging."""

    def __init__(self, n_process: int = 1) -> None:
        super().__init__()
        self.n_process = n_process
        if n_process > 1:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(n_process, context, end_with_parent)
            self.callback(self._pool.shutdown, cancel_futures=True)

    def tag[Marker](
        self, job: Job, items: Iterable[Chunk | Marker]
    ) -> Iterator[TaggedChunk | Marker]:
        """Tag each chunk. Any other item, such as the end of a file, comes back in its place."""
        if self.n_process == 1:
            yield from (tag_chunk(job, item) if isinstance(item, Chunk) else item for item in items)
            return
        waiting: deque[Future[TaggedChunk] | Marker] = deque()
        try:
            for item in items:
                is_chunk = isinstance(item, Chunk)
                waiting.append(self._pool.submit(tag_chunk, job, item) if is_chunk else item)  # type: ignore[arg-type]
                if len(waiting) > 4 * self.n_process:
                    yield _result(waiting.popleft())
            while waiting:
                yield _result(waiting.popleft())
        except BrokenExecutor:
            raise OSError("A worker process died. If memory ran out, lower --n-process.") from None


def _result[Marker](item: Future[TaggedChunk] | Marker) -> TaggedChunk | Marker:
    return item.result() if isinstance(item, Future) else item


def end_with_parent() -> None:
    """Leave Ctrl-C to the parent, which shuts the pool down, and never outlive it."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def tag_chunk(job: Job, chunk: Chunk) -> TaggedChunk:
    with _LOADING:
        tagger = load_pipeline(job.pipeline, job.checksum)
    records = checked_records(tagger.nlp, job.reader, chunk)
    try:
        converted = job.convert(tagger, chunk, records)
    except MemoryError:
        raise
    except Exception:
        job.convert(tagger, chunk, [])  # A job that cannot run at all fails here, and just once.
        errors = _errors(job, tagger, chunk, [r for r in records if isinstance(r, RawRecord)])
        records = [
            BadRecord(chunk.file, r.line, errors[r.line]) if r.line in errors else r
            for r in records
        ]
        converted = job.convert(tagger, chunk, records)
    bad = [record for record in records if isinstance(record, BadRecord)]
    sizes = [len(record.text) for record in records if isinstance(record, RawRecord)]
    counts = Counts(len(sizes), len(bad), sum(sizes), converted.n_masked)
    readings = [(chunk.file, own) for own in (chunk.reading, *converted.remarks)]
    return TaggedChunk(converted.output, counts, bad, chunk.n_bytes, readings)


@lru_cache(maxsize=1)
def load_pipeline(saved: SavedPipeline, checksum: str) -> Tagger:
    """The pipeline, loaded once in each process."""
    tagger = Tagger(saved.load(), takes_over=True)
    tagger.find(["a"])  # One that cannot run at all fails here, and not once for each record.
    return tagger


def _errors(job: Job, tagger: Tagger, chunk: Chunk, records: list[RawRecord]) -> dict[int, str]:
    """Why records fail, by line. A batch that fails is halved until each cause stands alone."""
    try:
        job.convert(tagger, chunk, records)
    except MemoryError:
        raise
    except Exception as error:
        if len(records) == 1:
            return {records[0].line: job.describe(error)}
        halves = records[: len(records) // 2], records[len(records) // 2 :]
        return _errors(job, tagger, chunk, halves[0]) | _errors(job, tagger, chunk, halves[1])
    return {}
