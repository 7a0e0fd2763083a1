"""Parquet for `tag`: each row's text in, and a row for each entity out. It needs its extra."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

from spacy_nerstack.corpus.options import plain_name
from spacy_nerstack.tasks.kept_fields import KeptFields, find_columns
from spacy_nerstack.tasks.sheet_input import SheetTexts

_ROWS_AT_A_TIME = 4096
_ROW_GROUP_BYTES = 32 << 20


def _arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError("Parquet needs an extra: pip install 'spacy-nerstack[parquet]'") from None
    return pyarrow


def parquet_texts(path: Path, text_key: str, keep_fields: Sequence[str]) -> SheetTexts:
    arrow = _arrow()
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
    columns = {name: schema.field(i) for name, i in find_columns(keep_fields, schema.names).items()}
    kept = KeptFields({name: field.type for name, field in columns.items()}, {})
    wanted = [*named, *(field.name for field in columns.values())]

    def rows() -> Iterator[tuple[int, str]]:
        try:
            batches = file.iter_batches(_ROWS_AT_A_TIME, columns=list(dict.fromkeys(wanted)))
            found = (
                zip(*(_values(batch[name]) for name in wanted), strict=True) for batch in batches
            )
            for number, (text, *values) in enumerate(chain.from_iterable(found), 1):
                if text and not text.isspace():
                    kept.by_line[number] = values
                    yield number, text
        except arrow.ArrowException as error:
            raise ValueError(f"it is damaged ({error})") from None

    return SheetTexts(f"by row, from the column {named[0]!r}", rows(), kept)


def _values(column: Any) -> list[Any]:
    """Python has no type for times in nanoseconds, so those stay Arrow's scalars."""
    is_finer = getattr(column.type, "unit", None) == "ns"
    return list(column) if is_finer else column.to_pylist()


def as_piece(columns: Mapping[str, Any], types: Mapping[str, Any]) -> bytes:
    """Some rows, as they pass between processes. A column without a type has numbers or text."""
    arrow, arrays = _arrow(), {}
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


def write_parquet(file: IO[bytes], pieces: Iterable[bytes], empty: bytes) -> None:
    """Write the pieces as one table. `empty` has the columns, in case none has rows."""
    arrow, writer, waiting, size = _arrow(), None, [], 0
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
        writer = writer or arrow.parquet.ParquetWriter(file, arrow.ipc.open_stream(empty).schema)
        if waiting:
            writer.write_table(arrow.concat_tables(waiting))
    finally:
        if writer:
            writer.close()


def _with_schema(table: Any, schema: Any) -> Any:
    is_same = table.schema.names == schema.names and all(
        (own.type in (field.type, _arrow().int64()) and field.type in (own.type, _arrow().string()))
        or own.null_count == len(own)
        for own, field in zip(table.columns, schema, strict=True)
    )
    if not is_same:
        raise ValueError(
            f"The rows from {table['file'][0]}, line {table['line'][0]} on differ from the first "
            "in the names or types of their kept fields. Use --output-dir, or write JSONL."
        )
    return table.cast(schema)
