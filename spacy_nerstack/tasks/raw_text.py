"""Unannotated text, JSONL and sheets as a stream of records, for `tag` and `suggest`.

The command's own process only cuts a file into chunks of records. Whichever process tags a chunk
also parses it.
"""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, chain, dropwhile, filterfalse, groupby
from typing import IO, Any, NamedTuple

from spacy_nerstack.corpus.archives import COMPRESSED, DAMAGED
from spacy_nerstack.corpus.formats.unsupported import binary_kind
from spacy_nerstack.tasks.input_files import STDIN, InputFile
from spacy_nerstack.tasks.kept_fields import KeptFields

MAX_RECORD = 20_000_000  # In characters, with a JSON record's other fields.
MAX_DEPTH = 500  # Of JSON arrays and objects. Python's parser fails near 1,000.
_CHUNK = 300_000  # Characters: about one of the components' batches.
_RECORD_COST = 100  # A Doc weighs as much as this many characters, even when empty.
_JSON_SUFFIXES, _WORKBOOKS = (".jsonl", ".ndjson", ".json"), (".xlsx", ".xlsm")
# Wrapped prose without blank lines is cut at a sentence's end after so many characters, or else
# anywhere after ten times as many.
_LONGEST_PARAGRAPH = 10_000
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_UNDECODED = re.compile("[\ud800-\udfff]")
# A string, or what lies between strings and brackets. An unclosed string runs to the end.
_NOT_A_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]+')
# Numbers are only checked. `int` would refuse very long ones.
JSON_DECODER = json.JSONDecoder(parse_int=len)

BY_LINE, BY_PARAGRAPH, WHOLE, AS_JSON = "by line", "by paragraph", "whole", "as JSON Lines"
AS_WRAPPED = "by line, with wrapped lines joined"

NumberedText = tuple[int, str]  # With the line on which it starts.


class InputFormat(StrEnum):
    text = "text"
    jsonl = "jsonl"


class Chunk(NamedTuple):
    """Records that have been cut from a file, but not parsed."""

    file: str
    records: list[NumberedText]
    n_bytes: int  # How much further into the file this chunk reaches.
    error: str | None = None  # Why the file is no text. It then counts as one bad record.
    reading: str = ""  # How the file was cut, in words that can follow "Read".
    kept: KeptFields | None = None

    @property
    def is_json(self) -> bool:
        return self.reading == AS_JSON

    @property
    def has_lines(self) -> bool:
        """Whether a line break in a record is one in the file too, unlike one in a cell."""
        return self.reading in (AS_WRAPPED, BY_PARAGRAPH, WHOLE)

    def unwrapped(self, text: str) -> str:
        """A record's text as a pipeline should see it: with a space wherever it was wrapped."""
        return text.replace("\n", " ") if self.reading == AS_WRAPPED else text


class RawRecord(NamedTuple):
    line: int
    text: str
    json_object: str | None  # The whole record as it was written, if it is JSON.
    keys: Iterable[str] = ()  # That object's keys.


class BadRecord(NamedTuple):
    file: str
    line: int
    error: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.error}"


class UnreadableFile(ValueError):
    """A file that cannot be read to its end."""


