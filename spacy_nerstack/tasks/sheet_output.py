"""Rows for a spreadsheet, as a workbook or as CSV. No text of the user's becomes a formula."""

import csv
import io
import re
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO

from spacy_nerstack.corpus.formats.tagged_sheet import FORMULA_STARTS
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.files.outputs import write_words

MOST_ROWS = 1_048_576  # Excel's limit.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Cells = Sequence[str | float | None]


def write_csv(file: IO[bytes], rows: Iterable[Cells]) -> None:
    """Write rows as CSV, with the byte-order mark by which Excel knows UTF-8."""
    file.write("\ufeff".encode())
    line = io.StringIO()
    writer = csv.writer(line, lineterminator="\n" if file.isatty() else "\r\n")
    for row in rows:
        writer.writerow(f"'{cell}" if _is_formula(cell) else cell for cell in row)
        write_words(file, line.getvalue().encode(errors="backslashreplace"))
        line.seek(0)
        line.truncate()


def write_workbook(file: IO[bytes], rows: Iterable[Cells], widths: Sequence[int]) -> None:
    """Write rows, the first as the header. `widths` are the columns', in characters."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Entities")
    sheet.freeze_panes = "A2"
    for column, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = width

    def text_cell(text: str) -> WriteOnlyCell:
        cell = WriteOnlyCell(sheet, _NOT_XML.sub(" ", text))
        cell.data_type = "s"
        return cell

    cells = ([text_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    header = next(cells)
    with scratch_folder() as scratch:
        # With its first row openpyxl starts a temporary file, and it takes no folder for that.
        usual, tempfile.tempdir = tempfile.tempdir, str(scratch)
        try:
            sheet.append(header)
        finally:
            tempfile.tempdir = usual
        try:
            for number, row in enumerate(cells, 2):
                if number > MOST_ROWS:
                    raise ValueError(
                        f"A sheet holds {MOST_ROWS:,} rows at most. Write a .csv file."
                    )
                sheet.append(row)
        finally:
            book.save(file)  # Also on failure, since only this closes that file.


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(FORMULA_STARTS)
