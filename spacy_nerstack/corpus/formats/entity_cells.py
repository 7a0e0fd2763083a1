"""Sheets as people keep them by hand: a text in one cell, and its entities in the cells beside it.

Where there are no offsets, an entity is every place at which its words stand in the text.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats import tagged_sheet
from spacy_nerstack.corpus.formats.header import SAMPLE_ROWS, role_of
from spacy_nerstack.corpus.formats.json_values import parse_cell, whole_number
from spacy_nerstack.corpus.formats.sheet_layout import (
    LIST_MARKS,
    EntityColumns,
    find_entity_columns,
    mentions_in,
    with_texts,
)
from spacy_nerstack.corpus.formats.sheets import cell, find_names, text_columns
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.options import ReadOptions, plain_name
from spacy_nerstack.corpus.quotes import NOTHING
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText
from spacy_nerstack.corpus.suggestions import (
    MARK_KEY,
    MODEL_LABELLED,
    REMARK_COLUMNS,
    quoted_mark,
    screen_by_mark,
    sheet_mark,
)
from spacy_nerstack.corpus.tags import label_key

EXPECTED = (
    "this looks like text without entity tags or spans. Under a header, give each label a "
    "column that quotes the entities of the row's text, or give each entity a row with the "
    "columns Text, Entity and Label. Colours, bold type and brackets in the text are not read."
)
_WORD_AND_TAG = re.compile(r"\|(O\b|[BIELSU]-\w)")


def is_sheet(rows: Sequence[Row], options: ReadOptions) -> bool:
    """Whether a table has running texts under a header, and cannot be one of tokens with tags."""
    return bool(_find_texts(rows, options)[1])


def _find_texts(rows: Sequence[Row], options: ReadOptions) -> tuple[int, list[int]]:
    """The header's row, and the columns that may hold the texts, the likeliest first."""
    asked = [options.text_key] if options.text_key else []
    header = find_names(rows, asked)
    if header is None or options.token_column is not None:
        return 0, []
    names, below = rows[header], rows[header + 1 : header + SAMPLE_ROWS]
    if tagged_sheet.is_ours(names):
        return header, [len(tagged_sheet.COLUMNS) - 1]
    columns = [i for i, name in enumerate(names) if plain_name(name) in map(plain_name, asked)]
    if not columns:
        columns = [i for i in text_columns(below) if i < len(names)]
        columns = [i for i in columns if not options.ignores(names[i])]
        columns.sort(key=lambda i: role_of(names[i]) not in ("text", "sentence"))
    if not columns or "token" in map(role_of, names) or _has_tags(below[:SAMPLE_LINES], columns[0]):
        return 0, []
    return header, columns


def _has_tags(rows: Sequence[Row], column: int) -> bool:
    """Whether these are tokens with tags: as `word|TAG`, or with many rows of O to each text."""
    n_rows, n_texts = sum(map(any, rows)), len({cell(row, column) for row in rows})
    n_outside = sum("O" in row for row in rows)
    n_joined = sum(any(map(_WORD_AND_TAG.search, row)) for row in rows)
    return 4 * n_joined > n_rows or (4 * n_outside > n_rows and n_outside > 2 * n_texts)


