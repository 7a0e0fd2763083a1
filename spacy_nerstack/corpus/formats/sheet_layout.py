"""Which columns of a sheet hold the text, and which its entities' words, labels and offsets.

Message | Person | City                       a column for each label
Text | Entity | Type                          a row for each entity
Text | Entity 1 | Label 1 | Entity 2 | ...    a pair of columns for each
Text | Start | End | Label                    the last two with offsets
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.json_values import parse_cell
from spacy_nerstack.corpus.formats.sheets import cell
from spacy_nerstack.corpus.formats.table import SAMPLE_LINES, Row
from spacy_nerstack.corpus.options import ReadOptions, plain_name
from spacy_nerstack.corpus.quotes import NOTHING, find_words, words_and_label
from spacy_nerstack.corpus.suggestions import MARK_KEY

LIST_MARKS = r"[;|\n；]", r"[,，、]", r"\s(?:/|&|and)\s"
# Matched against a name's letters in lower case.
_NAMES = {
    "start": r"(char|entity|span)?(start|begin)(char|offset|index|pos|position)?",
    "end": r"(char|entity|span)?(end|stop)(char|offset|index|pos|position)?",
    "label": r"(entity|ner)?(label|type|tag)s?|entity(category|class|kind)",
    "category": r"category|class|kind",
    "entity": r"(named)?(entity|entities|mention|span|term|phrase|value|name)(text|name|value)?s?",
}
_AFTER_A_LABEL = re.compile(r"(?<=[)\]])\s*[,;|\n]\s*")
_MOST_LABELS = 50

Paired = Sequence[tuple[str, Row]]  # Each row with its text.


class EntityColumns(NamedTuple):
    """The columns that describe one entity, or one list of them."""

    words: int | None
    label: int | None = None  # Without it, the name of the column of words is the label.
    offsets: tuple[int, int] | None = None

    @property
    def columns(self) -> list[int]:
        return [i for i in (self.words, self.label, *(self.offsets or ())) if i is not None]


def with_texts(rows: Sequence[Row], column: int) -> Iterator[tuple[str, Row]]:
    """Give each row its text. One holds for the rows below that have none, as merged cells do."""
    text = ""
    for row in rows:
        text = row[column] if cell(row, column) else text
        yield text, row


def mentions_in(quote: str, text: str) -> list[tuple[str, str | None]]:
    """The words that one cell lists, each with any label of its own, as in `Oslo (LOC)`.

    A mark parts them only if the text does not have it.
    """
    if isinstance(listed := parse_cell(quote), list) and not find_words(quote, text):
        parts = [str(words) for words in listed]
    elif (
        all(words_and_label(part, text) for part in _AFTER_A_LABEL.split(quote))
        and quote[-1] in ")]"
    ):
        parts = _AFTER_A_LABEL.split(quote)
    else:
        parts = [quote]
        for marks in LIST_MARKS:
            pieces = ([part] if find_words(part, text) else re.split(marks, part) for part in parts)
            parts = [words.strip() for own in pieces for words in own if words.strip()]
    return [words_and_label(part, text) or (part, None) for part in parts]


def find_entity_columns(
    names: Row, paired: Paired, text: int, options: ReadOptions, findings: Findings
) -> list[EntityColumns]:
    """The columns with entities. Any other that quotes the text is logged as a rival."""
    others = [i for i, name in enumerate(names) if i != text and name not in ("", MARK_KEY)]
    others = [i for i in others if not options.ignores(names[i])]
    named = {
        role: [i for i in others if re.fullmatch(pattern, re.sub(r"[\W\d_]", "", names[i].lower()))]
        for role, pattern in _NAMES.items()
    }
    labels = named["label"] or named["category"]
    starts, ends = named["start"], named["end"]
    free = [i for i in others if i not in (*named["label"], *starts, *ends)]
    shares = {i: _quoted_share(paired, i) for i in free}
    quotes = [i for i in free if shares[i] > 1 / 2]
    if starts and len(starts) == len(ends) <= len(labels):
        words = [i for i in quotes if i in named["entity"]] or quotes
        return [
            EntityColumns(words[n] if len(words) == len(starts) else None, labels[n], offsets)
            for n, offsets in enumerate(zip(starts, ends, strict=True))
        ]
    if asked := set(map(plain_name, options.ner_columns or options.spans_keys)):
        chosen = [i for i in others if asked & {plain_name(names[i]), str(i + 1)}]
        if len(chosen) < len(asked):
            raise findings.not_annotation(0, f"a column that you named is not among {names}.")
        rest = [
            i
            for i in chosen
            if not shares.get(i)
            and any(filled := _filled(paired, i))
            and _holds_labels(paired, i, filled)
        ]
        quotes, labels = [i for i in chosen if i not in rest] or chosen, rest or named["label"]
        return [EntityColumns(i, _label_beside(i, quotes, labels)) for i in quotes]
    labels = named["label"] or _unnamed_labels(names, paired, quotes, free, named, findings)
    if len(labels) == 1 and (entities := [i for i in quotes if i in named["entity"]]):
        groups = [EntityColumns(entities[0], labels[0])]
    else:
        groups = [EntityColumns(i, _label_beside(i, quotes, labels)) for i in quotes]
    kept = [group for group in groups if group.label is not None] or groups
    used = [i for group in kept for i in group.columns]
    for i in free if kept else ():
        if i not in used and shares[i] > 1 / 4:
            findings.rival("column", names[i], 0, ",".join(names[own] for own in used))
    return kept


def _label_beside(words: int, quotes: Sequence[int], labels: Sequence[int]) -> int | None:
    """The column of labels that goes with a column of words."""
    if len(quotes) == 1 or not labels:
        return min(labels, key=lambda i: (abs(i - words), -i), default=None)
    beside = words + 1 if min(labels) > min(quotes) else words - 1
    return beside if beside in labels else None


def _unnamed_labels(
    names: Row,
    paired: Paired,
    quotes: Sequence[int],
    free: Sequence[int],
    named: dict[str, list[int]],
    findings: Findings,
) -> list[int]:
    """Columns of labels under other names, which are filled just where their entities are."""
    found = []
    for words in quotes:
        has_words = _filled(paired, words)
        fitting = [i for i in free if i not in quotes and _holds_labels(paired, i, has_words)]
        texts = [text for (text, _), is_filled in zip(paired, has_words, strict=True) if is_filled]
        is_row_each = len(quotes) == 1 and 10 * len(set(texts)) < 9 * len(texts)
        for i in sorted(fitting, key=lambda i: (abs(i - words), -i)):
            numbers = {re.sub(r"\D", "", names[own]) for own in (i, words)}
            is_pair = len(numbers) == 1 and numbers != {""}
            is_in_step = _filled(paired, i) == has_words
            is_named = i in named["category"] and (is_in_step or words in named["entity"])
            if is_row_each or is_pair or is_named or (is_in_step and not all(has_words)):
                found.append(i)
                break
            if is_in_step and len(quotes) == 1 and len({cell(row, i) for _, row in paired}) > 1:
                raise findings.error(
                    0,
                    f"the column {names[i]!r} may hold the labels of {names[words]!r}. Pass "
                    f"--spans-key '{names[words]},{names[i]}' if it does, and else --ignore "
                    f"'{names[i]}'.",
                )
    return found


def _filled(paired: Paired, column: int) -> list[bool]:
    return [cell(row, column).lower() not in NOTHING for _, row in paired]


def _quoted_share(paired: Paired, column: int) -> float:
    """How many of a column's cells are words from their row's text."""
    filled = ((text, cell(row, column)) for text, row in paired)
    sample = list(islice(((t, c) for t, c in filled if c.lower() not in NOTHING), SAMPLE_LINES))
    hits = (
        quote != text.strip() and any(find_words(w, text) for w, _ in mentions_in(quote, text))
        for text, quote in sample
    )
    return sum(hits) / max(len(sample), 1)


def _holds_labels(paired: Paired, column: int, has_words: Sequence[bool]) -> bool:
    cells = [cell(row, column) for (_, row), own in zip(paired, has_words, strict=True) if own]
    is_worded = 10 * sum(value[:1].isalpha() for value in cells) >= 9 * len(cells)
    return is_worded and len(set(cells)) <= _MOST_LABELS
