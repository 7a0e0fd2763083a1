"""Parquet for `tag` and `redact`: each row's text in, and pieces of a table out."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any

from spacy_nerstack.corpus.formats.arrow import import_arrow
from spacy_nerstack.corpus.options import plain_name
from spacy_nerstack.tasks.layout import CutFile, Form, KeptFields, Layout, find_columns
from spacy_nerstack.tasks.raw_text import RecordReader

_ROWS_AT_A_TIME = 4096
_ROW_GROUP_BYTES = 32 << 20


def parquet_texts(path: Path, reader: RecordReader) -> CutFile:
    arrow, text_key = import_arrow(), reader.text_key
    try:
        file = arrow.parquet.ParquetFile(path)
    except arrow.ArrowException as error:
        raise ValueError(f"it is not Parquet, or is cut short ({error})") from None
    schema = file.schema_arrow

    def is_text(kind: Any) -> bool:
        kind = kind.value_type if arrow.types.is_dictionary(kind) else kind
        return kind in (arrow.string(), arrow.large_string(), arrow.string_view())

    texts = [field.name for field in schema if is_text(field.type)]
    named = [name for name in texts if plain_name(name) == plain_name(text_key)]
    if len(named := named or (texts if text_key == "text" else [])) != 1:
        found = f"Its columns of text are {', '.join(map(repr, texts)) or 'none'}"
        raise ValueError(
            f"it has no column of text {text_key!r}. {found}. Name one with --text-key"
        )
    places = find_columns(reader.keep_fields, schema.names, place := schema.names.index(named[0]))
    kept = KeptFields({name: schema.types[i] for name, i in places.items()}, [*places.values()], {})
    wanted = [schema.names[i] for i in (place, *kept.places)]
    unused = [f"the column {name!r}" for name in schema.names if name not in wanted]

    def rows() -> Iterator[tuple[int, str]]:
        try:
            batches = file.iter_batches(_ROWS_AT_A_TIME, columns=list(dict.fromkeys(wanted)))
            found = (
                zip(*(_values(batch[name]) for name in wanted), strict=True) for batch in batches
            )
            for number, (text, *values) in enumerate(chain.from_iterable(found), 1):
                if reader.as_documents or (text and not text.isspace()):
                    kept.by_line[number] = values
                    yield number, text or ""
        except arrow.ArrowException as error:
            raise ValueError(f"it is damaged ({error})") from None

    layout = Layout(Form.parquet, names=schema.names, text_place=place, unused=unused)
    return CutFile(f"by row, from the column {named[0]!r}", rows(), layout, kept)


def _values(column: Any) -> list[Any]:
    """Python has no type for times in nanoseconds, so those stay Arrow's scalars."""
    is_finer = getattr(column.type, "unit", None) == "ns"
    return list(column) if is_finer else column.to_pylist()


def as_piece(columns: Mapping[str, Any], types: Mapping[str, Any]) -> bytes:
    """Some rows, as they pass between processes. A column without a type has numbers or text."""
    arrow, arrays = import_arrow(), {}
    for name, values in columns.items():
        if (kind := types.get(name)) is None:
            is_whole = {type(value) for value in values} - {type(None)} == {int}
            if not (is_whole and all(abs(value or 0) < 2**63 for value in values)):
                values = [value if value is None else str(value) for value in values]
            kind = "int64" if is_whole and str not in map(type, values) else "string"
        arrays[name] = arrow.array(
            values, arrow.type_for_alias(kind) if isinstance(kind, str) else kind
        )
    sink, batch = arrow.BufferOutputStream(), arrow.record_batch(arrays)
    with arrow.ipc.new_stream(sink, batch.schema) as stream:
        stream.write(batch)
    return sink.getvalue().to_pybytes()


def write_parquet(file: IO[bytes], pieces: Iterable[bytes], empty: bytes = b"") -> None:
    """Write the pieces as one table. `empty` has the columns, in case there is no piece."""
    arrow, writer, waiting, size = import_arrow(), None, [], 0
    try:
        for piece in pieces:
            if not len(table := arrow.ipc.open_stream(piece).read_all()):
                empty = piece
                continue
            writer = writer or arrow.parquet.ParquetWriter(file, table.schema)
            waiting.append(_with_schema(table, writer.schema))
            if (size := size + len(piece)) > _ROW_GROUP_BYTES:
                writer.write_table(arrow.concat_tables(waiting))
                waiting, size = [], 0
        if empty and not writer:
            writer = arrow.parquet.ParquetWriter(file, arrow.ipc.open_stream(empty).schema)
        if writer and waiting:
            writer.write_table(arrow.concat_tables(waiting))
    finally:
        if writer:
            writer.close()


def _with_schema(table: Any, schema: Any) -> Any:
    is_same = table.schema.names == schema.names and all(
        (
            own.type in (field.type, import_arrow().int64())
            and field.type in (own.type, import_arrow().string())
        )
        or own.null_count == len(own)
        for own, field in zip(table.columns, schema, strict=True)
    )
    if not is_same:
        raise ValueError(
            f"The rows from {table['file'][0]}, line {table['line'][0]} on differ from the first "
            "in the names or types of their kept fields. Use --output-dir, or write JSONL."
        )
    return table.cast(schema)
