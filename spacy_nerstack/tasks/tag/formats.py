"""The output formats of `tag`: JSON lines, CoNLL columns, and the rows of a sheet."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from math import isnan

import numpy as np
from spacy import attrs
from spacy.tokens import Doc

from spacy_nerstack.corpus.formats.tagged_sheet import COLUMNS, CONTEXT
from spacy_nerstack.doc_io import doc_reader
from spacy_nerstack.sequences import nesting
from spacy_nerstack.tasks.raw_text import JSON_DECODER, BadRecord, Chunk, RawRecord
from spacy_nerstack.tasks.tagger import Row, Tagger

Records = Iterable[RawRecord | BadRecord]
# The columns of a sheet, with their widths in characters.
SHEET_COLUMNS = dict(zip(COLUMNS, (24, 7, 20, 30, 7, 7, 11, 100), strict=True))
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_BEFORE_VALUE = re.compile(r"\s*:\s*")


def json_lines(chunk: Chunk, records: Records, entities: Mapping[int, Sequence[Row]]) -> str:
    """One line for each record. `entities` has those of each good one, by its line."""
    lines, name = [], _to_json(chunk.file)
    for record in records:
        if isinstance(record, BadRecord):
            lines.append(_to_json(record._asdict()) + "\n")
            continue
        # A JSON record's fields are copied as text, so that no number or escape changes.
        if record.json_object is None:
            fields = f'"file": {name}, "line": {record.line}, "text": {_to_json(record.text)}'
        elif "ents" in record.keys:
            fields = ", ".join(field for k, field in _fields(record.json_object) if k != "ents")
        else:
            fields = record.json_object.strip()[1:-1]
        own = entities[record.line]
        more: Iterable[str] = repeat("")
        if chunk.has_lines and "\n" in record.text:
            more = (f', "line": {line}' for line in _own_lines(chunk, record, own))
        found = ", ".join(map(_as_json, own, repeat(record.text), more, strict=False))
        lines.append(f'{{{fields}, "ents": [{found}]}}\n')
    return "".join(lines)


def _fields(json_object: str) -> Iterator[tuple[str, str]]:
    """The key and the whole text of each field of a valid JSON object."""
    end = 0
    while (start := json_object.find('"', end)) >= 0:
        key, end = JSON_DECODER.raw_decode(json_object, start)
        _, end = JSON_DECODER.raw_decode(json_object, _BEFORE_VALUE.match(json_object, end).end())  # type: ignore[union-attr]
        yield key, json_object[start:end]


def _own_lines(chunk: Chunk, record: RawRecord, entities: Sequence[Row]) -> list[int]:
    """The line of the file on which each entity starts."""
    breaks = [match.start() for match in re.finditer("\n", record.text if chunk.has_lines else "")]
    return [record.line + bisect_left(breaks, entity[0]) for entity in entities]


def _as_json(entity: Row, text: str, more: str) -> str:
    start, end, label, value = entity
    rounded = "null" if isnan(value) else int(value * 10_000 + 0.5) / 10_000
    return (
        f'{{"start": {start}, "end": {end}, "label": {_to_json(label)}, '
        f'"text": {_to_json(text[start:end])}, "confidence": {rounded}{more}}}'
    )


def entity_rows(chunk: Chunk, records: Records, entities: Mapping[int, Sequence[Row]]) -> str:
    """A JSON array of `SHEET_COLUMNS` on a line for each entity."""
    rows = []
    for record in (record for record in records if isinstance(record, RawRecord)):
        text, own = record.text, entities[record.line]
        for (start, end, label, value), line in zip(
            own, _own_lines(chunk, record, own), strict=True
        ):
            context = text[max(start - CONTEXT, 0) : end + CONTEXT]
            rounded = None if isnan(value) else round(value, 4)
            rows.append([chunk.file, line, label, text[start:end], start, end, rounded, context])
    return "".join(f"{_to_json(row)}\n" for row in rows)


def conll_lines(tagger: Tagger, docs: Sequence[Doc], *, with_pos: bool) -> str:
    """Word, part of speech and IOB2 tags, with a blank line after each sentence.

    Nested entities have a column for each level, the outermost first.
    """
    reading, n_levels = doc_reader.read_docs(docs), 1 + tagger.n_inner_levels
    tags = np.full((n_levels, len(reading.batch)), "O\t", object)
    tags[-1] = "O\n"
    inside = np.zeros(len(reading.batch) + 1, np.bool_)
    spans = [
        (shift + span.start, shift + span.end, span.label_)
        for doc, shift in zip(docs, reading.offsets.tolist(), strict=False)
        for span in tagger.spans(doc)
    ]
    bounds = reading.token_indices.searchsorted([span[:2] for span in spans]).reshape(-1, 2)
    levels = nesting.depths(bounds).tolist() if n_levels > 1 else [0] * len(spans)
    for (start, end), (_, _, label), level in zip(bounds.tolist(), spans, levels, strict=True):
        if start < end and level < n_levels:
            cell = label + ("\n" if level == n_levels - 1 else "\t")
            tags[level, start], tags[level, start + 1 : end] = f"B-{cell}", f"I-{cell}"
            inside[start + 1 : end] = True
    ends = reading.batch.sentences[1:]
    tags[-1, ends[~inside[ends]] - 1] += "\n"
    cells = [_cells(reading.column(attrs.ORTH), docs[0])]
    if with_pos:
        fine, coarse = reading.column(attrs.TAG), reading.column(attrs.POS)
        cells.append(_cells(np.where(fine, fine, coarse), docs[0]))
    return "".join(np.stack([*cells, *tags], axis=1).ravel().tolist())


def _cells(hashes: np.ndarray, doc: Doc) -> np.ndarray:
    keys, ids = np.unique(hashes, return_inverse=True)
    # A merged token may hold line breaks and tabs.
    strings = (" ".join(doc.vocab.strings[key].split()) or "_" for key in keys.tolist())
    return np.array([f"{string}\t" for string in strings], object)[ids]
