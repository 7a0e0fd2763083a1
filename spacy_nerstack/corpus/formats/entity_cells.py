"""Sheets as people keep them by hand: a text in one cell, and its entities in the cells beside it.

    Message | Person | City          a column for each label
    Text | Entity | Type             a row for each entity
    Text | Start | End | Label       the same with offsets

Where there are no offsets, an entity is every place at which its words stand in the text.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.header import SAMPLE_ROWS, role_of
from spacy_nerstack.corpus.formats.json_values import whole_number
from spacy_nerstack.corpus.formats.sheets import (
    HEAD_CHARACTERS,
    UNSPACED,
    cell,
    csv_rows,
    find_delimiter,
    find_names,
    text_columns,
)
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText
from spacy_nerstack.corpus.suggestions import (
    MARK_KEY,
    MODEL_LABELLED,
    quoted_mark,
    screen_unchanged,
)
from spacy_nerstack.corpus.tags import label_key

EXPECTED = (
    "the sheet has texts, but no cells with their entities. Under a header, give each label a "
    "column that quotes the entities of the row's text, or give each entity a row with the "
    "columns Text, Entity and Label. Colours, bold type and brackets in the text are not read."
)
# Matched against a name's letters in lower case.
_NAMES = {
    "start": r"(char|entity|span)?(start|begin)(char|offset|index|pos|position)?",
    "end": r"(char|entity|span)?(end|stop)(char|offset|index|pos|position)?",
    "label": r"(entity|ner)?(label|type|category|class|tag|kind)",
    "entity": r"(named)?(entity|mention|span|term|phrase|value|name)(text|name|value)?",
}
_NOTHING = {"", "-", "–", "—", "/", "n/a", "none"}
_WORD_CHARACTER = re.compile(rf"[^\W_{UNSPACED}]")
_WORD_AND_TAG = re.compile(r"\|(O\b|[BIELSU]-\w)")
_MOST_LABELS = 50


@dataclass
class _Layout:
    text: int
    quotes: list[int]  # The columns that quote the text.
    label: int | None = None  # Without it, the name of a quoting column is the label.
    offsets: tuple[int, int] | None = None


class _Mention(NamedTuple):
    words: str
    label: str
    line: int


def read_csv(text: str, options: ReadOptions, findings: Findings) -> list[SpannedText]:
    """The texts of a CSV file with entities in cells, or none if it is no such sheet."""
    if not (delimiter := find_delimiter(text[:HEAD_CHARACTERS])):
        return []
    head = csv.reader(io.StringIO(text[:HEAD_CHARACTERS], newline=""), delimiter=delimiter)
    if not _find_layout(list(islice(head, SAMPLE_LINES)), options):
        return []
    try:
        numbers, rows = zip(*csv_rows(io.StringIO(text, newline=""), delimiter), strict=True)
    except csv.Error as error:
        raise findings.error(0, f"{error}.") from None
    return read_rows(rows, numbers, options, findings)


def has_only_texts(rows: Sequence[Row]) -> bool:
    """Whether a sheet is one of texts, and cannot be one of tokens with tags."""
    sample = rows[:SAMPLE_LINES]
    has_tokens = any(role_of(name) == "token" for row in sample for name in row)
    return bool(text_columns(sample)) and not has_tokens and not _has_tags(sample)


def read_rows(
    rows: Sequence[Row], numbers: Sequence[int], options: ReadOptions, findings: Findings
) -> list[SpannedText]:
    """The texts of a sheet with entities in cells, or none. A text's rows may stand apart."""
    if not (found := _find_layout(rows, options)):
        return []
    header, layout = found
    if not layout.offsets:  # A cell may spell its accents otherwise than the text that it quotes.
        rows = [[unicodedata.normalize("NFC", value) for value in row] for row in rows]
    names = [" ".join(name.split()) for name in rows[header]]
    findings.note(numbers[header], _describe(layout, names))
    if "confidence" in names:
        findings.note(numbers[header], MODEL_LABELLED)
    mark_column = names.index(MARK_KEY) if MARK_KEY in names else None
    typed = [] if layout.label is None else [cell(row, layout.label) for row in rows[header + 1 :]]
    spellings = _usual_spellings(typed, findings)
    marks: dict[str, str] = {}
    items: dict[str, SpannedText] = {}
    mentions: dict[str, list[_Mention]] = {}
    below = zip(_with_texts(rows[header + 1 :], layout.text), numbers[header + 1 :], strict=True)
    for (text, row), line in below:
        if not text or row == rows[header]:
            continue
        # Copies of a text may differ in their blanks. Offsets still hold if none is missing.
        key = re.sub(r"\s", " ", text).rstrip() if layout.offsets else " ".join(text.split())
        item = items.setdefault(key, SpannedText(line, text, [], may_be_unread=True))
        if mark_column is not None and (mark := cell(row, mark_column)):
            marks[key], item.may_be_unread = mark, False
        label = None if layout.label is None else spellings[cell(row, layout.label)]
        quotes = {i: cell(row, i) for i in layout.quotes if cell(row, i).lower() not in _NOTHING}
        if not layout.offsets:
            mentions.setdefault(key, []).extend(
                _Mention(words, names[i] if label is None else label, line)
                for i, quote in quotes.items()
                for words in _split(quote, text)
            )
        elif any(bounds := [cell(row, i) for i in layout.offsets]) or label:
            start, end = map(whole_number, bounds)
            quote = next(iter(quotes.values()), None)
            item.spans.append(MarkedSpan(start, end, label, quote, line=line))
    for key, own in mentions.items():
        _place(own, items[key], findings)
        if marks.get(key) == quoted_mark(mention[:2] for mention in own):
            screen_unchanged(items[key], options, findings)
    return list(items.values())


