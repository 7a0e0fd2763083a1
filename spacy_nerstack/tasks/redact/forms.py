"""Masked records in the form of the file that they came from, with no unasked field."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import IO, Any

from spacy_nerstack.tasks.layout import Form
from spacy_nerstack.tasks.parquet import as_piece
from spacy_nerstack.tasks.raw_text import Chunk, RawRecord, RecordReader
from spacy_nerstack.tasks.sheet_output import Sheet, csv_lines, write_workbook
from spacy_nerstack.tasks.tag.formats import json_fields, output_name, plain_value

_NAMES_SHOWN = 20


def in_own_form(
    chunk: Chunk, records: Sequence[RawRecord], texts: Sequence[str], reader: RecordReader
) -> bytes:
    """A piece of the output. `texts` are the records' masked texts."""
    layout = chunk.layout
    if layout.form == Form.text:
        return layout.encode("".join(texts), chunk.is_first)
    if layout.form == Form.jsonl:
        return layout.encode(as_json_lines(chunk, records, texts, reader), chunk.is_first)
    assert chunk.kept is not None
    places = [*chunk.kept.places, layout.text_place]
    order = sorted(range(len(places)), key=places.__getitem__)
    cells = ([*chunk.kept.by_line[r.line], text] for r, text in zip(records, texts, strict=True))
    rows = [[row[i] for i in order] for row in cells]
    names = [layout.names[place] for place in sorted(places)] if layout.names else []
    if layout.form == Form.parquet:
        kinds = [*chunk.kept.types.values(), "string"]
        columns = {name: [row[i] for row in rows] for i, name in enumerate(names)}
        return as_piece(columns, {name: kinds[i] for name, i in zip(names, order, strict=True)})
    rows = [names, *rows] if names and chunk.is_first else rows
    if layout.form == Form.csv:
        return layout.encode("".join(csv_lines(rows, layout.delimiter)), chunk.is_first)
    return json.dumps([chunk.file, rows]).encode()


def as_json_lines(
    chunk: Chunk, records: Sequence[RawRecord], texts: Sequence[str], reader: RecordReader
) -> str:
    """A JSON record keeps its key. Any other gets its file and line, as from `tag`."""
    lines, kept = [], set(reader.keep_fields) - {reader.text_key}
    for record, text in zip(records, texts, strict=True):
        if record.json_object is None:
            values = {"file": chunk.file, "line": record.line, "text": text}
            if chunk.kept:
                own = map(plain_value, chunk.kept.by_line[record.line])
                values |= zip(map(output_name, chunk.kept.types), own, strict=True)
            lines.append(f"{_to_json(values)}\n")
            continue
        fields = json_fields(record.json_object) if kept else ()
        masked = f"{_to_json(reader.text_key)}: {_to_json(text)}"
        lines.append(f"{{{', '.join([*(own for key, own in fields if key in kept), masked])}}}\n")
    return "".join(lines)


_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def left_out(chunk: Chunk, records: Sequence[RawRecord], reader: RecordReader) -> list[str]:
    """What the chunk has beside its texts and kept fields, in words that can follow "Read"."""
    keys = set[str]().union(*(r.keys for r in records)) - {reader.text_key, *reader.keep_fields}
    names = [*chunk.layout.unused, *(f"the key {key!r}" for key in sorted(keys))]
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
    return [f"and written without {', '.join(names[:_NAMES_SHOWN])}{more}"] if names else []


def write_sheets(file: IO[bytes], pieces: Iterable[bytes]) -> None:
    """A fresh workbook. Its sheets are numbered, since a title may be a name."""
    parts: Iterable[Any] = map(json.loads, filter(None, pieces))
    sheets = (
        Sheet(f"Sheet{number}", (row for _, rows in own for row in rows), (100,))
        for number, (_, own) in enumerate(groupby(parts, itemgetter(0)), 1)
    )
    write_workbook(file, sheets)