def read_rows(
    rows: Sequence[Row], numbers: Sequence[int], options: ReadOptions, findings: Findings
) -> list[SpannedText]:
    """The texts of a table that `is_sheet`. A text's rows may stand apart."""
    header, columns = _find_texts(rows, options)
    names = [" ".join(name.split()) for name in rows[header]]
    below = [pair for pair in zip(rows, numbers, strict=True) if pair[0] != rows[header]][header:]
    below = [(row, line) for row, line in below if "".join(row).strip()]
    own = [row for row, _ in below]
    if tagged_sheet.is_ours(names):
        findings.note(numbers[header], MODEL_LABELLED)
        names, own = list(tagged_sheet.COLUMNS), tagged_sheet.with_whole_contexts(own)
    for column in columns:
        paired = list(with_texts(own, column))
        if groups := find_entity_columns(names, paired, column, options, findings):
            break
    else:
        raise findings.not_annotation(0, EXPECTED)
    _describe(groups, names, column, numbers[header], findings)
    has_offsets = groups[0].offsets is not None
    marks: dict[str, str] = {}
    items: dict[str, SpannedText] = {}
    for (text, row), (_, line) in zip(paired, below, strict=True):
        if not text:
            findings.note(line, "a row without a text, skipped")
            continue
        # Copies of a text may differ in their blanks. Offsets still hold if none is missing.
        text = text if has_offsets else unicodedata.normalize("NFC", text)
        key = re.sub(r"\s", " ", text).rstrip() if has_offsets else " ".join(text.split())
        item = items.setdefault(key, SpannedText(line, text, [], may_be_unread=True))
        item.quotes_every_mention = not has_offsets or MARK_KEY in names
        if MARK_KEY in names and (mark := cell(row, names.index(MARK_KEY))):
            marks[key] = mark
        for group in groups:
            item.spans += _spans(row, line, item.text, group, names)
    _use_usual_spellings(list(items.values()), findings)
    for key, mark in marks.items():
        spans = items[key].spans
        digests = sheet_mark(spans), quoted_mark((str(span.text), span.label) for span in spans)
        screen_by_mark(items[key], mark, [digests[not has_offsets]], options, findings)
    return list(items.values())


def _spans(
    row: Row, line: int, text: str, group: EntityColumns, names: Row
) -> Iterator[MarkedSpan]:
    words, label = ("" if i is None else cell(row, i) for i in (group.words, group.label))
    words = "" if words.lower() in NOTHING else words
    if group.offsets:
        start, end = (whole_number(cell(row, i) or None) for i in group.offsets)
        if words or label or start is not None or end is not None:
            yield MarkedSpan(start, end, label, words or None, line=line)
        return
    mentions = mentions_in(words, text) if words else []
    if group.label is None:
        labels = [names[group.words or 0]]
    elif isinstance(listed := parse_cell(label), list):
        labels = list(map(str, listed))
    else:
        labels = re.split("|".join(LIST_MARKS), label) if len(mentions) > 1 else [label]
    if len(labels) != len(mentions):  # One label holds for all. Other numbers fit nothing.
        labels = [labels[0] if len(labels) == 1 else ""] * len(mentions)
    for (quote, own), usual in zip(mentions, labels, strict=True):
        yield MarkedSpan(None, None, own or usual.strip(), quote, line=line)


def _use_usual_spellings(items: Sequence[SpannedText], findings: Findings) -> None:
    """Give each label its commonest spelling, such as `Person` for `person` and `Person.`."""
    usual: dict[str, str] = {}
    spellings = {}
    for label, _ in Counter(span.label for item in items for span in item.spans).most_common():
        spellings[label] = usual.setdefault(label_key(label), label)
        if spellings[label] != label:
            findings.note(0, f"the label {label!r} is read as {spellings[label]!r}")
    for item in items:
        item.spans = [span._replace(label=spellings[span.label]) for span in item.spans]


def _describe(
    groups: Sequence[EntityColumns], names: Row, text: int, line: int, findings: Findings
) -> None:
    def listed(columns: Sequence[int | None]) -> str:
        return ", ".join(repr(names[i]) for i in columns if i is not None)

    entities = listed([i for group in groups for i in group.offsets or [group.words]])
    labels = listed([group.label for group in groups])
    message = f"texts read from {listed([text])}, entities from {entities}"
    if MARK_KEY not in names:  # We laid such a sheet out ourselves.
        findings.note(line, f"{message}, labels from {labels}" if labels else message)
    used = {text, *(i for group in groups for i in group.columns)}
    ours = (MARK_KEY, *REMARK_COLUMNS) if MARK_KEY in names else ()
    unused = (name for i, name in enumerate(names) if i not in used and name not in ours)
    findings.pass_over("column", filter(None, unused))
