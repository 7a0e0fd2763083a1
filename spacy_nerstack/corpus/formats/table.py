"""From the text of a column, CSV, CoNLL-U or word|TAG file to rows of cells."""

import csv
import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, count
from operator import itemgetter, methodcaller
from statistics import mode
from typing import NamedTuple

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.header import CONLLU_NAMES, find_header, role_of
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.tags import NOT_ANNOTATED, has_scheme, is_entity_tag

SAMPLE_LINES = 200
MOST_COLUMNS = 16_384  # As in Excel.
PIECE_TAGS = frozenset({"X", "-100", "[PAD]"})
DOCUMENT_MARK = "-DOCSTART-"
_DECLARED_COLUMNS = re.compile(r"^#\s*global\.columns\s*=(.*)", re.MULTILINE)
_KEY_VALUE_COMMENT = re.compile(r"#\s*\w[\w. ]* = ")
_NEW_DOCUMENT = re.compile(r"#\s*(newdoc\b|(\w+:)?document_id\s*=)")
# Only ASCII blanks part columns: a no-break space belongs to its token.
_WORD = re.compile(r"[^ \t]+")

Row = list[str]


@dataclass
class TokenTable:
    """Token rows of one width. Starts are row numbers, and may repeat or lie past the end."""

    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    names: Sequence[str] = ()
    sentence_starts: list[int] = field(default_factory=list)
    document_starts: list[int] = field(default_factory=list)
    ragged: list[int] = field(default_factory=list)  # rows whose sentences are to be left out

    def column(self, index: int, limit: int | None = None) -> list[str]:
        cells = list(map(itemgetter(index), self.rows[:limit]))
        return [cell.strip(" ") for cell in cells] if " " in "".join(cells) else cells


class SplitLines(NamedTuple):
    """Every line of a file or row of a worksheet as cells, before any is given a meaning."""

    rows: list[Row]
    numbers: Sequence[int]  # the line on which each row starts
    delimiter: str
    names: Sequence[str] = ()  # column names that the file declares outside its rows
    distinct: Collection[Row] = ()  # each row once, if equal lines share one


def read_table(text: str, options: ReadOptions, findings: Findings) -> TokenTable:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.replace("\n\ufeff", "\n").split("\n")  # files joined by cat keep their marks
    declared = _DECLARED_COLUMNS.search(text, 0, 2000)
    delimiter = _choose_delimiter(lines)
    split = _split(text, lines, delimiter, findings)
    names = re.findall(r"[^\s,;\"]+", declared[1]) if declared else []
    return build_table(split._replace(names=names), options, findings)


def has_tag_column(text: str) -> bool:
    """Whether most lines end with an entity tag, and some of those have a scheme's letter."""
    lasts = [re.split(r"[\s,;|]", line.strip())[-1] for line in text.splitlines() if line.strip()]
    tags = list(filter(is_entity_tag, lasts))
    return 2 * len(tags) > len(lasts) and has_scheme(tags)


def build_table(split: SplitLines, options: ReadOptions, findings: Findings) -> TokenTable:
    """Set the header, comments, empty rows and document marks apart from the token rows."""
    rows, numbers, delimiter, names, _ = split
    if max(map(len, split.distinct or rows), default=0) > MOST_COLUMNS:
        first = next(i for i, row in enumerate(rows) if len(row) > MOST_COLUMNS)
        raise findings.error(numbers[first], f"over {MOST_COLUMNS:,} columns, which is the limit.")
    table = TokenTable(names=names)
    first = 0
    header = None if names else find_header(rows, options, spreadsheet=delimiter in ",;")
    if header is not None:
        table.names, first = [name.strip() for name in rows[header]], header + 1
        if any(map(any, rows[:header])):
            findings.note(numbers[header], "read as the header; the lines above it are skipped")
        elif not any(map(role_of, table.names)):
            findings.note(numbers[header], "read as the header")
    width = _width(rows[first:], table.names, delimiter)

    # Nearly every row is a plain token row. Only the others are looked at, one by one.
    # Blanks, "#" and "-" all sort before ".".
    heading = table.names[0] if table.names else None
    unusual = {
        id(row)
        for row in split.distinct or rows
        if len(row) != width or (row[0] < "." and _needs_a_look(row)) or row[0] == heading
    }
    others = compress(count(), map(unusual.__contains__, map(id, rows)))
    evidence = _RowEvidence(rows[first:], width, delimiter)
    wrong_widths = []
    for i in [*(i for i in others if i >= first), len(rows)]:
        table.rows += rows[first:i]
        table.lines += numbers[first:i]
        first = i + 1
        if i == len(rows):
            break
        row, line = rows[i], delimiter.join(rows[i])
        if not "".join(row).strip():
            table.sentence_starts.append(len(table.rows))
        elif row[0].startswith(DOCUMENT_MARK) or _NEW_DOCUMENT.match(line):
            table.document_starts.append(len(table.rows))
        elif row != table.names and not evidence.is_comment(row, line):
            if delimiter == "\t" and len(row) > width == sum(map(bool, row)):
                row = list(filter(None, row))  # columns lined up with several tabs
            if delimiter == " " and len(row) > width > 1 and evidence.starts_label(row[width - 1]):
                findings.note(numbers[i], "a label with a space in it")
                row = [*row[: width - 1], " ".join(row[width - 1 :])]
            if len(row) < width or "".join(row[width:]).strip():
                wrong_widths.append(len(row))
                table.ragged.append(len(table.rows))
                row = [""] * width
            table.rows.append(row[:width])
            table.lines.append(numbers[i])
    _report_ragged(table, wrong_widths, options, findings)
    if not table.names and width >= 10 and all(row[0][:1].isdigit() for row in table.rows[:5]):
        table.names = CONLLU_NAMES
    return table