def _usual_spellings(labels: Sequence[str], findings: Findings) -> dict[str, str]:
    """Map each label to its commonest spelling, such as `person` and `Person.` to `Person`."""
    usual: dict[str, str] = {}
    spellings = {}
    for label, _ in Counter(labels).most_common():
        spellings[label] = usual.setdefault(label_key(label), label)
        if spellings[label] != label:
            findings.note(0, f"the label {label!r} is read as {spellings[label]!r}")
    return spellings


def _find_layout(rows: Sequence[Row], options: ReadOptions) -> tuple[int, _Layout] | None:
    """The header's row, and what the columns hold."""
    header = find_names(rows)
    if header is None or options.token_column is not None:
        return None
    names, below = rows[header], rows[header + 1 :]
    columns = [i for i in text_columns(below[:SAMPLE_ROWS]) if i < len(names)]
    if not columns or "token" in map(role_of, names) or _has_tags(below[:SAMPLE_LINES]):
        return None
    text, named = columns[0], _named_columns(names)
    paired = list(_with_texts(below, text))
    others = [i for i in range(len(names)) if i != text and cell(names, i) not in ("", MARK_KEY)]
    if named.keys() >= {"start", "end", "label"}:
        quotes = [i for i in others if i == named.get("entity") and _quotes(paired, i)]
        return header, _Layout(text, quotes, named["label"], (named["start"], named["end"]))
    if chosen := {name.lower() for name in options.ner_columns}:
        quotes = [i for i in others if chosen & {cell(names, i).lower(), str(i + 1)}]
        return (header, _Layout(text, quotes)) if len(quotes) == len(chosen) else None
    quotes = [i for i in others if i != named.get("label") and _quotes(paired, i)]
    if not quotes:
        return None
    if "label" in named and named.get("entity") in quotes:
        return header, _Layout(text, [named["entity"]], named["label"])
    # Under names in any language, a text that has several rows has one for each entity.
    texts = [text for text, row in paired if cell(row, quotes[0])]
    if len(quotes) == 1 and 10 * len(set(texts)) < 9 * len(texts):
        labels = [i for i in others if i != quotes[0] and _holds_labels(paired, i, quotes[0])]
        if "label" in named or labels:
            nearest = min(labels, key=lambda i: (abs(i - quotes[0]), -i), default=None)
            return header, _Layout(text, quotes, named.get("label", nearest))
    return header, _Layout(text, quotes)


