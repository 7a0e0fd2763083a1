"""From a table of tokens to a record: its sentences, documents, words, tags and entities."""

import re
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats import conllu
from spacy_nerstack.corpus.formats.column_roles import (
    PLACEHOLDERS,
    ColumnRoles,
    account_for_columns,
    find_roles,
    misc_key,
)
from spacy_nerstack.corpus.formats.table import DOCUMENT_MARK, PIECE_TAGS, TokenTable, is_word_piece
from spacy_nerstack.corpus.options import ReadOptions, plain_name
from spacy_nerstack.corpus.record import LabelledRange, Record
from spacy_nerstack.corpus.tags import NOT_ANNOTATED, UD_TAGS, decode_tags

LONGEST_LIKELY_SENTENCE = 200
# What some corpora attach to every token, and the pattern of a token that has it.
_AFFIXES = {
    "a prefix": re.compile(r"[A-Za-z][\w-]{1,15}:(.+)"),  # en:Oslo
    "a language suffix": re.compile(r"(.+)[-_:][a-z]{2}"),  # Oslo-en
    "its place in a word": re.compile(r"(.)\d{1,2}"),  # 北0 京1
}


def read_columns(table: TokenTable, options: ReadOptions, findings: Findings) -> Record:
    if not table.rows:
        return Record()
    known = {*map(plain_name, table.names), *map(str, range(1, len(table.rows[0]) + 1))}
    if options.spans_keys and known.issuperset(map(plain_name, options.spans_keys)):
        options = replace(options, ner_column=options.spans_key)
    if len(options.ner_columns) > 1:
        return _read_layers(table, options, findings)
    roles = find_roles(table, options, findings)
    account_for_columns(table, [roles], options, findings)
    return _read_layer(table, roles, options, findings)[0]


def _read_layers(table: TokenTable, options: ReadOptions, findings: Findings) -> Record:
    """The spans of every entity column. The first column says which tokens are known."""
    first, *others = (replace(options, ner_column=name) for name in options.ner_columns)
    layers = [find_roles(table, first, findings)]
    record, lines = _read_layer(table, layers[0], first, findings)
    spans = record.entities
    for own in others:
        # What the other columns share with the first has been reported.
        log = Findings(findings.path, strict=findings.strict, unit=findings.unit)
        layers.append(find_roles(table, own, log))
        layer, _ = _read_layer(table, layers[-1], own, log)
        findings.add_new(log)
        spans = spans + layer.entities
        record.unknown_inside += [LabelledRange(i, i + 1, "") for i in layer.unknown]
    account_for_columns(table, layers, options, findings)
    record.entities, record.layered = [], {span: lines[span.start] for span in spans}
    return record


def _read_layer(
    table: TokenTable, roles: ColumnRoles, options: ReadOptions, findings: Findings
) -> tuple[Record, list[int]]:
    """The record with the entities of one column, and each token's line."""
    words = _without_affix(table.column(roles.token), table.lines[0], findings)
    entity_tags = _entity_tags(table, roles, options, findings)
    documents = _number_runs(table, table.document_starts, roles.named.get("document"))
    sentences = _number_sentences(table, roles)

    keep = ~np.isin(sentences, sentences[table.ragged])
    misc = roles.named.get("misc")
    spaces = None if misc is None else conllu.misc_spaces(table.column(misc))
    if "id" in roles.named:
        conllu.keep_only_words(table.column(roles.named["id"]), keep, spaces, entity_tags)
    if entity_tags and roles.ner in (None, misc) and "O" not in entity_tags and "_" in entity_tags:
        # Where a treebank writes O, a token without the key is unknown. Others mark only entities.
        findings.note(table.lines[0], "MISC has no O tag; tokens without a tag are read as O")
        entity_tags = ["O" if tag == "_" else tag for tag in entity_tags]
    if entity_tags and not PIECE_TAGS.isdisjoint(entity_tags):
        _join_word_pieces(words, entity_tags, keep, table.lines, findings)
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
        sources=[findings.source(lines[start]) for start in starts],
        document_starts=_run_starts(documents[keep]),
    )
    if table.document_starts or "document" in roles.named or documents.any():
        numbers = range(1, len(record.document_starts) + 1)
        record.document_names = [f"{findings.path} #{number}" for number in numbers]
    if len(starts) == 1 and len(lines) > LONGEST_LIKELY_SENTENCE:
        findings.note(lines[0], "no empty rows or sentence ids, so the file is one sentence")
    if roles.pos is not None:
        universal = roles.pos == roles.named.get("upos")
        record.tags = _pos_tags(tokens_of(table.column(roles.pos)), universal, lines, findings)
    if entity_tags is None:
        record.unknown = list(range(len(lines)))
        return record, lines
    entity_tags = tokens_of(entity_tags)
    if len(starts) == len(lines) > 2 and any(tag.startswith("I-") for tag in entity_tags):
        raise findings.error(
            lines[0], "every token is a sentence of its own. Remove the empty rows between tokens."
        )
    if "" in entity_tags and "O" not in entity_tags and any(entity_tags) and not options.tag_names:
        # People who fill in a sheet mark the entities, and leave the other cells empty.
        findings.note(lines[entity_tags.index("")], "the file has no O tag; empty cells read as O")
        entity_tags = [tag or "O" for tag in entity_tags]
    record.entities, record.unknown = decode_tags(entity_tags, starts, lines, options, findings)
    if record.unknown and record.entities and "O" not in entity_tags and not options.tag_names:
        message = "the file has no O tag; tokens without a tag are unknown, not outside entities"
        findings.note(lines[record.unknown[0]], message)
    return record, lines


def _join_word_pieces(
    words: list[str], tags: list[str], keep: np.ndarray, lines: list[int], findings: Findings
) -> None:
    first = 0
    for i, row in enumerate(zip(words, tags, strict=True)):
        if i and is_word_piece(row):
            words[first] += row[0][2:]
            keep[i] = False
            findings.note(lines[i], "a word piece is joined to its word")
        else:
            first = i


def _without_affix(words: list[str], line: int, findings: Findings) -> list[str]:
    """The words without an affix that all of them have, which no running text does."""
    for kind, pattern in _AFFIXES.items():
        if all(pattern.fullmatch(word) or not word for word in words):
            bare = [word and pattern.sub(r"\1", word) for word in words]
            if len(set(bare)) > 2 and any(map(str.isalpha, bare)):
                findings.note(line, f"every token has {kind}; {words[0]!r} read as {bare[0]!r}")
                return bare
    return words


def _number_sentences(table: TokenTable, roles: ColumnRoles) -> np.ndarray:
    """A rising number for each row's sentence."""
    starts, column = table.sentence_starts, roles.named.get("sentence")
    if "misc" in roles.named and "id" not in roles.named:  # HIPE marks the last token
        cells = table.column(roles.named["misc"])
        starts = starts + [i for i, cell in enumerate(cells, 1) if "EndOfSentence" in cell]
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
    return conllu.misc_entity_tags(table.column(misc), misc_key(options), table.lines[0], findings)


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
                findings.fault(
                    line, f"{tag!r} is not a UD part of speech", counts_against_file=False
                )
    return ["" if tag in missing else tag for tag in cells] if missing else cells
