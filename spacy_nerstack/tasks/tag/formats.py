"""The output formats of `tag`: JSON lines, CoNLL columns, and the rows of a sheet.

In each, the entities are in the span group `key`, or in `doc.ents` if that is None.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from spacy import attrs
from spacy.tokens import Doc

from spacy_nerstack.doc_io import confidence, doc_reader
from spacy_nerstack.sequences import nesting
from spacy_nerstack.tasks.raw_text import JSON_DECODER, BadRecord, RawRecord

# The columns of a sheet, with their widths in characters.
SHEET_COLUMNS = {"file": 24, "line": 7, "label": 20, "entity": 30, "start": 7, "end": 7}
SHEET_COLUMNS |= {"confidence": 11, "context": 100}
_CONTEXT = 200  # Characters on each side of an entity.
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_BEFORE_VALUE = re.compile(r"\s*:\s*")


def json_lines(
    file: str, records: Iterable[RawRecord | BadRecord], docs: Mapping[int, Doc], key: str | None
) -> str:
    """One line for each record. `docs` has the Doc of each good one, by its line."""
    lines, name = [], _to_json(file)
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
        doc = docs[record.line]
        lines.append(f'{{{fields}, "ents": [{_entities(doc, key, record.text)}]}}\n')
    return "".join(lines)


def _fields(json_object: str) -> Iterator[tuple[str, str]]:
    """The key and the whole text of each field of a valid JSON object."""
    end = 0
    while (start := json_object.find('"', end)) >= 0:
        key, end = JSON_DECODER.raw_decode(json_object, start)
        _, end = JSON_DECODER.raw_decode(json_object, _BEFORE_VALUE.match(json_object, end).end())  # type: ignore[union-attr]
        yield key, json_object[start:end]


def _entities(doc: Doc, key: str | None, text: str) -> str:
    entities = []
    for span in doc.ents if key is None else doc.spans[key]:
        start, end, value = span.start_char, span.end_char, confidence.of_span(span)
        rounded = "null" if value is None else int(value * 10_000 + 0.5) / 10_000
        entities.append(
            f'{{"start": {start}, "end": {end}, "label": {_to_json(span.label_)}, '
            f'"text": {_to_json(text[start:end])}, "confidence": {rounded}}}'
        )
    return ", ".join(entities)


def entity_rows(
    file: str, texts: Mapping[int, str], docs: Mapping[int, Doc], key: str | None
) -> str:
    """A JSON array of `SHEET_COLUMNS` on a line for each entity. Both mappings are by line."""
    rows = []
    for line, doc in docs.items():
        for span in doc.ents if key is None else doc.spans[key]:
            start, end, value = span.start_char, span.end_char, confidence.of_span(span)
            words, context = (
                texts[line][start:end],
                texts[line][max(start - _CONTEXT, 0) : end + _CONTEXT],
            )
            rounded = None if value is None else round(float(value), 4)
            rows.append([file, line, span.label_, words, start, end, rounded, context])
    return "".join(f"{_to_json(row)}\n" for row in rows)


def conll_lines(docs: Sequence[Doc], key: str | None, n_levels: int, *, with_pos: bool) -> str:
    """Word, part of speech and IOB2 tags, with a blank line after each sentence.

    Nested entities have a column for each level, the outermost first.
    """
    reading = doc_reader.read_docs(docs)
    tags = np.full((n_levels, len(reading.batch)), "O\t", object)
    tags[-1] = "O\n"
    inside = np.zeros(len(reading.batch) + 1, np.bool_)
    spans = [
        (shift + span.start, shift + span.end, span.label_)
        for doc, shift in zip(docs, reading.offsets.tolist(), strict=False)
        for span in (doc.ents if key is None else doc.spans[key])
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