def _named_columns(names: Row) -> dict[str, int]:
    letters = [re.sub(r"[\W\d_]", "", name.lower()) for name in names]
    return {
        role: i
        for role, pattern in _NAMES.items()
        for i, name in reversed(list(enumerate(letters)))
        if re.fullmatch(pattern, name)
    }


def _has_tags(rows: Sequence[Row]) -> bool:
    """Whether these are tokens with tags, in columns or as `word|TAG`."""
    tagged = ("O" in row or any(map(_WORD_AND_TAG.search, row)) for row in rows)
    return 4 * sum(tagged) > sum(map(any, rows))


def _with_texts(rows: Sequence[Row], column: int) -> Iterator[tuple[str, Row]]:
    """Give each row its text. One holds for the rows below that have none, as merged cells do."""
    text = ""
    for row in rows:
        text = row[column] if cell(row, column) else text
        yield text, row


def _quotes(paired: Sequence[tuple[str, Row]], column: int) -> bool:
    """Whether most of a column's cells are words from their row's text."""
    filled = ((t, cell(row, column)) for t, row in paired)
    sample = list(islice(((t, c) for t, c in filled if c.lower() not in _NOTHING), SAMPLE_LINES))
    hits = (c != t.strip() and any(_find(words, t) for words in _split(c, t)) for t, c in sample)
    return 2 * sum(hits) > len(sample)


def _holds_labels(paired: Sequence[tuple[str, Row]], column: int, entities: int) -> bool:
    cells = [cell(row, column) for _, row in paired if cell(row, entities)]
    is_worded = 10 * sum(value[:1].isalpha() for value in cells) >= 9 * len(cells)
    return is_worded and len(set(cells)) <= _MOST_LABELS


def _split(quote: str, text: str) -> list[str]:
    """The entities that one cell lists. A mark parts them only if the text does not have it."""
    parts = [quote]
    for marks in (r"[;|\n；]", r"[,，、]"):
        pieces = ([part] if _find(part, text) else re.split(marks, part) for part in parts)
        parts = [words.strip() for own in pieces for words in own if words.strip()]
    return parts


def _find(words: str, text: str) -> list[tuple[int, int]]:
    """Where they stand as whole words: as they are written or, failing that, in another case."""
    pattern = r"\s+".join(map(re.escape, words.split()))
    for flags in (re.NOFLAG, re.IGNORECASE):
        places = (match.span() for match in re.finditer(pattern, text, flags))
        if whole := [place for place in places if not any(_cuts_word(text, i) for i in place)]:
            return whole
    return []


def _cuts_word(text: str, i: int) -> bool:
    return i > 0 and all(_WORD_CHARACTER.match(text, place) for place in (i - 1, i))


def _place(mentions: Sequence[_Mention], item: SpannedText, findings: Findings) -> None:
    """Mark the entities in the text: `York` inside `York Steel` only if it stands nowhere else."""
    places = {words: _find(words, item.text) for words, _, _ in mentions}
    taken = {place for own in places.values() for place in own}
    for words, label, line in mentions:
        if not places[words]:
            findings.fault(line, f"{words[:60]!r} is not in its text as whole words")
            item.complete = False
        free = [
            (start, end)
            for start, end in places[words]
            if not any(a <= start and end <= b and b - a > end - start for a, b in taken)
        ]
        item.spans += [MarkedSpan(*place, label, line=line) for place in free or places[words]]


def _describe(layout: _Layout, names: Row) -> str:
    def listed(columns: Sequence[int]) -> str:
        return ", ".join(repr(names[i]) for i in columns)

    entities = layout.offsets or layout.quotes
    used = {layout.text, layout.label, *entities, *layout.quotes}
    unused = [i for i, name in enumerate(names) if name not in ("", MARK_KEY) and i not in used]
    return (
        f"texts read from {listed([layout.text])}, entities from {listed(entities)}"
        + ("" if layout.label is None else f", labels from {listed([layout.label])}")
        + (f"; not read: {listed(unused)}" if unused else "")
    )
