"""Spreadsheets with a whole text or sentence in each row, and its spans or tags in one cell.

Label Studio's CSV export is one, and so is a data frame of token lists saved as CSV. Each row
becomes the record that JSON would have held.
"""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.header import TITLE_LINES, role_of
from spacy_nerstack.corpus.formats.json_values import TEXT_KEYS, TOKEN_KEYS, Numbered
from spacy_nerstack.corpus.formats.sheets import HEAD_CHARACTERS
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.tags import is_entity_tag

_LIST_START = re.compile(r"""\[\s*(?:[\[({'"]|-?\d+[\s,]+-?\d)""")
# A quick test, which spares most column files three passes of a CSV reader.
_HEADER_CELL = re.compile(
    rf"""(?:^|[\r,;\t])[ "]*(?:{"|".join(TEXT_KEYS + TOKEN_KEYS)}|token|word|annotation_id)\b""",
    re.IGNORECASE | re.MULTILINE,
)
_SCALAR = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|-?\d+"""
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:(?:{_SCALAR})\s+)+(?:{_SCALAR})\s*\]")


def read_csv_records(text: str, findings: Findings) -> list[Numbered]:
    """A record for each row of a CSV file, or none if it is no such spreadsheet."""
    sample = text[:HEAD_CHARACTERS]
    if not _HEADER_CELL.search("\n".join(sample.split("\n", TITLE_LINES)[:TITLE_LINES])):
        return []
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    headers = {}
    for delimiter in ",;\t":
        rows = list(islice(_reader(sample, delimiter, strict=False), SAMPLE_LINES))
        if (header := _find_header(rows)) is not None:
            headers[delimiter] = header
    if not headers:
        return []
    # With the wrong delimiter, a data row may split so that it passes for the header.
    reader = _reader(text, min(headers, key=headers.__getitem__), strict=True)
    rows, numbers = [], [1]
    try:
        for row in reader:
            rows.append(row)
            numbers.append(reader.line_num + 1)
    except csv.Error as error:
        raise findings.error(numbers[-1], f"not valid CSV ({error}).") from None
    return rows_as_records(rows, numbers, findings)


def _reader(text: str, delimiter: str, *, strict: bool) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


def _find_header(rows: Sequence[Row]) -> int | None:
    """The row that names a column of texts or tokens, if rows below it hold lists."""
    for i, row in enumerate(rows[:TITLE_LINES]):
        names = set(map(_key, row)) - {""}
        if "annotation_id" in names:
            return i
        if len(names) > 1 and names & {*TEXT_KEYS, *TOKEN_KEYS}:
            return i if _list_columns(row, rows[i + 1 :]) else None
    return None


def _key(name: str) -> str:
    name = name.strip().lower().replace(" ", "_")
    return "tokens" if role_of(name) == "token" and name not in TOKEN_KEYS else name


def _list_columns(names: Row, rows: Sequence[Row]) -> set[int]:
    return {
        i
        for row in rows
        for i, cell in enumerate(row[: len(names)])
        if _key(names[i]) not in TEXT_KEYS and len(cell) > 2 and _holds_list(cell.strip())
    }


def _holds_list(cell: str) -> bool:
    if cell.startswith("{"):
        return isinstance(_as_object(cell), list)
    if _LIST_START.match(cell):
        return _parse_list(cell) is not None
    tags = _split_tags(cell)
    return len(tags) > 2 and "O" in tags and all(map(is_entity_tag, tags))


def _split_tags(cell: str) -> list[str]:
    return cell.replace(",", " ").split()


def rows_as_records(
    rows: Sequence[Row], numbers: Sequence[int], findings: Findings
) -> list[Numbered]:
    """A record for each row, or none if the rows have a token each, or no header."""
    header = _find_header(rows[:SAMPLE_LINES])
    if header is None:
        return []
    names, rows, numbers = rows[header], rows[header + 1 :], numbers[header + 1 :]
    keys = list(map(_key, names))
    lists = _list_columns(names, rows[:SAMPLE_LINES])
    records = []
    for row, line in zip(rows, numbers, strict=False):
        if not "".join(row).strip() or row == names:
            continue
        if "".join(row[len(keys) :]).strip():
            cause = f"{len(row)} cells where the header has {len(keys)}. Quote cells as CSV does."
            raise findings.error(line, cause)
        record: dict = dict(zip(keys, row + [""] * len(keys), strict=False))
        for i, cell in enumerate(map(str.strip, row[: len(keys)])):
            if keys[i] in TEXT_KEYS or not cell:
                continue
            if cell.startswith("[") and (parsed := _parse_list(cell)) is not None:
                record[keys[i]] = parsed
            elif cell.startswith("{"):
                record[keys[i]] = _as_object(cell)
            elif (
                i in lists
                and not cell.startswith("[")
                and any(map(is_entity_tag, _split_tags(cell)))
            ):
                record[keys[i]] = _split_tags(cell)
                _split_sentence(record)
            elif i in lists:
                cause = f"the list under {names[i]!r} is cut short, or is not JSON or Python."
                raise findings.error(line, cause)
        records.append((line, record))
    return records


def _as_object(cell: str) -> object:
    """A cell that holds an object: spaCy's `{"entities": [...]}` stands for its list."""
    parsed = _parse_list(f"[{cell}]")
    if not parsed or not isinstance(parsed[0], dict):
        return cell
    return parsed[0].get("entities", parsed[0])


def _split_sentence(record: dict) -> None:
    """Split a record's tokens into a list, if they are one string."""
    key = next((key for key in (*TOKEN_KEYS, *TEXT_KEYS) if key in record), None)
    if key and isinstance(record[key], str):
        record["tokens"] = record.pop(key).split()


def _parse_list(cell: str) -> list | None:
    """A list as JSON, Python or NumPy writes it. It is parsed, never run."""
    if _NUMPY_ARRAY.fullmatch(cell):  # as Python, its strings would be joined into one
        cell = f"[{', '.join(re.findall(_SCALAR, cell))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = parse(cell)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return value if isinstance(value, list) else None
    return None
