"""Parquet, as Hugging Face data sets are published: each row as the record that JSON would hold.

Such a file stores tags as numbers, and their names in its metadata. It needs the `parquet` extra.
"""

import io
import json
from contextlib import suppress
from typing import Any

from spacy_nerstack.corpus.archives import LoadedFile, check_unpacked_size
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.json_values import TEXT_KEYS, TOKEN_KEYS, Numbered
from spacy_nerstack.corpus.formats.records import SPAN_KEYS
from spacy_nerstack.corpus.formats.table import SplitLines
from spacy_nerstack.corpus.formats.token_records import TAG_KEYS

_ROWS_IN_A_BATCH = 64
_KNOWN_KEYS = {key: key for key in (*TEXT_KEYS, *TOKEN_KEYS, *TAG_KEYS, *SPAN_KEYS)}


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1"))


def read_parquet(file: LoadedFile, findings: Findings) -> list[dict]:
    try:
        import pyarrow.parquet
    except ImportError:
        cause = "reading Parquet needs an extra: pip install 'spacy-nerstack[parquet]'."
        raise findings.error(0, cause) from None
    try:
        reader = pyarrow.parquet.ParquetFile(io.BytesIO(file.data))
        groups = map(reader.metadata.row_group, range(reader.num_row_groups))
        chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
        # A value that repeats is stored once, so values are counted too, as a byte each.
        size = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
        check_unpacked_size(file.path, size)
        # Times hold no annotation, and Python has no type for those in nanoseconds.
        names = [f.name for f in reader.schema_arrow if not pyarrow.types.is_temporal(f.type)]
        batches, size = [], 0
        for batch in reader.iter_batches(_ROWS_IN_A_BATCH, columns=names):
            batches.append(batch)
            check_unpacked_size(file.path, size := size + batch.nbytes)
    except (pyarrow.ArrowException, OSError) as error:
        raise findings.error(0, f"the Parquet file is damaged or cut short ({error}).") from None
    features = _features(reader.schema_arrow.metadata or {})
    return [
        {
            key: _as_list_of_objects(_named(_decoded(value), features.get(key)))
            for key, value in row.items()
        }
        for batch in batches
        for row in batch.to_pylist()
    ]


def as_records(rows: list[dict]) -> list[Numbered]:
    """The rows that are not all null. A known column's name may be in any case, as SQL has it."""
    return [
        (number, {_KNOWN_KEYS.get(key.lower(), key): value for key, value in row.items()})
        for number, row in enumerate(rows, 1)
        if any(value is not None for value in row.values())
    ]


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


def _features(metadata: dict[bytes, bytes]) -> dict:
    try:
        return dict(json.loads(metadata[b"huggingface"])["info"]["features"])
    except KeyError, TypeError, ValueError:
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


def _as_list_of_objects(value: Any) -> Any:
    """Turn an object of equally long lists, as Hugging Face stores them, into a list of objects."""
    if not isinstance(value, dict) or not all(isinstance(part, list) for part in value.values()):
        return value
    if len(set(map(len, value.values()))) != 1:
        return value
    return [dict(zip(value, item, strict=True)) for item in zip(*value.values(), strict=True)]
