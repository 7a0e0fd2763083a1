"""Unannotated text and JSONL files, as a stream of numbered records."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, dropwhile, filterfalse, groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

STDIN = Path("-")
_ANNOTATION_SUFFIXES = (".spacy", ".conll", ".conllu", ".conllup", ".iob", ".bio")
MAX_RECORD = 20_000_000  # In characters, with a JSON record's other fields.
_CHUNK = 300_000  # Characters: about one of the components' batches.
_RECORD_COST = 100  # A Doc weighs as much as this many characters, even when empty.
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class InputFormat(StrEnum):
    text = "text"
    jsonl = "jsonl"


class Source(NamedTuple):
    path: Path
    name: str  # Short, for the output: the file's name, or its path inside a folder.


class Chunk(NamedTuple):
    """Records that have been cut from a file, but not parsed."""

    name: str
    is_json: bool
    records: list[tuple[int, str]]  # Each with the line on which it starts.
    n_bytes: int  # How much further into the file this chunk reaches.


class Problem(NamedTuple):
    file: str
    line: int
    error: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.error}"


class UnreadableFile(ValueError):
    pass


def find_sources(paths: Iterable[Path], apart_from: Path | None = None) -> list[Source]:
    """Folders give way to the files under them that are not hidden, in order of name."""
    sources = []
    for path in paths:
        if path != STDIN and path.is_dir():
            if apart_from and apart_from.resolve().is_relative_to(path.resolve()):
                raise ValueError(f"{apart_from} lies in the input folder {path}. Write elsewhere.")
            names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
            names = [name for name in names if not any(part[0] == "." for part in name.parts)]
            if not names:
                raise ValueError(f"The folder {path} holds no files.")
            sources += [Source(path / name, name.as_posix()) for name in names]
        elif path == STDIN or path.exists():
            sources.append(Source(path, path.name))
        else:
            raise ValueError(f"{path} does not exist. Give a file, a folder, or - for stdin.")
    return sources


def is_annotation(path: Path) -> bool:
    return _suffix(path) in _ANNOTATION_SUFFIXES


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class RecordReader:
    input_format: InputFormat | None = None  # None goes by the suffix, then by the first record.
    text_key: str = "text"
    paragraphs: bool = False
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}. Try cp1252 or utf-16.") from None

    def chunks(self, source: Source) -> Iterator[Chunk]:
        try:
            with ExitStack() as stack:
                file = sys.stdin.buffer
                if source.path != STDIN:
                    file = stack.enter_context(source.path.open("rb"))
                is_packed = source.path.suffix.lower() == ".gz"
                data: Any = gzip.GzipFile(fileobj=file) if is_packed else file
                # Bytes that do not decode are kept, so that they spoil one record only.
                text = io.TextIOWrapper(data, self.encoding, errors="surrogateescape")
                stack.callback(text.detach)
                is_json, records = self._cut(source.path, text)
                end = 0
                for batch in _batches(records):
                    start, end = end, file.tell() if file.seekable() else 0
                    yield Chunk(source.name, is_json, batch, end - start)
        except (OSError, EOFError, UnicodeError, zlib.error) as error:
            raise UnreadableFile(f"Cannot read {source.path}: {error}.") from error

    def parse(self, chunk: Chunk, line: int, record: str) -> tuple[str, dict[str, Any]] | Problem:
        """The record's text, and its fields for the output."""
        if len(record) > MAX_RECORD:
            return Problem(chunk.name, line, f"Over {MAX_RECORD:,} characters. Split the record.")
        if not record.isprintable() and _NOT_TEXT.search(record):
            error = f"Not {self.encoding} text. Name the file's encoding with --encoding."
            return Problem(chunk.name, line, error)
        if not chunk.is_json:
            return record, {"file": chunk.name, "line": line, "text": record}
        try:
            fields = json.loads(record)
        except (ValueError, RecursionError) as error:
            return Problem(chunk.name, line, f"Not one JSON object on one line ({error}).")
        if not isinstance(fields, dict) or not isinstance(fields.get(self.text_key), str):
            advice = f"No string under the key {self.text_key!r}. Name another with --text-key."
            return Problem(chunk.name, line, advice)
        return fields[self.text_key], fields

    def _cut(self, path: Path, text: IO[str]) -> tuple[bool, Iterator[tuple[int, str]]]:
        """Whether the file holds JSON, and its records."""
        lines: Iterator[tuple[int, str]] = dropwhile(_is_blank, _lines(text))
        first = next(lines, (1, ""))
        lines = chain([first], lines)
        is_json = self.input_format == InputFormat.jsonl
        if self.input_format is None:
            is_json = _suffix(path) in _JSON_SUFFIXES or bool(_JSON_START.match(first[1]))
        if is_json and first[1].lstrip().startswith("["):
            raise UnreadableFile(f"{path} is a JSON array. `jq -c '.[]'` turns it into JSONL.")
        if is_json or not self.paragraphs:
            return is_json, filterfalse(_is_blank, lines)
        return False, (_join(group) for blank, group in groupby(lines, _is_blank) if not blank)


def _lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    """Number the lines. One that is too long is cut short, but stays too long."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD + 2), ""), start=1):
        rest = line
        while rest and rest[-1] != "\n":
            rest = text.readline(MAX_RECORD)
        # Files that were joined with `cat` have byte-order marks further down too.
        yield number, line.removesuffix("\n").removeprefix("\ufeff")


def _is_blank(line: tuple[int, str]) -> bool:
    return not line[1].strip()


def _join(lines: Iterator[tuple[int, str]]) -> tuple[int, str]:
    number, first = next(lines)
    parts, size = [first], len(first)
    while size <= MAX_RECORD and (line := next(lines, None)):
        parts.append(line[1])
        size += len(line[1]) + 1
    return number, "\n".join(parts)


def _batches(records: Iterable[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[1]) + _RECORD_COST
        if size >= _CHUNK:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
