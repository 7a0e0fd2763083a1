"""Which column of a table holds what: as the user says, else by name, else by content."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.header import SAMPLE_ROWS, role_of
from spacy_nerstack.corpus.formats.table import TokenTable
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.tags import (
    NOT_ANNOTATED,
    PHRASE_CHUNK,
    UD_TAGS,
    are_entity_tags,
    has_scheme,
    is_entity_tag,
)

PLACEHOLDERS = NOT_ANNOTATED | {"-X-"}
FEWEST_ROWS_TO_JUDGE = 5
_NOT_TOKENS = {"upos", "pos", "ner", "label", "sentence", "document", "id", "misc"}


@dataclass
class ColumnRoles:
    """Column numbers from 0, or None where the table has no such column."""

    token: int
    pos: int | None
    ner: int | None
    named: dict[str, int]  # by the roles of `header.role_of`


def misc_key(options: ReadOptions) -> str | None:
    """The key that `--ner-column MISC:KEY` names."""
    column, _, key = str(options.ner_column).partition(":")
    return key if key and column.lower() == "misc" else None


def find_roles(table: TokenTable, options: ReadOptions, findings: Findings) -> ColumnRoles:
    evidence = _ColumnEvidence(table, options, findings)
    token = evidence.chosen(options.token_column, "--token-column")
    ner = evidence.chosen("misc" if misc_key(options) else options.ner_column, "--ner-column")
    pos = evidence.chosen(options.pos_column, "--pos-column")
    if token is None:
        token = evidence.token_column(ner)
    if token in (ner, pos):
        cause = f"column {token + 1} cannot hold both tokens and tags. Pass --token-column."
        raise findings.error(evidence.line, cause)
    free = [i for i in evidence.columns if i not in (token, ner, pos)]
    if options.ner_column is None:
        # A column of nothing but O is the entities' only if no other is.
        marked = [
            i for i in free if evidence.values(i).keys() != {"O"} or {*table.column(i)} - {"O"}
        ]
        for columns in (marked, free):
            if (
                ner := evidence.ner_column(columns, token, numeric=bool(options.tag_names))
            ) is not None:
                break
        if ner is not None and any(evidence.roles) and evidence.roles[ner : ner + 1] == [None]:
            findings.note(0, f"entities read from the column {table.names[ner]!r}")
    if options.pos_column is None:
        pos = evidence.pos_column([i for i in free if i != ner], token, ner)
    if ner is None and pos is None and "misc" not in evidence.named:
        advice = " If a column holds them, pass --ner-column or --pos-column."
        advice = advice if evidence.width > 1 else ""
        raise findings.not_annotation(
            evidence.line,
            f"{table.rows[0][-1][:60]!r} is not an entity tag, and no column reads as entity tags "
            f"or parts of speech.{advice}",
        )
    return ColumnRoles(token, pos, ner, evidence.named)


def account_for_columns(
    table: TokenTable, layers: Sequence[ColumnRoles], options: ReadOptions, findings: Findings
) -> None:
    """Log each filled column that is not read, as a rival if it holds entity tags too."""
    evidence, roles = _ColumnEvidence(table, options, findings), layers[0]
    marks = (roles.named.get(role) for role in ("sentence", "document", "id", "misc"))
    used = {roles.token, roles.pos, *(layer.ner for layer in layers), *marks}

    def title(column: int) -> str:
        return "".join(table.names[column : column + 1]) or str(column + 1)

    for i in range(evidence.width):
        if i in used or not (values := evidence.values(i)):
            continue
        findings.pass_over("column", [title(i)])
        # HIPE's finer and metonymic layers are passed over, as the manual says.
        is_open = options.ner_column is None and i in evidence.columns and title(i)[:3] != "NE-"
        has_entities = is_open and values.keys() - {"O"} and are_entity_tags(values)
        if has_entities and roles.ner is not None and table.column(i) != table.column(roles.ner):
            findings.rival("column", title(i), evidence.line, title(roles.ner))


class _ColumnEvidence:
    """What a table's names and first rows say about each of its columns."""

    def __init__(self, table: TokenTable, options: ReadOptions, findings: Findings) -> None:
        self.table, self.findings = table, findings
        self.width, self.line = len(table.rows[0]), table.lines[0]
        self.columns = [
            i
            for i in range(self.width)
            if not any(map(options.ignores, (str(i + 1), *table.names[i : i + 1])))
        ]
        names = enumerate(table.names[: self.width])
        self.roles = [role_of(name) if i in self.columns else None for i, name in names]
        self.named = {role: self.roles.index(role) for role in self.roles if role}
        self._values: dict[int, Counter[str]] = {}

    def values(self, column: int) -> Counter[str]:
        """How often each value occurs among a column's first filled cells."""
        if column not in self._values:
            for limit in (SAMPLE_ROWS, None):
                values = Counter(self.table.column(column, limit))
                for placeholder in (*PLACEHOLDERS, "*"):
                    del values[placeholder]
                if values:
                    break
            self._values[column] = values
        return self._values[column]

    def is_numeric(self, column: int) -> bool:
        values = self.values(column)
        return bool(values) and all(value.isdigit() for value in values)

    def _counts_up(self, column: int) -> bool:
        """Whether the numbers rise until they start again, as indexes do and numerals do not."""
        numbers = [int(cell) for cell in self.table.column(column, SAMPLE_ROWS) if cell.isdecimal()]
        # A title or a note may stand in the column too.
        if not self.is_numeric(column) and 10 * len(numbers) <= 8 * self.values(column).total():
            return False
        return 2 * sum(1 < b < a for a, b in pairwise(numbers)) < max(1, len(numbers) - 1)

    def chosen(self, choice: int | str | None, option: str) -> int | None:
        if choice is None or str(choice) == "0":
            return None
        names = [name.lower() for name in self.table.names[: self.width]]
        if str(choice).lower() in names:
            return names.index(str(choice).lower())
        if str(choice).isdigit() and int(choice) <= self.width:
            return int(choice) - 1
        known = f", named {', '.join(self.table.names)}" if names else " and no header"
        raise self.findings.error(
            self.line, f"{option} is {choice}, but the file has {self.width} columns{known}."
        )

    def _holds_ids(self, column: int) -> bool:
        """Whether a column has rising numbers, names such as s1-4, or one name for many rows."""
        cells = self.table.column(column, SAMPLE_ROWS)
        if self._counts_up(column):
            return True
        if self.is_numeric(column) or len(cells) < FEWEST_ROWS_TO_JUDGE:
            return False
        patterns = {re.sub(r"\d+", "0", cell) for cell in self.values(column)}
        if len(patterns) == 1 and "0" in min(patterns):
            return True
        repeats = sum(a == b != "" for a, b in pairwise(cells))
        return (
            self.width > 2 and 3 * repeats > 2 * len(cells) and not self._holds_entity_tags(column)
        )

    def token_column(self, ner: int | None) -> int:
        """The column named for tokens, else the first that holds neither ids nor tags."""
        for role in ("token", "text"):
            if role in self.named:
                return self.named[role]
        columns = [i for i in self.columns if not _NOT_TOKENS & set(self.roles[i : i + 1])]
        is_long = len(self.table.rows) >= FEWEST_ROWS_TO_JUDGE
        while columns and (is_long or columns[0] < self.width - 2) and self._holds_ids(columns[0]):
            self.named["id"] = self.roles.index("id") if "id" in self.roles else columns[0]
            del columns[0]
        if columns and (columns[0] == ner or self._holds_entity_tags(columns[0])):
            # The tag comes first. Of the other columns, words are the most varied.
            rest = [i for i in columns[1:] if not self._holds_entity_tags(i)]
            if rest and (columns[0] == ner or len(rest) == len(columns) - 1):
                return max(rest, key=lambda i: (not self.is_numeric(i), len(self.values(i))))
            if len(columns) == 1:
                columns = []
        if not columns:
            raise self.findings.error(
                self.line, "no column holds tokens, only ids and tags. Add a column of words."
            )
        first = columns[0]
        if first < self.width - 2 and self.values(first).total() < len(self.table.rows[:20]) / 2:
            raise self.findings.error(
                self.line, f"column {first + 1} is mostly empty. Pass --token-column."
            )
        return first

    def ner_column(self, free: list[int], token: int, *, numeric: bool) -> int | None:
        named = [i for i in free if self.roles[i:][:1] == ["ner"]]
        if len(named) == 1:
            return named[0]
        free = [i for i in free if self.roles[i:][:1] not in (["pos"], ["upos"], ["misc"])]
        found = named or [i for i in free if self._holds_entity_tags(i)]
        if len(found) > 1:
            # CoNLL-2003's order: phrase chunks, then entities.
            rest = [i for i in found if not any(map(PHRASE_CHUNK.fullmatch, self.values(i)))]
            if len(rest) != 1:
                numbers = " and ".join(str(i + 1) for i in found)
                names = ", ".join(name for i in found for name in self.table.names[i : i + 1])
                raise self.findings.error(
                    self.line,
                    f"columns {numbers} each hold entity tags{names and f' ({names})'}. "
                    "Choose one with --ner-column, or "
                    f"for nested entities all, as in --ner-column {numbers.replace(' and ', ',')} "
                    f"(the tokens are read from column {token + 1}; see --token-column).",
                )
            return rest[0]
        if found:
            return found[0]
        last = self.named.get("label", self.columns[-1])
        if last not in free or not (values := self.values(last)):
            return None
        # Bare labels, bare B and I, ids, or a faulty column: decoding will say what is wrong.
        ids = self.is_numeric(last) and (numeric or "label" in self.named or self.width == 2)
        bare = 5 * values["O"] >= values.total() or values.keys() <= set("BIOESLU")
        return last if ids or bare or has_scheme(values) or self._marks_few(last) else None

    def _marks_few(self, column: int) -> bool:
        """Whether a few words recur in a mostly empty column, as labels under a header do."""
        cells, values = self.table.column(column, SAMPLE_ROWS), self.values(column)
        recurs = "label" in self.named or 3 * len(values) <= values.total()
        is_worded = all(value[0].isalpha() for value in values)
        return bool(self.table.names) and 3 * cells.count("") > len(cells) and recurs and is_worded

    def _holds_entity_tags(self, column: int) -> bool:
        values = self.values(column)
        return 2 * sum(n for tag, n in values.items() if is_entity_tag(tag)) > values.total()

    def pos_column(self, free: list[int], token: int, ner: int | None) -> int | None:
        for role in ("upos", "pos"):
            column = self.named.get(role)
            if column in free and any(row[column] not in PLACEHOLDERS for row in self.table.rows):
                return column
        if "upos" in self.named or "pos" in self.named:
            return None
        free = [i for i in free if self.values(i) and not self.is_numeric(i)]
        if universal := [i for i in free if self.values(i).keys() <= UD_TAGS]:
            return universal[0]
        if any(self.roles):
            free = [i for i in free if self.roles[i:][:1] == ["label"]]
        found = [
            i
            for i in free
            if token < i < (ner or self.width)
            and not self._holds_entity_tags(i)
            and not self._echoes(i, token)
        ]
        if found and ner is None:
            # With no entity column to vouch for the file, the column must look like a tag set:
            # values that recur, and none that dominates as the outside tag would.
            values = self.values(found[0])
            if not (2 * len(values) <= values.total() > 2 * max(values.values())):
                return None
        if len(found) > 1 or (found and ner is None):
            message = f"column {found[0] + 1} read as parts of speech (see --pos-column)"
            self.findings.note(self.line, message)
        return found[0] if found else None

    def _echoes(self, column: int, token: int) -> bool:
        """Whether the cells mostly begin as their words do, like lemmas and unlike tags."""
        pairs = [
            (row[token][:2].lower(), row[column][:2].lower())
            for row in self.table.rows[:SAMPLE_ROWS]
            if row[token].isalpha()
        ]
        return 2 * sum(word == cell for word, cell in pairs) > len(pairs)
