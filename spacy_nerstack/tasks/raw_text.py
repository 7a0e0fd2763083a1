"""Unannotated text, JSONL and sheets as a stream of records, for `tag` and its kin.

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
from spacy_nerstack.tasks.layout import CutFile, Form, KeptFields, Layout

MAX_RECORD = 20_000_000  # In characters, with a JSON record's other fields.
MAX_DEPTH = 500  # Of JSON arrays and objects. Python's parser fails near 1,000.
_CHUNK = 300_000  # Characters: about one of the components' batches.
_RECORD_COST = 100  # A Doc weighs as much as this many characters, even when empty.
_JSON_SUFFIXES, _WORKBOOKS = (".jsonl", ".ndjson", ".json"), (".xlsx", ".xlsm")
# Wrapped prose without blank lines is cut at a sentence's end after so many characters, or else
# anywhere after ten times as many.
_LONGEST_PARAGRAPH = 10_000
_JSON_START = re.compile(r'[\s\ufeff\[]*\{\s*"')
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
    layout: Layout = Layout()
    is_first: bool = True  # Of its file or sheet.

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
    # Text files are whole, while records and rows stay apart, also without a text. A header that is
    # only guessed counts as a row, and a sheet is not guessed at beside one that has `text_key`.
    as_documents: bool = False

    def __post_init__(self) -> None:
        if self.paragraphs and self.whole_files:
            raise ValueError("Give --paragraphs or --whole-files, not both.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}. Try cp1252 or utf-16.") from None

    def table_form(self, source: InputFile) -> Form | None:
        """The kind of table that the file is, if it is one."""
        if self.input_format is not None:
            return None
        if source.suffix in _WORKBOOKS:
            return Form.xlsx
        if _is_parquet(source):
            return Form.parquet
        return Form.csv if source.suffix in (".csv", ".tsv") and not self.whole_files else None

    def chunks(self, source: InputFile) -> Iterator[Chunk]:
        try:
            if (form := self.table_form(source)) in (Form.xlsx, Form.parquet):
                yield from self._table_chunks(source, form)
                return
            with ExitStack() as stack:
                file: Any = sys.stdin.buffer
                if source.path != STDIN:
                    file = stack.enter_context(source.path.open("rb"))
                elif self.as_documents:  # A reader of its own can peek at the pipe's start.
                    stack.callback((file := io.BufferedReader(file)).detach)
                data, ending = file, source.path.suffix.lower()
                if ending in COMPRESSED:
                    if not file.peek(1):
                        raise EOFError(f"it is empty, which no whole {ending} file is")
                    data = COMPRESSED[ending][1](file)
                start = b"" if data is sys.stdin.buffer else data.peek(1024)[:1024]
                if kind := _not_text(start):
                    yield Chunk(source.name, [(1, "")], source.size(), kind)
                    return
                # Bytes that do not decode are kept, so that they spoil one record only.
                text = io.TextIOWrapper(data, self.encoding, errors="surrogateescape")
                stack.callback(text.detach)
                cut, end = self._cut(source, text, start), 0
                cut = cut._replace(layout=cut.layout.with_encoding(self.encoding, start))
                for chunk in _chunks(source.name, cut):
                    begin, end = end, file.tell() if file.seekable() else 0
                    yield chunk._replace(n_bytes=end - begin)
        except UnreadableFile:
            raise
        except (OSError, ValueError, csv.Error, *DAMAGED) as error:
            cause = str(getattr(error, "strerror", None) or error).removesuffix(".")
            raise UnreadableFile(f"Cannot read {source.path}: {cause}.") from error

    def _table_chunks(self, source: InputFile, form: Form | None) -> Iterator[Chunk]:
        from spacy_nerstack.tasks.parquet import parquet_texts
        from spacy_nerstack.tasks.sheet_input import workbook_texts

        n_bytes, path = source.size(), source.path
        tables = (
            workbook_texts(path, self) if form == Form.xlsx else [("", parquet_texts(path, self))]
        )
        for sheet, cut in tables:
            for chunk in _chunks(source.name + sheet, cut):
                yield chunk._replace(n_bytes=n_bytes)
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

    def _cut(self, source: InputFile, text: io.TextIOWrapper, start: bytes) -> CutFile:
        if self.table_form(source):
            text.reconfigure(newline="")  # Offsets into a cell count its carriage returns.
            return self._csv_rows(_ended_lines(text))
        is_json = self.input_format == InputFormat.jsonl
        if self.input_format is None:
            opening = start.decode(self.encoding, "ignore") if self.as_documents else ""
            is_json = source.suffix in _JSON_SUFFIXES or bool(_JSON_START.match(opening))
        if (self.whole_files or self.as_documents) and not is_json:
            text.reconfigure(newline="")  # Offsets into the file count its carriage returns.
            return CutFile(WHOLE, [(1, text.read(MAX_RECORD + 2).removeprefix("\ufeff"))])
        lines: Iterator[NumberedText] = dropwhile(_is_blank, map(_without_end, _ended_lines(text)))
        first = next(lines, (1, ""))
        lines = chain([first], lines)
        is_json |= self.input_format is None and bool(_JSON_START.match(first[1]))
        if is_json and first[1].lstrip().startswith("["):
            raise UnreadableFile(f"{source.path} is a JSON array. `jq -c '.[]'` makes it JSONL.")
        if is_json:
            return CutFile(AS_JSON, filterfalse(_is_blank, lines), Layout(Form.jsonl))
        if self.paragraphs:
            groups = groupby(lines, _is_blank)
            return CutFile(BY_PARAGRAPH, (_join(group) for blank, group in groups if not blank))
        filled = filterfalse(_is_blank, lines)
        return CutFile(BY_LINE, _unwrapped(filled) if self.paragraphs is None else filled)

    def _csv_rows(self, lines: Iterator[NumberedText]) -> CutFile:
        from spacy_nerstack.corpus.formats.sheets import HEAD_CHARACTERS
        from spacy_nerstack.tasks.sheet_input import csv_texts

        head, lines = _peek(lines, HEAD_CHARACTERS)
        if all(map(_is_blank, head)):
            return CutFile(BY_LINE, map(_without_end, filterfalse(_is_blank, lines)))
        start = "".join(f"{line}\n" for _, line in map(_without_end, head))
        return csv_texts((line for _, line in lines), start, self)


def _chunks(name: str, cut: CutFile) -> Iterator[Chunk]:
    """A table has at least one, for its header."""
    batches = _batches(cut.records)
    if cut.layout.form not in (Form.text, Form.jsonl):
        batches = chain([next(batches, [])], batches)
    for number, batch in enumerate(batches):
        is_joined = cut.reading == BY_LINE and any("\n" in text for _, text in batch)
        kept = cut.kept and cut.kept.taken([line for line, _ in batch])
        reading = AS_WRAPPED if is_joined else cut.reading
        yield Chunk(name, batch, 0, None, reading, kept, cut.layout, not number)


def has_fields(source: InputFile) -> bool:
    """Whether its records may have fields beside their text."""
    return source.suffix in (*_JSON_SUFFIXES, *_WORKBOOKS, ".csv", ".tsv") or _is_parquet(source)


def _is_parquet(source: InputFile) -> bool:
    if source.path == STDIN or not source.path.is_file():
        return False
    with source.path.open("rb") as file:
        return source.path.suffix.lower() == ".parquet" or file.read(5) == b"PAR1\x15"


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


def _ended_lines(text: IO[str]) -> Iterator[NumberedText]:
    """Number the lines. One that is too long is cut short, but stays too long."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD + 2), ""), start=1):
        rest = line
        while rest and rest[-1] not in "\r\n":
            rest = text.readline(MAX_RECORD)
        # Files that were joined with `cat` have byte-order marks further down too.
        yield number, line.removeprefix("\ufeff")


def _without_end(line: NumberedText) -> NumberedText:
    return line[0], line[1].rstrip("\r\n")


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