def is_word_piece(row: Sequence[str]) -> bool:
    """Whether the row is BERT's `##ne X`: the rest of a word, with no tag of its own."""
    return row[0].startswith("##") and row[0][2:3].isalnum() and row[-1].strip() in PIECE_TAGS


def _needs_a_look(row: Row) -> bool:
    return row[0].startswith(("#", DOCUMENT_MARK)) or not "".join(row).strip()


def _choose_delimiter(lines: list[str]) -> str:
    """The first delimiter that sets entity tags apart, or else that most lines have."""
    sample = [
        line
        for line in lines[:SAMPLE_LINES]
        if line.strip(" \t,;") and not line.startswith(("# ", DOCUMENT_MARK))
    ] or [line for line in lines if line.strip()][:SAMPLE_LINES]
    if 2 * sum("\t" in line for line in sample) > len(sample) and "\t" in "".join(sample[-2:]):
        return "\t"
    items = [item for line in sample for item in _WORD.findall(line)]
    if 2 * sum("|" in item[1:] for item in items) > len(items):
        return "|"
    tagged = {
        delimiter: sum(
            any(is_entity_tag(cell.strip(' "')) for cell in re.split(pattern, line)[1:])
            for line in sample
        )
        for delimiter, pattern in {"\t": "\t", ";": ";", ",": ",", " ": "[ \t]"}.items()
    }
    if 4 * max(tagged.values()) > len(sample):
        return max(tagged, key=lambda delimiter: tagged[delimiter])
    return next((d for d in "\t;," if 2 * sum(d in line for line in sample) > len(sample)), " ")


def _split(text: str, lines: list[str], delimiter: str, findings: Findings) -> SplitLines:
    if delimiter == "|":
        return SplitLines(*_split_word_tag_lines(lines), delimiter)
    if delimiter == " " or (delimiter == "\t" and not _is_quoted(text)):
        # Most lines recur, so equal lines share one row, which saves both time and memory.
        split = _WORD.findall if delimiter == " " else methodcaller("split", "\t")
        distinct = dict.fromkeys(lines)
        row_of = dict(zip(distinct, map(split, distinct), strict=True))
        if delimiter == " " and ("\n " in text or "\n\t" in text):
            width = mode(len(row) for row in row_of.values() if row) if text.strip() else 0
            for line, row in row_of.items():
                if row and len(row) == width - 1 and line[0] in " \t":
                    row.insert(0, "")  # the token is itself a blank
        shared = list(map(row_of.__getitem__, lines))
        return SplitLines(shared, range(1, len(lines) + 1), delimiter, (), row_of.values())
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    rows: list[Row] = []
    try:
        for row in reader:
            if reader.line_num > len(rows) + 1:
                raise csv.Error("a quoted cell runs past the end of its line")
            rows.append(row)
    except csv.Error as error:
        cause = f'not valid CSV ({error}). A token that is a quotation mark is written """".'
        raise findings.error(len(rows) + 1, cause) from None
    return SplitLines(rows, range(1, len(rows) + 1), delimiter)


def _is_quoted(text: str) -> bool:
    """Whether tab-separated text came from a CSV writer: in other files, " is a plain token."""
    if '"' not in text or '\n"\t' in text or '\t"\t' in text:
        return False
    return bool(re.search(r'"O"(\t|$)|(^|\t)"[^"\t\n]*(""|[,;])[^\t\n]*"\t', text, re.MULTILINE))


