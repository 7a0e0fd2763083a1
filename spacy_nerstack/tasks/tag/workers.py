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
from spacy_nerstack.tasks.tag.formats import conll_lines, entity_rows, json_lines, parquet_piece
from spacy_nerstack.tasks.tag.job import OutputFormat, TagJob
from spacy_nerstack.tasks.tagger import Tagger

_LOADING = threading.Lock()  # A Dask worker's threads share one pipeline.


class TaggedChunk(NamedTuple):
    output: bytes
    n_records: int
    bad_records: list[BadRecord]
    n_input_bytes: int
    reading: tuple[str, str]  # The file, and how it was read.


class Workers(ExitStack):
    """Processes that take and give plain text, since to send Docs costs more than tagging."""

    def __init__(self, n_process: int = 1) -> None:
        super().__init__()
        self.n_process = n_process
        if n_process > 1:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(n_process, context, _end_with_parent)
            self.callback(self._pool.shutdown, cancel_futures=True)

    def tag[Marker](
        self, job: TagJob, items: Iterable[Chunk | Marker]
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


def _end_with_parent() -> None:
    """Leave Ctrl-C to the parent, which shuts the pool down, and never outlive it."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def tag_chunk(job: TagJob, chunk: Chunk) -> TaggedChunk:
    with _LOADING:
        tagger, with_pos = load_pipeline(job.pipeline, job.checksum, job.cutoff)
    records = checked_records(tagger.nlp, job.reader, chunk)

    def output_of(records: list[RawRecord | BadRecord]) -> str | bytes:
        good = [record for record in records if isinstance(record, RawRecord)]
        texts = [chunk.unwrapped(record.text) for record in good]
        if job.output_format == OutputFormat.conll:
            with tagger.zone(texts):
                docs = tagger.annotate(texts, job.cutoff)
                return conll_lines(tagger, docs, with_pos=with_pos) if docs else ""
        found = tagger.find(texts, job.cutoff)
        if job.output_format == OutputFormat.jsonl:
            return json_lines(chunk, records, [record.text for record in good], found)
        write = entity_rows if job.output_format.is_sheet else parquet_piece
        return write(chunk, good, found, job.reader.keep_fields)

    try:
        output = output_of(records)
    except MemoryError:
        raise
    except Exception:
        texts = {r.line: chunk.unwrapped(r.text) for r in records if isinstance(r, RawRecord)}
        errors = _errors(tagger, list(texts.items()))
        records = [
            BadRecord(chunk.file, r.line, errors[r.line]) if r.line in errors else r
            for r in records
        ]
        output = output_of(records)
    bad = [record for record in records if isinstance(record, BadRecord)]
    # A byte of a file's name that did not decode is written as a JSON escape.
    data = output.encode(errors="backslashreplace") if isinstance(output, str) else output
    return TaggedChunk(
        data, len(records) - len(bad), bad, chunk.n_bytes, (chunk.file, chunk.reading)
    )


@lru_cache(maxsize=1)
def load_pipeline(saved: SavedPipeline, checksum: str, cutoff: float | None) -> tuple[Tagger, bool]:
    """The pipeline, loaded once in each process, and whether it tags parts of speech."""
    tagger = Tagger(saved.load(), takes_over=True)
    # A pipeline that cannot run at all fails here, and not once for each record.
    if tagger.direct is not None:
        tagger.find(["a"], cutoff)
        return tagger, bool(getattr(tagger.direct, "pos_labels", ()))
    (doc,) = tagger.annotate(["a"], cutoff)
    return tagger, bool(doc[0].tag or doc[0].pos)


def _errors(tagger: Tagger, texts: list[tuple[int, str]]) -> dict[int, str]:
    """Why texts fail, by line. A batch that fails is halved until each cause stands alone."""
    try:
        tagger.find(text for _, text in texts)
    except MemoryError:
        raise
    except Exception as error:
        if len(texts) == 1:
            return {texts[0][0]: " ".join(f"{type(error).__name__}: {error}".split())}
        half = len(texts) // 2
        return _errors(tagger, texts[:half]) | _errors(tagger, texts[half:])
    return {}
