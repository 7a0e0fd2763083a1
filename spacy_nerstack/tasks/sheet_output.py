"""Rows for a spreadsheet, as a workbook or as CSV. No text of the user's becomes a formula."""

import csv
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from spacy_nerstack.corpus.formats.tagged_sheet import FORMULA_STARTS
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import write_words

MOST_ROWS = 1_048_576  # Excel's limit.
_LONGEST_CELL = 32_767  # openpyxl would cut a longer one short.
_NEGATIVE = re.compile(r"-[1-9]\d{0,14}|-\d+\.\d*[1-9]")  # Read as a number, it looks the same.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Cells = Sequence[str | float | None]


class Sheet(NamedTuple):
    title: str
    rows: Iterable[Cells]
    widths: Sequence[int]  # Of the columns, in characters.


def csv_lines(rows: Iterable[Cells], delimiter: str = ",", ending: str = "\r\n") -> Iterator[str]:
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter, lineterminator=ending)
    for row in rows:
        writer.writerow(f"'{cell}" if _is_formula(cell) else cell for cell in row)
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def write_csv(file: IO[bytes], rows: Iterable[Cells]) -> None:
    """Write rows as CSV, with the byte-order mark by which Excel knows UTF-8."""
    file.write("\ufeff".encode())
    for line in csv_lines(rows, ending="\n" if file.isatty() else "\r\n"):
        write_words(file, line.encode(errors="backslashreplace"))


def write_workbook(file: IO[bytes], sheets: Iterable[Sheet]) -> None:
    """The first row of each sheet stays in view."""
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    with scratch_folder() as scratch:
        try:
            for sheet in sheets:
                _fill(book.create_sheet(sheet.title), sheet, scratch)
        finally:
            book.save(file)  # Also on failure, since only this closes the temporary files.


def _fill(page: Any, sheet: Sheet, scratch: Path) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    page.freeze_panes = "A2"
    for column, width in enumerate(sheet.widths, 1):
        page.column_dimensions[get_column_letter(column)].width = width

    def text_cell(text: str) -> WriteOnlyCell:
        if len(text) > _LONGEST_CELL:
            raise ValueError(f"A cell holds {_LONGEST_CELL:,} characters at most. Write JSONL.")
        cell = WriteOnlyCell(page, _NOT_XML.sub(" ", text))
        cell.data_type = "s"
        return cell

    cells = ([text_cell(c) if isinstance(c, str) else c for c in row] for row in sheet.rows)
    header = next(cells, [])
    # With its first row openpyxl starts a temporary file, and it takes no folder for that.
    usual, tempfile.tempdir = tempfile.tempdir, str(scratch)
    try:
        page.append(header)
    finally:
        tempfile.tempdir = usual
    for number, row in enumerate(cells, 2):
        if number > MOST_ROWS:
            raise ValueError(f"A sheet holds {MOST_ROWS:,} rows at most. Write a .csv file.")
        page.append(row)


def _is_formula(cell: object) -> bool:
    return (
        isinstance(cell, str) and cell.startswith(FORMULA_STARTS) and not _NEGATIVE.fullmatch(cell)
    )
