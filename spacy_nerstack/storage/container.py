"""The one file format of saved components: a header, then compressed MessagePack. No pickle."""

import struct
import zlib
from typing import Any

import numpy as np
import srsly

FORMAT_VERSION = 3
_MAGIC = b"nerstack"
_HEADER = struct.Struct("<8sI")
# A file may unpack to this many bytes, and this many times its own size besides.
_UNPACKED_BYTES, _UNPACKED_RATIO = 64 * 2**20, 100


def pack(kind: str, state: dict[str, Any] | None) -> bytes:
    """The file's bytes. `state` holds plain values and arrays, or is None if unfitted."""
    body = srsly.msgpack_dumps({"kind": kind, "state": state})
    packed = zlib.compress(body, 1)
    if len(body) > _unpacked_limit(len(packed)):
        packed = zlib.compress(body, 0)
    return _HEADER.pack(_MAGIC, FORMAT_VERSION) + packed


def unpack(kind: str, data: bytes) -> tuple[dict[str, Any] | None, int]:
    """The state, and the format version that it was saved in."""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise ValueError("it is not a spacy-nerstack model file")
    _, version = _HEADER.unpack_from(data)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"its format version is {version}, and this spacy-nerstack reads up to "
            f"{FORMAT_VERSION}: upgrade spacy-nerstack"
        )
    packed, stream = data[_HEADER.size :], zlib.decompressobj()
    try:
        body = stream.decompress(packed, _unpacked_limit(len(packed)) + 1)
    except zlib.error as error:
        raise ValueError("it is truncated or damaged") from error
    if len(body) > _unpacked_limit(len(packed)):
        raise ValueError("it unpacks to far more than a model of its size can")
    if not stream.eof:
        raise ValueError("it is truncated or damaged")
    saved = srsly.msgpack_loads(body)
    if saved["kind"] != kind:
        raise ValueError(f"it holds a {saved['kind']}, not a {kind}")
    return _writable(saved["state"]), version


def _unpacked_limit(n_packed: int) -> int:
    return _UNPACKED_BYTES + _UNPACKED_RATIO * n_packed


def _writable(value: Any) -> Any:
    """Copy the arrays, since a read-only one would compile every kernel a second time."""
    if isinstance(value, dict):
        return {key: _writable(item) for key, item in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return [_writable(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray) else value
