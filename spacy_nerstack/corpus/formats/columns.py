"""From a table of tokens to a record. CoNLL-U is such a table, with named columns."""

import re
from itertools import compress, pairwise

import numpy as np

from spacy_nerstack.corpus.formats.column_roles import PLACEHOLDERS, ColumnRoles, find_roles
from spacy_nerstack.corpus.formats.table import DOCUMENT_MARK, TokenTable
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.record import Findings, Record
from spacy_nerstack.corpus.tags import NOT_ANNOTATED, UD_TAGS, decode_tags

LONGEST_LIKELY_SENTENCE = 200
_MISC_ENTITY = re.compile(
    # Under other keys, or none, the value must be a tag: CorefUD has its own use for Entity=.
    r"(?:^|\|)(?:(?i:name|ner?)=|(?i:entity=|ent=|ner_?tag=)?(?=O$|O\||[BIELSU]-))([^|]*)"
)
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")


def read_columns(table: TokenTable, options: ReadOptions, findings: Findings) -> Record:
    if not table.rows:
        return Record()
    roles = find_roles(table, options, findings)
    words = table.column(roles.token)
    entity_tags = _entity_tags(table, roles, options, findings)
    documents = _number_runs(table, table.document_starts, roles.named.get("document"))
    sentences = _number_sentences(table, roles)

    keep = ~np.isin(sentences, sentences[table.ragged])
    spaces = _spaces(table, roles)
    if "id" in roles.named:
        _drop_ranges_and_empty_nodes(table.column(roles.named["id"]), keep, spaces)
    if "" in words or DOCUMENT_MARK in words:
        marks = np.array([word == DOCUMENT_MARK for word in words])
        documents += np.cumsum(marks)
        keep &= ~marks
        for i in [i for i, word in enumerate(words) if not word and keep[i]]:
            keep[i] = False
            if entity_tags is None or entity_tags[i] == "O" or entity_tags[i] in NOT_ANNOTATED:
                findings.note(table.lines[i], "empty token dropped")
            else:
                findings.fault(table.lines[i], f"an empty token is tagged {entity_tags[i]}")

    kept = None if keep.all() else keep.tolist()

    def tokens_of(cells: list) -> list:
        return cells if kept is None else list(compress(cells, kept))

    lines = tokens_of(table.lines)
    starts = _run_starts((sentences + documents)[keep])
    record = Record(
        words=tokens_of(words),
        spaces=spaces and tokens_of(spaces),
        sentence_starts=starts,
        document_starts=_run_starts(documents[keep]),
    )
    if len(starts) == 1 and len(lines) > LONGEST_LIKELY_SENTENCE:
        findings.note(lines[0], "no empty rows or sentence ids, so the file is one sentence")
    if roles.pos is not None:
        universal = roles.pos == roles.named.get("upos")
        record.tags = _pos_tags(tokens_of(table.column(roles.pos)), universal, lines, findings)
    if entity_tags is None:
        record.unknown = list(range(len(lines)))
        return record
    entity_tags = tokens_of(entity_tags)
    if len(starts) == len(lines) > 2 and any(tag.startswith("I-") for tag in entity_tags):
        raise findings.error(
            lines[0], "every token is a sentence of its own. Remove the empty rows between tokens."
        )
    record.entities, record.unknown = decode_tags(entity_tags, starts, lines, options, findings)
    if record.unknown and record.entities and "O" not in entity_tags and not options.tag_names:
        message = "the file has no O tag; tokens without a tag are unknown, not outside entities"
        findings.note(lines[record.unknown[0]], message)
    return record


def _number_sentences(table: TokenTable, roles: ColumnRoles) -> np.ndarray:
    starts, column = table.sentence_starts, roles.named.get("sentence")
    if column is None and "id" in roles.named and not any(0 < i < len(table.rows) for i in starts):
        # With no empty rows, an id that repeats names the sentence; one that counts starts anew.
        ids = table.column(roles.named["id"])
        if 2 * sum(a == b or not b for a, b in pairwise(ids)) >= len(ids):
            column = roles.named["id"]
        else:
            starts = [i for i, name in enumerate(ids) if name == ids[0]]
    return _number_runs(table, starts, column)


