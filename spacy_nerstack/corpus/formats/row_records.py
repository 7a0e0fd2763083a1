"""Sheets with a whole text or sentence in each row, and its spans or tags as a list in one cell.

Label Studio's CSV export is one, and so is a data frame of token lists saved as CSV. Each row
becomes the record that JSON would have held.
"""

from collections.abc import Sequence

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats import sheets
from spacy_nerstack.corpus.formats.json_values import TEXT_KEYS, TOKEN_KEYS, Numbered, parse_cell
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.options import ReadOptions, plain_name


def header_names(options: ReadOptions) -> tuple[str, ...]:
    """Names that show a row to be a header."""
    return (options.text_key,) if options.text_key else (*TEXT_KEYS, *TOKEN_KEYS, "annotation_id")


def find_keys(rows: Sequence[Row], options: ReadOptions) -> tuple[int, Row] | None:
    """The header's row and each column's key, if the rows below it hold texts and lists."""
    header = sheets.find_names(rows, header_names(options))
    if header is None:
        return None
    keys, below = [name.strip() for name in rows[header]], rows[header + 1 : SAMPLE_LINES]
    plain = list(map(plain_name, keys))
    if "annotation_id" in plain:
        return header, plain
    lists = {i for row in below for i, cell in enumerate(row[: len(keys)]) if _holds_list(cell)}
    if not set(plain) & set(map(plain_name, header_names(options))):
        texts = [i for i in sheets.text_columns(below) if i < len(keys) and i not in lists]
        if not texts:
            return None
        keys[texts[0]] = plain[texts[0]] = "text"
    return (header, keys) if any(plain[i] not in TEXT_KEYS for i in lists) else None


def _holds_list(cell: str) -> bool:
    """Whether it is a list or an object. A token such as `[1]` or a lone tag is not."""
    value = parse_cell(cell)
    return isinstance(value, list | dict) and (len(value) > 1 or len(cell) > 8)


def rows_as_records(
    rows: Sequence[Row], numbers: Sequence[int], options: ReadOptions, findings: Findings
) -> list[Numbered]:
    """A record for each row, or none if the rows have a token each, or no header."""
    if not (found := find_keys(rows, options)):
        return []
    header, keys = found
    records = []
    for row, line in zip(rows[header + 1 :], numbers[header + 1 :], strict=False):
        if not "".join(row).strip() or row == rows[header]:
            continue
        if "".join(row[len(keys) :]).strip():
            cause = f"{len(row)} cells where the header has {len(keys)}. Quote cells as CSV does."
            raise findings.error(line, cause)
        record = {}
        for number, (key, cell) in enumerate(zip(keys, row + [""] * len(keys), strict=False), 1):
            record[key if key and key not in record else str(number)] = cell
            if cell.startswith('[{"') and isinstance(parse_cell(cell), str):
                cause = f"the list under {key!r} is cut short, or is not JSON or Python."
                raise findings.error(line, cause)
        records.append((line, record))
    return records
