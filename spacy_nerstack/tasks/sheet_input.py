"""The texts in a workbook or CSV file of raw text: one for each row."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from spacy_nerstack.corpus.archives import open_inputs
from spacy_nerstack.corpus.formats import excel, sheets
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.options import plain_name
from spacy_nerstack.tasks.layout import CutFile, Form, KeptFields, Layout, find_columns
from spacy_nerstack.tasks.raw_text import RecordReader

_USUAL_KEY = "text"
_NO_DELIMITER = "\0"

NumberedRow = tuple[int, Row]


class _NoTextsError(ValueError):
    """The sheet has no column that could be meant."""


def workbook_texts(path: Path, reader: RecordReader) -> Iterator[tuple[str, CutFile]]:
    """The texts of each sheet, with what to add to the file's name to cite it."""
    file, *others = open_inputs(path)
    if others or not excel.is_workbook(file.data):
        raise ValueError("it is not an Excel workbook")
    found, errors, workbook = [], [], list(excel.read_sheets(file))
    layout = Layout(Form.xlsx, unused=["its comments"] * excel.has_comments(file.data))
    is_named = [_named_header(s.cells.rows, [reader.text_key]) is not None for s in workbook]
    for number, (sheet, has_key) in enumerate(zip(workbook, is_named, strict=True), 1):
        name, rows = sheet.findings.path.removeprefix(str(path)), sheet.cells.rows
        if name and reader.as_documents:  # A title may be a patient's name.
            name = f", sheet {number}"
        try:
            if sheet.is_hidden:
                raise _NoTextsError("it is hidden")
            if reader.as_documents and any(is_named) and not has_key:
                raise _NoTextsError(f"it has no column {reader.text_key!r}")
            found.append((name, _texts(list(enumerate(rows, 1)), iter(()), reader, layout)))
        except _NoTextsError as error:
            errors.append(error)
            unread = CutFile(f"not at all, as {error}", (), Layout(Form.xlsx, is_passed_over=True))
            found.append((f", sheet {sheet.title}", unread))
    if len(errors) == len(found):
        raise errors[0] if errors else ValueError("it is empty")
    yield from found


def csv_texts(lines: Iterable[str], head: str, reader: RecordReader) -> CutFile:
    """The texts in a column of a CSV file, which starts with `head`."""
    delimiter = sheets.find_delimiter(head, [reader.text_key])
    if delimiter == "," and _is_prose(head, reader.text_key):
        delimiter = None
    if delimiter or _is_quoted(head):
        rows = sheets.csv_rows(lines, delimiter or _NO_DELIMITER, head)
    else:
        rows = enumerate(([line.rstrip("\r\n")] for line in lines), 1)
    layout = Layout(Form.csv, delimiter=delimiter or ",")
    return _texts(list(islice(rows, 10 * SAMPLE_LINES)), rows, reader, layout)


def _named_header(rows: Sequence[Row], names: Sequence[str]) -> int | None:
    """The row that has one of these names, unless that looks like a value of its column."""
    header = sheets.find_names(rows, names)
    if header is None or any(sum(map(bool, row)) > 1 for row in rows[:header]):
        return None
    others = [row for row in rows[header:SAMPLE_LINES] if row != rows[header]]
    for column, name in enumerate(rows[header]):
        is_value = any(sheets.cell(row, column) == name for row in others)
        if plain_name(name) in map(plain_name, names) and not is_value:
            return header
    return None


def _sure_header(rows: Sequence[Row], names: Sequence[str]) -> int | None:
    """A header is copied and quoted, so a row that may be a record must not pass for one."""
    if (header := _named_header(rows, names)) is not None:
        return header
    are_names = bool(rows) and all(cell.strip().isidentifier() for cell in rows[0])
    return 0 if are_names and sheets.heads_numbers(rows, 0) else None


def _is_prose(head: str, text_key: str) -> bool:
    """Whether these are sentences that happen to have as many commas, each with its space."""
    is_spaced = all(", " in line for line in head.splitlines()[:SAMPLE_LINES] if line.strip())
    return is_spaced and sheets.find_names(sheets.first_rows(head, ","), [text_key]) is None