def _number_runs(table: TokenTable, starts: list[int], column: int | None) -> np.ndarray:
    """A rising number for each row's sentence or document, by its id column or else by marks."""
    if column is not None and any(ids := table.column(column)):
        filled = [i for i, name in enumerate(ids) if name]  # an id may stand on its first row only
        starts = [b for a, b in pairwise(filled) if ids[a] != ids[b]]
    opens = np.zeros(len(table.rows) + 1, dtype=np.int64)
    opens[starts] = 1
    return np.cumsum(opens[:-1])


def _run_starts(numbers: np.ndarray) -> list[int]:
    return np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()


def _entity_tags(
    table: TokenTable, roles: ColumnRoles, options: ReadOptions, findings: Findings
) -> list[str] | None:
    misc = roles.named.get("misc")
    if roles.ner not in (None, misc):
        cells = table.column(roles.ner)
        # CoNLL-U Plus writes * for "annotated, and nothing here".
        outside = {"*": "O"} if "FORM" in table.names else {}
        clean = {cell: outside.get(cell, cell.strip()) for cell in set(cells)}
        return cells if clean.keys() == set(clean.values()) else [clean[cell] for cell in cells]
    if misc is None or str(options.ner_column) == "0":
        return None
    cells = table.column(misc)
    found = {cell: match[1] for cell in set(cells) if (match := _MISC_ENTITY.search(cell))}
    if not found:
        return None
    # Where a treebank writes O, a token without the key is unknown. Others mark only entities.
    unmarked = "_" if "O" in found.values() else "O"
    if unmarked == "O" and len(found) < len(set(cells)):
        findings.note(table.lines[0], "MISC has no O tag; tokens without a tag are read as O")
    return [found.get(cell, unmarked) for cell in cells]


def _spaces(table: TokenTable, roles: ColumnRoles) -> list[bool] | None:
    if "misc" not in roles.named:
        return None
    spaces = ["SpaceAfter=No" not in cell for cell in table.column(roles.named["misc"])]
    return None if all(spaces) else spaces


def _drop_ranges_and_empty_nodes(
    ids: list[str], keep: np.ndarray, spaces: list[bool] | None
) -> None:
    """Keep CoNLL-U's words, and give the last word of `2-3 al` the spacing of the whole."""
    special = set(filter(_RANGE_OR_EMPTY_NODE.fullmatch, set(ids)))
    if "1" not in ids:  # ids such as 4-1 for sentence and token: every row is a word
        return
    for i in [i for i, name in enumerate(ids) if name in special]:
        keep[i] = False
        if spaces and "-" in ids[i]:
            first, last = map(int, ids[i].split("-"))
            if 0 <= (end := i + last - first + 1) < len(spaces):
                spaces[end] = spaces[i]


def _pos_tags(cells: list[str], universal: bool, lines: list[int], findings: Findings) -> list[str]:
    kinds = set(cells)
    missing = kinds & PLACEHOLDERS
    if not universal and not kinds - missing <= UD_TAGS:
        missing -= {"-"}  # other tag sets give a dash this tag
    foreign = kinds - UD_TAGS - missing if universal else set()
    if foreign and 2 * sum(tag in foreign for tag in cells) > len(cells):
        findings.note(lines[0], "UPOS does not hold UD tags; they are kept as fine-grained tags")
    elif foreign:
        missing |= foreign
        for line, tag in zip(lines, cells, strict=True):
            if tag in foreign:
                findings.fault(line, f"{tag!r} is not a UD part of speech", in_entities=False)
    return ["" if tag in missing else tag for tag in cells] if missing else cells
