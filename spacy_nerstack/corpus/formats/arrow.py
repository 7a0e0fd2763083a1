"""Parquet and Arrow, as Hugging Face publishes and saves data sets: each row as a record.

Such a file stores tags as numbers, and their names in its metadata. It needs the `parquet` extra.
"""

import io
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spacy_nerstack.corpus.archives import LoadedFile, check_unpacked_size
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.json_values import Numbered
from spacy_nerstack.corpus.formats.table import SplitLines

_ROWS_IN_A_BATCH = 64
_STREAM, _FILE = b"\xff\xff\xff\xff", b"ARROW1\0\0"


def is_arrow(data: bytes) -> bool:
    is_parquet = data.startswith(b"PAR1\x15") or (data[:4] == data[-4:] == b"PAR1")
    return is_parquet or data.startswith((_STREAM, _FILE))


def bookkeeping(paths: Collection[Path]) -> Iterator[Path]:
    """What `save_to_disk` and `map` of Hugging Face leave beside a data set's Arrow files."""
    folders = {path.parent for path in paths if path.match("data-*.arrow")}
    for path in paths:
        if path.parent in folders and (path.name == "state.json" or path.match("cache-*.arrow")):
            yield path


def import_arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(
            "Parquet and Arrow need an extra: pip install 'spacy-nerstack[parquet]'."
        ) from None
    return pyarrow


def read_rows(file: LoadedFile, findings: Findings) -> list[dict]:
    pyarrow = import_arrow()
    try:
        schema, stream = _open(file)
        # Times hold no annotation, and Python has no type for those in nanoseconds.
        times = [field.name for field in schema if pyarrow.types.is_temporal(field.type)]
        findings.pass_over("column", times)
        batches, size = [], 0
        for batch in stream:
            batch.validate(full=True)
            batches.append(batch.drop_columns(times))
            check_unpacked_size(file.path, size := size + max(batch.nbytes, batch.num_rows))
        rows = [row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict")]
    except (pyarrow.ArrowException, OSError, KeyError, UnicodeError) as error:
        raise findings.error(0, f"the file is damaged or cut short ({error}).") from None
    features = _features(schema.metadata or {}, file.path.with_name("dataset_info.json"))
    return [
        {key: _named(_decoded(value), features.get(key)) for key, value in row.items()}
        for row in rows
    ]


def _open(file: LoadedFile) -> tuple[Any, Iterator[Any]]:
    """The file's schema, and its batches of rows."""
    import pyarrow.parquet

    if file.data.startswith(_STREAM):
        stream = pyarrow.ipc.open_stream(file.data)
        return stream.schema, stream
    if file.data.startswith(_FILE):
        whole = pyarrow.ipc.open_file(file.data)
        return whole.schema, map(whole.get_batch, range(whole.num_record_batches))
    reader = pyarrow.parquet.ParquetFile(io.BytesIO(file.data))
    groups = map(reader.metadata.row_group, range(reader.num_row_groups))
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    # A value that repeats is stored once, so values are counted too, as a byte each.
    size = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
    check_unpacked_size(file.path, size)
    return reader.schema_arrow, reader.iter_batches(_ROWS_IN_A_BATCH)


def as_records(rows: list[dict]) -> list[Numbered]:
    """The rows that are not all null."""
    numbered = enumerate(rows, 1)
    return [(n, row) for n, row in numbered if any(value is not None for value in row.values())]


def as_cells(rows: list[dict]) -> SplitLines | None:
    """The rows under their header, as in a spreadsheet, if none of them holds a list."""
    if not rows or any(isinstance(value, list | dict) for row in rows for value in row.values()):
        return None
    cells = [["" if value is None else str(value) for value in row.values()] for row in rows]
    return SplitLines([list(rows[0]), *cells], range(len(rows) + 1), ",")


def _decoded(value: Any) -> Any:
    """The value with its bytes as text, where they are text. Some databases store strings so."""
    if isinstance(value, list) and value and isinstance(value[0], bytes):
        return list(map(_decoded, value))
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    return value


def _features(metadata: dict[bytes, bytes], info: Path) -> dict:
    """The columns' types, from the file itself or else from the data set's `info` beside it."""
    try:
        if b"huggingface" in metadata:
            return dict(json.loads(metadata[b"huggingface"])["info"]["features"])
        return dict(json.loads(info.read_bytes())["features"])
    except KeyError, TypeError, ValueError, OSError:
        return {}  # numeric tags are then reported, with the option that names them


def _named(value: Any, feature: Any) -> Any:
    """The value with each number that `feature` declares a ClassLabel replaced by its name."""
    if isinstance(feature, list) and feature:
        feature = feature[0]
    if not isinstance(feature, dict):
        return value
    if "_type" in feature and "feature" in feature:
        return _named(value, feature["feature"])
    if isinstance(value, dict):
        return {key: _named(part, feature.get(key)) for key, part in value.items()}
    if feature.get("_type") == "Value":
        return value
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    names = feature.get("names")
    if isinstance(names, list) and type(value) is int and value < len(names):
        return names[value] if value >= 0 else None  # -1 stands for "not labelled"
    return value
