"""Sheets and CSV files with running text in a column: their delimiter, header and that column."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from spacy_nerstack.corpus.formats.header import TITLE_LINES
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row

HEAD_CHARACTERS = 200_000
# Thai to Myanmar, Khmer, kana and Han: scripts that put no spaces between words.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_RUNNING_TEXT = re.compile(rf"\s*\S+\s+\S+\s+\S|.*?[{UNSPACED}]{{6}}")
_LONGEST_NAME = 60


def csv_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    """Each row with the line on which it starts. Raises csv.Error, which names that line."""
    csv.field_size_limit(2**31 - 1)
    reader, line = csv.reader(lines, delimiter=delimiter, strict=True), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"not valid CSV from line {line} on ({error})") from None


def find_delimiter(head: str) -> str | None:
    """The one that gives nearly all rows of a file's start the same number of cells, if any."""
    csv.field_size_limit(2**31 - 1)
    shares = {}
    for delimiter in "\t;,":
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
        widths = [len(row) for row in islice(reader, SAMPLE_LINES) if "".join(row).strip()]
        if len(head) >= HEAD_CHARACTERS:
            del widths[-1:]  # It is cut short.
        if len(widths) > 1:
            ((width, count),) = Counter(widths).most_common(1)
            share = count / (len(widths) - widths.index(width))  # Without the titles above.
            if width > 1 and share >= 0.9 and 2 * count > len(widths):
                shares[delimiter] = share
    return max(shares, key=shares.__getitem__, default=None)


def cell(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def text_columns(rows: Sequence[Row]) -> list[int]:
    """The columns in which most filled cells hold several words, the fullest first."""
    sizes = {}
    for column in range(max(map(len, rows), default=0)):
        cells = [text for row in rows if (text := cell(row, column))]
        if 2 * sum(bool(_RUNNING_TEXT.match(text)) for text in cells) > len(cells):
            sizes[column] = sum(map(len, cells))
    return sorted(sizes, key=lambda column: -sizes[column])


def find_names(rows: Sequence[Row]) -> int | None:
    """The header: the first row, below any titles, that is filled about as far as any other."""
    filled = [[text for text in map(str.strip, row) if text] for row in rows[:TITLE_LINES]]
    most = max(map(len, filled), default=0)
    for i, names in enumerate(filled):
        if names and 3 * len(names) >= 2 * most:
            are_names = all(
                len(name) <= _LONGEST_NAME and len(name.split()) <= 5 and not name.isdigit()
                for name in names
            )
            return i if are_names else None
    return None
