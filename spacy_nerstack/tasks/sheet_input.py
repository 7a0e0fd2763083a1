"""The texts in a workbook or CSV file that `tag` and `suggest` are given: one for each row."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from spacy_nerstack.corpus.archives import open_inputs
from spacy_nerstack.corpus.formats import excel, sheets
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.options import ReadOptions

NumberedText = tuple[int, str]


def workbook_texts(path: Path, text_key: str) -> Iterator[tuple[str, Iterable[NumberedText]]]:
    """The texts of each sheet, with what to add to the file's name to cite it."""
    file, *others = open_inputs(path)
    if others or not excel.is_workbook(file.data):
        raise ValueError("it is not an Excel workbook")
    found = [
        (findings.path.removeprefix(str(path)), _texts(enumerate(cells.rows, 1), text_key))
        for findings, cells in excel.read_sheets(file, ReadOptions())
    ]
    if all(texts is None for _, texts in found):
        raise ValueError("no column holds running text. Name one with --text-key")
    yield from ((name, texts) for name, texts in found if texts is not None)


def csv_texts(lines: Iterable[str], head: str, text_key: str) -> Iterator[NumberedText] | None:
    """The texts in a CSV file's column. None, with no line taken, if `head` shows no columns."""
    if not (delimiter := sheets.find_delimiter(head)):
        return None
    sample = list(islice(csv.reader(head.splitlines(True), delimiter=delimiter), SAMPLE_LINES))
    if sheets.find_names(sample) is None and delimiter == ",":
        return None  # Sentences that happen to have as many commas.
    if (texts := _texts(sheets.csv_rows(lines, delimiter), text_key)) is None:
        raise ValueError("no column holds running text. Name one with --text-key")
    return texts


def _texts(rows: Iterator[tuple[int, Row]], text_key: str) -> Iterator[NumberedText] | None:
    """From the column that `text_key` names, or else the only one with running text."""
    head = list(islice(rows, SAMPLE_LINES))
    sample = [row for _, row in head]
    header = sheets.find_names(sample)
    names = [] if header is None else [name.strip() for name in sample[header]]
    below = 0 if header is None else header + 1
    columns = [i for i, name in enumerate(names) if name.lower() == text_key.lower()]
    if not columns:
        if text_key != "text":
            return None
        columns = sheets.text_columns(sample[below:])
        if not columns:
            return None
        if len(columns) > 1:
            listed = ", ".join(repr(sheets.cell(names, i)) for i in sorted(columns))
            raise ValueError(f"the columns {listed} all hold text. Name one with --text-key")
        if columns[0] in sheets.text_columns([names]):
            below = 0  # What looked like a header may be a short text.
    rest = chain(head[below:], rows)
    return ((line, row[columns[0]]) for line, row in rest if sheets.cell(row, columns[0]))