@dataclass(frozen=True)
class RecordReader:
    """The options that say what a record is. A text record is mostly one line."""

    input_format: InputFormat | None = None  # None goes by the suffix, then by the first record.
    text_key: str = "text"
    paragraphs: bool | None = None  # None: only in hard-wrapped text.
    encoding: str = "utf-8"
    whole_files: bool = False
    keep_fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.paragraphs and self.whole_files:
            raise ValueError("Give --paragraphs or --whole-files, not both.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}. Try cp1252 or utf-16.") from None

    def chunks(self, source: InputFile) -> Iterator[Chunk]:
        try:
            if self.input_format is None and (source.suffix in _WORKBOOKS or _is_parquet(source)):
                yield from self._table_chunks(source)
                return
            with ExitStack() as stack:
                file: Any = sys.stdin.buffer
                if source.path != STDIN:
                    file = stack.enter_context(source.path.open("rb"))
                data, ending = file, source.path.suffix.lower()
                if ending in COMPRESSED:
                    if not file.peek(1):
                        raise EOFError(f"it is empty, which no whole {ending} file is")
                    data = COMPRESSED[ending][1](file)
                if kind := _not_text(data.peek(1024)[:1024] if source.path != STDIN else b""):
                    yield Chunk(source.name, [(1, "")], source.size(), kind)
                    return
                # Bytes that do not decode are kept, so that they spoil one record only.
                text = io.TextIOWrapper(data, self.encoding, errors="surrogateescape")
                stack.callback(text.detach)
                reading, records, *kept = self._cut(source, text)
                end = 0
                for batch in _batches(records):
                    start, end = end, file.tell() if file.seekable() else 0
                    is_joined = reading == BY_LINE and any("\n" in text for _, text in batch)
                    own = AS_WRAPPED if is_joined else reading
                    yield Chunk(
                        source.name,
                        batch,
                        end - start,
                        None,
                        own,
                        _of(next(iter(kept), None), batch),
                    )
        except UnreadableFile:
            raise
        except (OSError, ValueError, csv.Error, *DAMAGED) as error:
            cause = str(getattr(error, "strerror", None) or error).removesuffix(".")
            raise UnreadableFile(f"Cannot read {source.path}: {cause}.") from error

    def _table_chunks(self, source: InputFile) -> Iterator[Chunk]:
        from spacy_nerstack.tasks.parquet import parquet_texts
        from spacy_nerstack.tasks.sheet_input import workbook_texts

        n_bytes, settings = source.size(), (source.path, self.text_key, self.keep_fields)
        is_workbook = source.suffix in _WORKBOOKS
        tables = workbook_texts(*settings) if is_workbook else [("", parquet_texts(*settings))]
        for sheet, (reading, records, kept) in tables:
            batches = _batches(records)
            for batch in chain([next(batches, [])], batches):
                yield Chunk(source.name + sheet, batch, n_bytes, None, reading, _of(kept, batch))
                n_bytes = 0

    def parse(self, chunk: Chunk) -> list[RawRecord | BadRecord]:
        if chunk.error:
            return [BadRecord(chunk.file, 1, chunk.error)]
        records: list[RawRecord | BadRecord] = []
        for line, content in chunk.records:
            try:
                records.append(self._parse(line, content, chunk.is_json))
            except ValueError as error:
                records.append(BadRecord(chunk.file, line, str(error)))
        return records

    def _parse(self, line: int, content: str, is_json: bool) -> RawRecord:
        if len(content) > MAX_RECORD:
            raise ValueError(f"Over {MAX_RECORD:,} characters. Split the record.")
        if "\0" in content:
            raise ValueError("A NUL character. Remove it or, for UTF-16, pass --encoding utf-16.")
        if not content.isascii() and _UNDECODED.search(content):
            raise ValueError(f"Not {self.encoding} text. Name the file's encoding with --encoding.")
        if not is_json:
            return RawRecord(line, content, None)
        if _is_too_deep(content):
            raise ValueError(f"Nested over {MAX_DEPTH} deep. Flatten the record.")
        try:
            fields = JSON_DECODER.decode(content)
        except ValueError as error:
            raise ValueError(f"Not one JSON object on one line ({error}).") from None
        if not isinstance(fields, dict) or not isinstance(fields.get(self.text_key), str):
            raise ValueError(
                f"No string under the key {self.text_key!r}. Name another with --text-key."
            )
        return RawRecord(line, fields[self.text_key], content, fields.keys())

    def _cut(self, source: InputFile, text: io.TextIOWrapper) -> tuple[Any, ...]:
        """How the file is read, its records and, if it is a table, their `KeptFields`."""
        is_json = self.input_format == InputFormat.jsonl
        if self.input_format is None:
            is_json = source.suffix in _JSON_SUFFIXES
        if self.whole_files and not is_json:
            text.reconfigure(newline="")  # Offsets into the file count its carriage returns.
            return WHOLE, [(1, text.read(MAX_RECORD + 2).removeprefix("\ufeff"))]
        numbered = _lines(text)
        if source.suffix in (".csv", ".tsv") and self.input_format is None:
            return self._csv_rows(numbered)
        lines: Iterator[NumberedText] = dropwhile(_is_blank, numbered)
        first = next(lines, (1, ""))
        lines = chain([first], lines)
        is_json |= self.input_format is None and bool(_JSON_START.match(first[1]))
        if is_json and first[1].lstrip().startswith("["):
            raise UnreadableFile(f"{source.path} is a JSON array. `jq -c '.[]'` makes it JSONL.")
        if is_json:
            return AS_JSON, filterfalse(_is_blank, lines)
        if self.paragraphs:
            groups = groupby(lines, _is_blank)
            return BY_PARAGRAPH, (_join(group) for blank, group in groups if not blank)
        filled = filterfalse(_is_blank, lines)
        return BY_LINE, _unwrapped(filled) if self.paragraphs is None else filled

    def _csv_rows(self, lines: Iterator[NumberedText]) -> tuple[Any, ...]:
        from spacy_nerstack.corpus.formats.sheets import HEAD_CHARACTERS
        from spacy_nerstack.tasks.sheet_input import csv_texts

        head, lines = _peek(lines, HEAD_CHARACTERS)
        if all(map(_is_blank, head)):
            return BY_LINE, filterfalse(_is_blank, lines)
        start = "".join(f"{line}\n" for _, line in head)
        return csv_texts((f"{line}\n" for _, line in lines), start, self.text_key, self.keep_fields)


