"""The output formats of `tag`: JSON lines, CoNLL columns, and the rows of a sheet or of Parquet."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from math import isfinite, isnan
from typing import IO, Any

import numpy as np
from spacy import attrs
from spacy.tokens import Doc

from spacy_nerstack.corpus.formats.tagged_sheet import COLUMNS, CONTEXT
from spacy_nerstack.doc_io import doc_reader
from spacy_nerstack.files.outputs import write_words
from spacy_nerstack.sequences import nesting
from spacy_nerstack.tasks.entities import Entities
from spacy_nerstack.tasks.parquet import as_piece, write_parquet
from spacy_nerstack.tasks.raw_text import JSON_DECODER, BadRecord, Chunk, RawRecord
from spacy_nerstack.tasks.sheet_output import Sheet, write_csv, write_workbook
from spacy_nerstack.tasks.tag.job import OutputFormat, TagJob
from spacy_nerstack.tasks.tagger import Tagger

Records = Sequence[RawRecord | BadRecord]
# The columns of a sheet, with their widths in characters.
SHEET_COLUMNS = dict(zip(COLUMNS, (24, 7, 20, 30, 7, 7, 11, 100), strict=True))
_PARQUET_TYPES = dict.fromkeys(("file", "label", "entity"), "string") | {"confidence": "float64"}
_PARQUET_TYPES |= dict.fromkeys(("line", "start", "end"), "int64")
_to_json_value = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_to_json = json.encoder.encode_basestring  # The same for a string, in a third of the time.
_BEFORE_VALUE = re.compile(r"\s*:\s*")


def tag_records(job: TagJob, tagger: Tagger, chunk: Chunk, records: Records) -> str | bytes:
    """A piece of the output."""
    good = [record for record in records if isinstance(record, RawRecord)]
    texts = [chunk.unwrapped(record.text) for record in good]
    if job.output_format == OutputFormat.conll:
        with tagger.zone(texts):
            docs = tagger.annotate(texts, job.cutoff)
            return conll_lines(tagger, docs) if docs else ""
    found = tagger.find(texts, job.cutoff)
    found = found._replace(confidence=np.floor(found.confidence * 10_000 + 0.5) / 10_000)
    if job.output_format == OutputFormat.jsonl:
        return json_lines(chunk, records, found)
    write = entity_rows if job.output_format.is_sheet else parquet_piece
    return write(chunk, good, found, job.reader.keep_fields)


def json_lines(chunk: Chunk, records: Records, found: Entities) -> str:
    """One line for each record. `found` has the entities of the good ones."""
    names = {label: _to_json(label) for label in np.unique(found.label).tolist()}
    good = [record for record in records if isinstance(record, RawRecord)]
    texts, more = [record.text for record in good], [""] * len(found.start)
    if chunk.has_lines:
        own = zip(found.text_index.tolist(), _own_lines(chunk, good, found), strict=True)
        has_lines = ["\n" in text for text in texts]
        more = [f', "line": {line}' if has_lines[number] else "" for number, line in own]
    entities = [
        f'{{"start": {start}, "end": {end}, "label": {names[label]}, '
        f'"text": {_to_json(texts[number][start:end])}, '
        f'"confidence": {value if value == value else "null"}{line}}}'
        for number, start, end, label, value, line in zip(
            *(column.tolist() for column in found), more, strict=True
        )
    ]
    ranges = pairwise(found.text_index.searchsorted(np.arange(len(good) + 1)).tolist())
    lines, name, kept = [], _to_json(chunk.file), chunk.kept
    for record in records:
        if isinstance(record, BadRecord):
            lines.append(_to_json_value(record._asdict()) + "\n")
            continue
        # A JSON record's fields are copied as text, so that no number or escape changes.
        if record.json_object is None:
            fields = f'"file": {name}, "line": {record.line}, "text": {_to_json(record.text)}'
        elif "ents" in record.keys:
            fields = ", ".join(field for k, field in json_fields(record.json_object) if k != "ents")
        else:
            fields = record.json_object.strip()[1:-1]
        for key, value in zip(kept.types, kept.by_line[record.line], strict=True) if kept else ():
            fields += f", {_to_json(output_name(key))}: {_to_json_value(plain_value(value))}"
        first, stop = next(ranges)
        lines.append(f'{{{fields}, "ents": [{", ".join(entities[first:stop])}]}}\n')
    return "".join(lines)


def json_fields(json_object: str) -> Iterator[tuple[str, str]]:
    """The key and the whole text of each field of a valid JSON object."""
    end = 0
    while (start := json_object.find('"', end)) >= 0:
        key, end = JSON_DECODER.raw_decode(json_object, start)
        _, end = JSON_DECODER.raw_decode(json_object, _BEFORE_VALUE.match(json_object, end).end())  # type: ignore[union-attr]
        yield key, json_object[start:end]


def _own_lines(chunk: Chunk, records: Sequence[RawRecord], found: Entities) -> list[int]:
    """The line of the file on which each entity starts."""
    lines = np.array([record.line for record in records], np.int64)[found.text_index]
    if chunk.has_lines:
        shifts = np.cumsum([0, *(len(record.text) for record in records)])[found.text_index]
        text = "".join(record.text for record in records)
        breaks = np.array([match.start() for match in re.finditer("\n", text)])
        lines += breaks.searchsorted(shifts + found.start) - breaks.searchsorted(shifts)
    return lines.tolist()


def output_name(field: str) -> str:
    """The name under which a kept field is written."""
    return f"input_{field}" if field in (*COLUMNS, "text", "ents") else field


def entity_columns(
    chunk: Chunk, records: Sequence[RawRecord], found: Entities, keep_fields: Sequence[str]
) -> dict[str, list[Any]]:
    """A table with a row for each entity: `COLUMNS` but the context, and the kept fields."""
    numbers, starts, ends, labels, values = (column.tolist() for column in found)
    columns: list[list[Any]] = [
        [chunk.file.encode(errors="backslashreplace").decode()] * len(numbers),
        _own_lines(chunk, records, found),
        labels,
        [records[n].text[start:end] for n, start, end in zip(numbers, starts, ends, strict=True)],
        starts,
        ends,
        [None if isnan(value) else value for value in values],
    ]
    rows = {n: _kept(chunk, records[n], keep_fields) for n in set(numbers)} if keep_fields else {}
    kept = {output_name(name): [rows[n].get(name) for n in numbers] for name in keep_fields}
    return dict(zip(COLUMNS, columns, strict=False)) | kept


def _kept(chunk: Chunk, record: RawRecord, names: Sequence[str]) -> Mapping[str, Any]:
    if chunk.kept:
        return dict(zip(chunk.kept.types, chunk.kept.by_line[record.line], strict=True))
    if record.json_object is None or not any(name in record.keys for name in names):
        return {}
    values = {}
    for name, field in json_fields(record.json_object):
        if name in names:  # All but strings and whole numbers stay as they are written.
            written = field[JSON_DECODER.raw_decode(field)[1] :].lstrip()[1:].lstrip()
            is_parsed = re.fullmatch(r'".*|-?\d{1,18}|null', written)
            values[name] = json.loads(written) if is_parsed else written
    return values


def plain_value(value: Any) -> Any:
    """A kept value as JSON can hold it."""
    if isinstance(value, float):
        return value if isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def entity_rows(
    chunk: Chunk, records: Sequence[RawRecord], found: Entities, keep_fields: Sequence[str]
) -> str:
    """A JSON array on a line for each entity: `SHEET_COLUMNS`, and then the kept fields."""
    columns = list(entity_columns(chunk, records, found, keep_fields).values())
    places = zip(*(column.tolist() for column in found[:3]), strict=True)
    contexts = [records[n].text[max(a - CONTEXT, 0) : b + CONTEXT] for n, a, b in places]
    columns.insert(COLUMNS.index("context"), contexts)
    return "".join(
        f"{_to_json_value(list(map(plain_value, row)))}\n" for row in zip(*columns, strict=True)
    )


def parquet_piece(
    chunk: Chunk, records: Sequence[RawRecord], found: Entities, keep_fields: Sequence[str]
) -> bytes:
    kept = (
        {output_name(name): kind for name, kind in chunk.kept.types.items()} if chunk.kept else {}
    )
    return as_piece(entity_columns(chunk, records, found, keep_fields), _PARQUET_TYPES | kept)


def write_pieces(file: IO[bytes], pieces: Iterable[bytes], job: TagJob) -> None:
    """Write the output of a job's chunks as one file."""
    output_format, keep_fields = job.output_format, job.reader.keep_fields
    if output_format == OutputFormat.parquet:
        empty = parquet_piece(Chunk("", [], 0), [], Entities.of_rows([]), keep_fields)
        write_parquet(file, pieces, empty)
    elif output_format.is_sheet:
        widths = SHEET_COLUMNS | dict.fromkeys(map(output_name, keep_fields), 12)
        entities = (json.loads(line) for piece in pieces for line in piece.splitlines())
        rows = chain([list(widths)], entities)
        if output_format == OutputFormat.csv:
            write_csv(file, rows)
        else:
            write_workbook(file, [Sheet("Entities", rows, list(widths.values()))])
    else:
        for piece in pieces:
            write_words(file, piece)


def conll_lines(tagger: Tagger, docs: Sequence[Doc]) -> str:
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
    if tagger.tags_pos:
        fine, coarse = reading.column(attrs.TAG), reading.column(attrs.POS)
        cells.append(_cells(np.where(fine, fine, coarse), docs[0]))
    return "".join(np.stack([*cells, *tags], axis=1).ravel().tolist())


def _cells(hashes: np.ndarray, doc: Doc) -> np.ndarray:
    keys, ids = np.unique(hashes, return_inverse=True)
    # A merged token may hold line breaks and tabs.
    strings = (" ".join(doc.vocab.strings[key].split()) or "_" for key in keys.tolist())
    return np.array([f"{string}\t" for string in strings], object)[ids]