def _is_quoted(head: str) -> bool:
    """Whether a file of one column has its quotation marks as CSV does, and not as speech."""
    try:
        return bool(list(sheets.csv_rows(io.StringIO(head, newline=""), _NO_DELIMITER, head)))
    except csv.Error as error:
        return len(head) >= sheets.HEAD_CHARACTERS and "end of data" in str(error)


def _texts(
    head: Sequence[NumberedRow], rest: Iterator[NumberedRow], reader: RecordReader, layout: Layout
) -> CutFile:
    """From the column that the reader names, or else the only one with text."""
    sample, text_key = [row for _, row in head], reader.text_key
    header = sheets.find_names(sample, [text_key])
    if reader.as_documents:
        header = _sure_header(sample, [text_key, *reader.keep_fields])
    names = [name.strip() for name in sample[header]] if header is not None else []
    below = 0 if header is None else header + 1

    def title(column: int) -> str:
        return repr(name) if (name := sheets.cell(names, column)) else str(column + 1)

    columns = [i for i, name in enumerate(names) if plain_name(name) == plain_name(text_key)]
    if not columns and text_key.isdigit() and int(text_key):
        columns = [int(text_key) - 1]
    unseen = []
    if not columns and text_key != _USUAL_KEY:
        raise _NoTextsError(f"it has no column {text_key!r}, which --text-key names")
    if not columns:
        columns = _likeliest_columns(sample[below:])
        if not columns:
            raise _NoTextsError("no column holds text")
        if len(columns) > 1:
            listed = ", ".join(map(title, sorted(columns)))
            raise ValueError(f"the columns {listed} all hold text. Name one with --text-key")
        name = sheets.cell(names, columns[0])
        if sheets.RUNNING_TEXT.match(name) and not sheets.heads_numbers(sample, below - 1):
            below, names = 0, []  # What looked like a header may be a short text.
        unseen = [
            i for i in range(len(names)) if not any(sheets.cell(r, i) for r in sample[below:])
        ]

    places = find_columns(reader.keep_fields, names, columns[0])
    kept = KeptFields(dict.fromkeys(places), list(places.values()), {})
    width = max(map(len, sample), default=0)
    unused = [f"the column {title(i)}" for i in range(width) if i not in (*kept.places, columns[0])]
    unused += ["the rows above its header"] * any(map(any, sample[: max(below - 1, 0)]))
    names += [""] * (columns[0] + 1 - len(names) if names else 0)

    def texts() -> Iterator[tuple[int, str]]:
        for line, row in chain(head[below:], rest):
            for i in (i for i in unseen if sheets.RUNNING_TEXT.match(sheets.cell(row, i))):
                listed = f"{title(columns[0])} and, from line {line} on, {title(i)}"
                raise ValueError(f"the columns {listed} hold text. Name one with --text-key")
            if reader.as_documents and names and "".join(row[len(names) :]).strip():
                # Part of the text would be lost, or would pass for a field that is kept.
                raise ValueError(f"line {line} has more cells than the header. Quote its text")
            is_filled = sheets.cell(row, columns[0])
            if is_filled or (reader.as_documents and "".join(row).strip()):
                kept.by_line[line] = [sheets.cell(row, place) for place in kept.places]
                yield line, row[columns[0]] if is_filled else ""

    layout = layout._replace(names=names, text_place=columns[0], unused=[*unused, *layout.unused])
    return CutFile(f"by row, from the column {title(columns[0])}", texts(), layout, kept)


def _likeliest_columns(rows: Sequence[Row]) -> list[int]:
    """Those of mostly running text, or else those with any, or else those with any letter."""
    columns = range(max(map(len, rows), default=0))
    return (
        sheets.text_columns(rows)
        or [i for i in columns if any(sheets.RUNNING_TEXT.match(sheets.cell(r, i)) for r in rows)]
        or [i for i in columns if any(sheets.cell(row, i)[:1].isalpha() for row in rows)]
    )
