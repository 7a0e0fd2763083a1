"""Excel workbooks (.xlsx): each visible sheet as rows of text, as if it had been saved as CSV."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import compress, count, repeat
from operator import is_not
from typing import Any, NamedTuple

from spacy_nerstack.corpus.archives import LoadedFile
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.table import SplitLines

MOST_CELLS = 20_000_000  # In the columns that are in use.
_MOST_PADDED_CELLS = 10 * MOST_CELLS  # openpyxl gives each row up to its last formatted cell.
_ESCAPED_CONTROL = re.compile(r"_x(000[1-9A-F]|001[0-9A-F])_", re.IGNORECASE)


def is_workbook(data: bytes) -> bool:
    if not data.startswith(b"PK\x03\x04"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "xl/workbook.xml" in archive.namelist()


def has_comments(workbook: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return any("comment" in name.lower() for name in archive.namelist())


class Sheet(NamedTuple):
    title: str
    is_hidden: bool
    cells: SplitLines
    findings: Findings


def read_sheets(file: LoadedFile, *, strict: bool = False) -> Iterator[Sheet]:
    """The sheets that are not empty. A hidden one comes without its cells."""
    try:
        sheets = _load(file.data)
    except (
        zipfile.BadZipFile,
        zlib.error,
        SyntaxError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise Findings(file.path).error(0, f"the workbook is damaged ({error}).") from None
    if sheets is None:
        cause = f"more than {MOST_CELLS:,} cells, which is the limit. Save the sheets as CSV."
        raise Findings(file.path).error(0, cause)
    n_shown = sum(rows is not None for rows in sheets.values())
    for title, values in sheets.items():
        name = f"{file.path}, sheet {title}" if n_shown > 1 else file.path
        findings = Findings(name, strict=strict, unit="row")
        # The table may start in any column.
        used = sorted(set().union(*values or ()))
        rows = [
            [_cell_text(row.get(i), number, findings) for i in used] if row else []
            for number, row in enumerate(values or (), 1)
        ]
        yield Sheet(title, values is None, SplitLines(rows, range(1, len(rows) + 1), ","), findings)


def _load(data: bytes) -> dict[str, list[dict[int, Any]] | None] | None:
    """By its title, each visible sheet's filled cells. None if there are too many."""
    import openpyxl

    sheets: dict[str, list[dict[int, Any]] | None] = {}
    n_cells = n_padded = 0
    with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                sheets[sheet.title] = None
                continue
            sheet.reset_dimensions()  # some writers declare them wrongly
            rows, used = [], set[int]()
            for row in sheet.iter_rows(values_only=True):
                filled = compress(count(), map(is_not, row, repeat(None)))
                rows.append({i: row[i] for i in filled if row[i] != ""})
                used.update(rows[-1])
                n_padded += len(row)
                n_own = max(len(used), 1) * len(rows)
                if n_cells + n_own > MOST_CELLS or n_padded > _MOST_PADDED_CELLS:
                    return None
            if used:
                n_cells, sheets[sheet.title] = n_cells + n_own, rows
    return sheets


def _cell_text(value: Any, row: int, findings: Findings) -> str:
    if value is None or isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time):
        findings.note(row, "Excel holds this cell as a date or time, not as it was typed")
        return value.isoformat().removesuffix("T00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)
