"""The one file format of saved components: a header, then compressed MessagePack. No pickle."""

import struct
import zlib
from typing import Any

import numpy as np
import srsly

FORMAT_VERSION = 1
_MAGIC = b"nerstack"
_HEADER = struct.Struct("<8sI")


def pack(kind: str, state: dict[str, Any] | None) -> bytes:
    """`state` holds plain values, lists, dicts and numeric arrays. None is an unfitted model."""
    body = srsly.msgpack_dumps({"kind": kind, "state": state})
    return _HEADER.pack(_MAGIC, FORMAT_VERSION) + zlib.compress(body, 1)


def unpack(kind: str, data: bytes) -> dict[str, Any] | None:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise ValueError("it is not a spacy-nerstack model file")
    _, version = _HEADER.unpack_from(data)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"its format version is {version}, and this spacy-nerstack reads up to "
            f"{FORMAT_VERSION}: upgrade spacy-nerstack"
        )
    try:
        saved = srsly.msgpack_loads(zlib.decompress(data[_HEADER.size :]))
    except zlib.error as error:
        raise ValueError("it is truncated or damaged") from error
    if saved["kind"] != kind:
        raise ValueError(f"it holds a {saved['kind']}, not a {kind}")
    return _writable(saved["state"])


def _writable(value: Any) -> Any:
    """Copy the arrays, since a read-only one would compile every kernel a second time."""
    if isinstance(value, dict):
        return {key: _writable(item) for key, item in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return [_writable(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray) else value