def has_fields(source: InputFile) -> bool:
    """Whether its records may have fields beside their text."""
    return source.suffix in (*_JSON_SUFFIXES, *_WORKBOOKS, ".csv", ".tsv") or _is_parquet(source)


def _is_parquet(source: InputFile) -> bool:
    if source.path == STDIN or not source.path.is_file():
        return False
    with source.path.open("rb") as file:
        return source.path.suffix.lower() == ".parquet" or file.read(5) == b"PAR1\x15"


def _of(kept: KeptFields | None, records: list[NumberedText]) -> KeptFields | None:
    return kept and kept.taken([line for line, _ in records])


def _not_text(start: bytes) -> str | None:
    kind = binary_kind(start) if b"\0" in start or start.startswith(b"%PDF-") else None
    return kind and f"Not text, but {kind.partition('. ')[0].removesuffix('.')}. Save it as text."


def _peek(
    lines: Iterator[NumberedText], n_characters: int
) -> tuple[list[NumberedText], Iterator[NumberedText]]:
    """The first lines, and all lines."""
    head = []
    while n_characters > 0 and (line := next(lines, None)):
        head.append(line)
        n_characters -= len(line[1]) + 1
    return head, chain(head, lines)


def _unwrapped(lines: Iterable[NumberedText]) -> Iterator[NumberedText]:
    """The lines, with each run of wrapped ones as one record."""
    from spacy_nerstack.tasks.wrapped_lines import WINDOW, find_wrapped

    context: list[NumberedText] = []
    run: list[NumberedText] = []
    size = 0
    for batch in _batches(lines):
        follows = [False, *find_wrapped(context + batch).tolist()][len(context) : -1]
        context = [line for line in batch[-WINDOW:] if len(line[1]) < _LONGEST_PARAGRAPH]
        for line, continues in zip(batch, follows, strict=True):
            if continues and size > _LONGEST_PARAGRAPH:
                continues = size < 10 * _LONGEST_PARAGRAPH and run[-1][1].rstrip()[-1] not in ".!?"
            if run and not continues:
                yield run[0] if len(run) == 1 else _join(iter(run))
                run, size = [], 0
            run.append(line)
            size += len(line[1])
    if run:
        yield _join(iter(run))


def _is_too_deep(content: str) -> bool:
    if content.count("[") + content.count("{") <= MAX_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_A_BRACKET.sub("", content))
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def _lines(text: IO[str]) -> Iterator[NumberedText]:
    """Number the lines. One that is too long is cut short, but stays too long."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD + 2), ""), start=1):
        rest = line
        while rest and rest[-1] != "\n":
            rest = text.readline(MAX_RECORD)
        # Files that were joined with `cat` have byte-order marks further down too.
        yield number, line.removesuffix("\n").removeprefix("\ufeff")


def _is_blank(line: NumberedText) -> bool:
    return not line[1].strip()


def _join(lines: Iterator[NumberedText]) -> NumberedText:
    number, first = next(lines)
    parts, size = [first], len(first)
    while size <= MAX_RECORD and (line := next(lines, None)):
        parts.append(line[1])
        size += len(line[1]) + 1
    return number, "\n".join(parts)


def _batches(records: Iterable[NumberedText]) -> Iterator[list[NumberedText]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[1]) + _RECORD_COST
        if size >= _CHUNK:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
