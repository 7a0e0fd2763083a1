"""Excel workbooks (.xlsx): each visible sheet as rows of text, as if it had been saved as CSV."""

import datetime
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from spacy_nerstack.corpus.archives import LoadedFile
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.table import SplitLines
from spacy_nerstack.corpus.options import ReadOptions

MOST_CELLS = 20_000_000  # with the empty ones before each row's last, which cost nothing to store


def is_workbook(data: bytes) -> bool:
    if not data.startswith(b"PK\x03\x04"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_sheets(file: LoadedFile, options: ReadOptions) -> Iterator[tuple[Findings, SplitLines]]:
    """The sheets that are neither hidden nor empty."""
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
    for title, values in sheets.items():
        name = f"{file.path}, sheet {title}" if len(sheets) > 1 else file.path
        findings = Findings(name, strict=options.strict, unit="row")
        rows = [[_cell_text(v, n, findings) for v in row] for n, row in enumerate(values, 1)]
        # The table may start in any column.
        used = sorted({i for row in rows for i, cell in enumerate(row) if cell})
        rows = [[row[i] if i < len(row) else "" for i in used] if any(row) else [] for row in rows]
        yield findings, SplitLines(rows, range(1, len(rows) + 1), ",")


def _load(data: bytes) -> dict[str, list[tuple]] | None:
    """Each sheet's values by its title, or None if there are too many."""
    import openpyxl

    sheets, n_cells = {}, 0
    with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # some writers declare them wrongly
            rows, width = [], 1
            for row in sheet.iter_rows(values_only=True):
                rows.append(row)
                width = max(width, len(row))
                if n_cells + width * len(rows) > MOST_CELLS:
                    return None
            n_cells += width * len(rows)
            if any(value is not None for row in rows for value in row):
                sheets[sheet.title] = rows
    return sheets


def _cell_text(value: Any, row: int, findings: Findings) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time):
        findings.note(row, "Excel holds this cell as a date or time, not as it was typed")
        return value.isoformat().removesuffix("T00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)
