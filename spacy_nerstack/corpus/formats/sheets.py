"""The one sniffer of sheets with running text: their delimiter, header and column of texts.

The readers of annotation share it with `tag`, `suggest` and `distill`.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from spacy_nerstack.corpus.formats.header import TITLE_LINES
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.options import plain_name
from spacy_nerstack.corpus.tokens import UNSPACED_SCRIPT

HEAD_CHARACTERS = 200_000
RUNNING_TEXT = re.compile(rf"\s*\S+\s+\S+\s+\S|.*?{UNSPACED_SCRIPT.pattern}{{6}}")
_LONGEST_NAME = 60


def csv_rows(lines: Iterable[str], delimiter: str, head: str) -> Iterator[tuple[int, Row]]:
    """Each row with the line on which it starts. Raises csv.Error, which names that line."""
    csv.field_size_limit(2**31 - 1)
    padded = _is_padded(head, delimiter)
    reader, line = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=padded), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"not valid CSV from line {line} on ({error})") from None


def _is_padded(head: str, delimiter: str) -> bool:
    """Whether the file puts a space after each delimiter. Else a cell's first space is its own."""
    first = next((line for line in head.split("\n", TITLE_LINES) if delimiter in line), delimiter)
    return first.count(delimiter) == first.count(f"{delimiter} ")


def first_rows(head: str, delimiter: str) -> list[Row]:
    """The first rows of a file's start, read leniently."""
    csv.field_size_limit(2**31 - 1)
    lines, padded = io.StringIO(head, newline=""), _is_padded(head, delimiter)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded)
    rows = list(islice(reader, SAMPLE_LINES))
    is_cut_short = len(head) >= HEAD_CHARACTERS and 2 < len(rows) < SAMPLE_LINES
    return rows[:-1] if is_cut_short else rows


def find_delimiter(head: str, names: Collection[str] = ()) -> str | None:
    """The one that gives nearly all rows the same number of cells, or sets one of `names` apart."""
    ranks = {}
    for delimiter in filter(head.__contains__, "\t;,"):
        rows = [row for row in first_rows(head, delimiter) if "".join(row).strip()]
        widths, header = list(map(len, rows)), _row_with(rows, names)
        if header is not None and widths[header] > 1:
            ranks[delimiter] = True, -header, widths.count(widths[header])
        elif len(widths) > 1:
            ((width, count),) = Counter(widths).most_common(1)
            share = count / (len(widths) - widths.index(width))  # Without the titles above.
            if width > 1 and share >= 0.9 and 2 * count > len(widths):
                ranks[delimiter] = False, 0, count
    return max(ranks, key=ranks.__getitem__, default=None)


def _row_with(rows: Sequence[Row], names: Collection[str]) -> int | None:
    """The first row that has one of these names in a cell, if only titles stand above it."""
    wanted, widest = set(map(plain_name, names)), 0
    for i, row in enumerate(rows[:TITLE_LINES]):
        filled = [plain_name(text) for text in row if text.strip()]
        if len(filled) > widest and wanted.intersection(filled):
            return i
        widest = max(widest, len(filled))
    return None


def cell(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def text_columns(rows: Sequence[Row]) -> list[int]:
    """The columns in which most filled cells hold several words, the fullest first."""
    sizes = {}
    for column in range(max(map(len, rows), default=0)):
        cells = [text for row in rows if (text := cell(row, column))]
        if 2 * sum(bool(RUNNING_TEXT.match(text)) for text in cells) > len(cells):
            sizes[column] = sum(map(len, cells))
    return sorted(sizes, key=lambda column: -sizes[column])


def find_names(rows: Sequence[Row], known: Collection[str] = ()) -> int | None:
    """The header: the row with a `known` name, or the first that is filled about as far as any."""
    if (named := _row_with(rows, known)) is not None:
        return named
    filled = [[text for text in map(str.strip, row) if text] for row in rows[:TITLE_LINES]]
    most = max(map(len, filled), default=0)
    for i, names in enumerate(filled):
        if names and 3 * len(names) >= 2 * most:
            are_names = all(
                len(name) <= _LONGEST_NAME and len(name.split()) <= 5 and not name.isdigit()
                for name in names
            )
            return i if are_names or heads_numbers(rows, i) else None
    return None


def heads_numbers(rows: Sequence[Row], header: int) -> bool:
    """Whether a row has a word without digits above a column in which every cell has some."""
    for column, name in enumerate(rows[header]):
        below = [text for row in rows[header + 1 : SAMPLE_LINES] if (text := cell(row, column))]
        if below and not re.search(r"\d", name) and all(re.search(r"\d", t) for t in below):
            return column not in text_columns(rows[header + 1 : SAMPLE_LINES])
    return False
