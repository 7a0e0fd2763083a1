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

from spacy.tokens import Doc

from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.raw_text import BadRecord, Chunk, RawRecord
from spacy_nerstack.tasks.streaming import StreamingPipeline
from spacy_nerstack.tasks.tag.formats import conll_lines, entity_rows, json_lines
from spacy_nerstack.tasks.tag.job import OutputFormat, TagJob
from spacy_nerstack.tasks.tagger import Tagger

_ONE_AT_A_TIME = threading.Lock()  # Threads share the pipeline, but cannot share a memory zone.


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
    with _ONE_AT_A_TIME:
        pipeline, with_pos = load_pipeline(job.pipeline, job.checksum)
        records = pipeline.records(job.reader, chunk)
        texts = {r.line: chunk.unwrapped(r.text) for r in records if isinstance(r, RawRecord)}
        with pipeline.zone(records):
            docs, errors = _tag_texts(pipeline, texts)
            records = [
                BadRecord(chunk.file, r.line, errors[r.line]) if r.line in errors else r
                for r in records
            ]
            if job.output_format == OutputFormat.conll:
                output = (
                    conll_lines(pipeline, list(docs.values()), with_pos=with_pos) if docs else ""
                )
            else:
                rows = dict(
                    zip(docs, pipeline.entities(docs.values()).rows(len(docs)), strict=True)
                )
                write = entity_rows if job.output_format.is_sheet else json_lines
                output = write(chunk, records, rows)
    bad_records = [record for record in records if isinstance(record, BadRecord)]
    # A byte of a file's name that did not decode is written as a JSON escape.
    data = output.encode(errors="backslashreplace")
    return TaggedChunk(data, len(docs), bad_records, chunk.n_bytes, (chunk.file, chunk.reading))


@lru_cache(maxsize=1)
def load_pipeline(saved: SavedPipeline, checksum: str) -> tuple[StreamingPipeline, bool]:
    """The pipeline, loaded once in each process, and whether it tags parts of speech."""
    nlp = saved.load()
    # A pipeline that cannot run at all fails here, and not once for each record.
    doc = nlp("a")
    return StreamingPipeline(nlp), bool(doc[0].tag or doc[0].pos)


def _tag_texts(tagger: Tagger, texts: dict[int, str]) -> tuple[dict[int, Doc], dict[int, str]]:
    """Docs and errors by line. A batch that fails is halved until the cause stands alone."""
    try:
        return dict(zip(texts, tagger.annotate(texts.values()), strict=True)), {}
    except MemoryError:
        raise
    except Exception as error:
        items = list(texts.items())
        if len(items) == 1:
            return {}, {items[0][0]: " ".join(f"{type(error).__name__}: {error}".split())}
    half = len(items) // 2
    first, second = _tag_texts(tagger, dict(items[:half])), _tag_texts(tagger, dict(items[half:]))
    return first[0] | second[0], first[1] | second[1]