def _split_word_tag_lines(lines: list[str]) -> tuple[list[Row], list[int]]:
    """Rows from `word|TAG` or `word|POS|TAG`, a sentence to a line unless each has one token."""
    items = list(map(_WORD.findall, lines))
    bars = mode(item.count("|", 1) for line in items for item in line)
    sentence_end: list[Row] = [[]] if 20 * sum(len(n) > 1 for n in items) > len(items) else []
    rows: list[Row] = []
    numbers: list[int] = []
    for number, line in enumerate(items, 1):
        if line and line[0] == "#":
            line = [" ".join(line)]
        new = [item.rsplit("|", bars) for item in line] + sentence_end or [[]]
        rows += new
        numbers += [number] * len(new)
    return rows, numbers


def _width(rows: list[Row], names: Sequence[str], delimiter: str) -> int:
    """The header's number of cells, or the usual number, less columns that are always empty."""
    sample = [row for row in rows[:SAMPLE_LINES] if "".join(row).strip()]
    tokens = [row for row in sample if not row[0].startswith(("#", DOCUMENT_MARK))] or sample
    width = len(names) or mode(list(map(len, tokens)) or [1])
    if delimiter == "\t" and not names:
        filled = {sum(map(bool, row)) for row in tokens}
        last_filled = {max(i for i, cell in enumerate(row) if cell) for row in tokens}
        if len(filled) == 1 < len(last_filled):  # columns lined up with several tabs
            return filled.pop()
    while width > 1 and not any(names[width - 1 :]):
        if any(len(row) >= width and row[width - 1].strip() for row in rows):
            break
        width -= 1
    return width


class _RowEvidence:
    """What the other rows say about an unusual one."""

    def __init__(self, rows: list[Row], width: int, delimiter: str) -> None:
        self.rows, self.width, self.delimiter = rows, width, delimiter

    @cached_property
    def _last_cells(self) -> set[str]:
        return {row[-1] for row in self.rows if row and not row[0].startswith("#")}

    @cached_property
    def _ends_with_tags(self) -> bool:
        return has_scheme(self._last_cells)

    @cached_property
    def _starts_with_index(self) -> bool:
        firsts = [row[0][:1] for row in self.rows[:SAMPLE_LINES] if row and row[0][:1] != "#"]
        return self.width > 2 and "".join(firsts).isdigit()

    def starts_label(self, cell: str) -> bool:
        """Whether it is like the `B-Street` of `B-Street Address`: a tag that ends no row."""
        return cell != "O" and is_entity_tag(cell) and cell not in self._last_cells

    def is_comment(self, row: Row, line: str) -> bool:
        """Tells `# a remark` from the tokens `#` and `#Oslo`, which come with their tags."""
        if not row[0].startswith("#") or (len(row) == self.width and is_word_piece(row)):
            return False
        if not any(row[1:]) or _KEY_VALUE_COMMENT.match(line) or self._starts_with_index:
            return True
        if len(row) != self.width:
            filled = [cell for cell in row if cell]
            return not is_entity_tag(filled[-1]) or len(filled) > self.width + 1
        if any(map(is_entity_tag, row[1:])):
            return False
        if row[0] == "#" and any(" " in cell.strip() for cell in row[1:]):
            return True
        if row[-1] in NOT_ANNOTATED:
            return False
        if row[0].startswith("# "):
            return True
        is_suspect = self._ends_with_tags or (self.delimiter == " " and row[0] == "#")
        return is_suspect and row[-1] not in self._last_cells


def _report_ragged(
    table: TokenTable, widths: list[int], options: ReadOptions, findings: Findings
) -> None:
    """Note or refuse the table's ragged rows. `widths` has the number of cells that each had."""
    for row, n in zip(table.ragged, widths, strict=True):
        width = len(table.rows[row])
        cause = f"{n} {'column' if n == 1 else 'columns'} where the file has {width}"
        if options.skip_ragged:
            findings.note(table.lines[row], f"{cause}; sentence left out")
            continue
        hint = " (does its token hold the space or comma that parts columns?)" if n > width else ""
        starts = sorted({0, *table.sentence_starts} - {len(table.rows)})
        spoilt = {bisect_right(starts, i) for i in table.ragged}
        # A table with no empty rows may still have a column that tells its sentences apart.
        some_left = len(spoilt) < len(starts) or (len(starts) == 1 and width > 2)
        advice = ", or leave its sentence out with --skip-ragged" if some_left else ""
        raise findings.error(table.lines[row], f"{cause}{hint}. Correct the row{advice}.")
