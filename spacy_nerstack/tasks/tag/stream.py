"""Tag chunks of records, in this process or in several, in order and in bounded memory."""

import multiprocessing
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc

from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.outcomes import entities_key
from spacy_nerstack.tasks.raw_text import MAX_RECORD, Chunk, Problem, RecordReader
from spacy_nerstack.tasks.tag.formats import conll_lines, json_line, to_json

WARM_WORDS = 200_000
WARM_CHARACTERS = 50_000_000
_ONE_AT_A_TIME = threading.Lock()  # Threads share the pipeline, but cannot share a memory zone.


@dataclass(frozen=True)
class Job:
    """Everything that decides the output."""

    pipeline: SavedPipeline
    checksum: str  # Keeps a long-lived worker from using a model that was since retrained.
    reader: RecordReader
    is_conll: bool


class Tagged(NamedTuple):
    data: bytes
    n_records: int
    problems: list[Problem]
    n_bytes: int  # Of input.


class BoundedVocab:
    """Keeps the first words of a stream, and has the pipeline forget those that come later.

    Inside a memory zone the tokenizer adds nothing to its cache, and without the cache it is far
    slower than the tagger. So the zones begin only once the common words are in it.
    """

    def __init__(self, nlp: Language) -> None:
        self.nlp = nlp
        self._max_words = len(nlp.vocab) + WARM_WORDS
        self._characters_left = WARM_CHARACTERS
        if isinstance(nlp.tokenizer, Tokenizer):
            nlp.tokenizer.max_cache_size = 2 * WARM_WORDS
        # spaCy's limit guards against the memory that its own models need.
        if all(isinstance(component, Component) for _, component in nlp.pipeline):
            nlp.max_length = MAX_RECORD

    def zone(self, n_characters: int) -> AbstractContextManager:
        """Docs made inside must not be used afterwards."""
        self._characters_left -= n_characters
        if self._characters_left < 0 or len(self.nlp.vocab) >= self._max_words:
            return self.nlp.memory_zone()
        return nullcontext()


class Workers(ExitStack):
    """They take and give plain text: to send Docs, as `nlp.pipe` does, costs more than tagging."""

    def __init__(self, n_process: int = 1) -> None:
        super().__init__()
        self.n_process = n_process
        if n_process > 1:
            self._pool = ProcessPoolExecutor(n_process, multiprocessing.get_context("spawn"))
            self.callback(self._pool.shutdown, cancel_futures=True)

    def tag(self, job: Job, chunks: Iterable[Chunk]) -> Iterator[Tagged]:
        if self.n_process == 1:
            yield from (tag_chunk(job, chunk) for chunk in chunks)
            return
        waiting: deque[Future[Tagged]] = deque()
        for chunk in chunks:
            waiting.append(self._pool.submit(tag_chunk, job, chunk))
            if len(waiting) > 2 * self.n_process:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def tag_chunk(job: Job, chunk: Chunk) -> Tagged:
    records = {line: job.reader.parse(chunk, line, record) for line, record in chunk.records}
    texts = {line: record[0] for line, record in records.items() if not isinstance(record, Problem)}
    with _ONE_AT_A_TIME:
        vocab, with_pos = _load(job.pipeline, job.checksum)
        key = entities_key(vocab.nlp)
        with vocab.zone(sum(map(len, texts.values()))):
            docs, errors = _run(vocab.nlp, texts)
            records |= {line: Problem(chunk.name, line, error) for line, error in errors.items()}
            if job.is_conll:
                output = conll_lines(list(docs.values()), key, with_pos=with_pos) if docs else ""
            else:
                output = "".join(_json(record, docs.get(n), key) for n, record in records.items())
    problems = [record for record in records.values() if isinstance(record, Problem)]
    # Half a surrogate pair, in a field that is only passed on, goes back to its JSON escape.
    return Tagged(output.encode(errors="backslashreplace"), len(docs), problems, chunk.n_bytes)


def _json(record: Any, doc: Doc | None, key: str | None) -> str:
    return to_json(record._asdict()) + "\n" if doc is None else json_line(doc, key, *record)


@lru_cache(maxsize=1)
def _load(pipeline: SavedPipeline, checksum: str) -> tuple[BoundedVocab, bool]:
    """The pipeline, and whether it tags parts of speech."""
    nlp = pipeline.load()
    # A pipeline that cannot run at all fails here, and not once for each record.
    doc = nlp("a")
    return BoundedVocab(nlp), bool(doc[0].tag or doc[0].pos)


def _run(nlp: Language, texts: dict[int, str]) -> tuple[dict[int, Doc], dict[int, str]]:
    """Docs and errors by line. A batch that fails is halved until the cause stands alone."""
    try:
        return dict(zip(texts, nlp.pipe(texts.values()), strict=True)), {}
    except MemoryError:
        raise
    except Exception as error:
        items = list(texts.items())
        if len(items) == 1:
            return {}, {items[0][0]: " ".join(f"{type(error).__name__}: {error}".split())}
    half = len(items) // 2
    first, second = _run(nlp, dict(items[:half])), _run(nlp, dict(items[half:]))
    return first[0] | second[0], first[1] | second[1]
