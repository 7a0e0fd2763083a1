"""What a file of raw texts has beside them: its form, and the fields that go along with each."""

import codecs
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from spacy_nerstack.corpus.options import plain_name

USUAL_FIELD = "id"  # `tag` keeps it where a table has it.
_MARKED_CODECS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


class Form(StrEnum):
    text = "text"
    jsonl = "jsonl"
    csv = "csv"
    xlsx = "xlsx"
    parquet = "parquet"


class Layout(NamedTuple):
    """Enough to write a file's texts back in the same form."""

    form: Form = Form.text
    codec: str = "utf-8"  # One that adds no byte-order mark,
    mark: str = ""  # and the file's own.
    delimiter: str = ","
    names: Sequence[str] = ()  # A table's header.
    text_place: int = 0  # Among its columns.
    unused: Sequence[str] = ()  # What is neither text nor kept, as in "the column 'Name'".
    is_passed_over: bool = False  # It is a sheet that was not read.

    def with_encoding(self, encoding: str, start: bytes) -> Layout:
        """For a file in this encoding that starts with these bytes."""
        codec = codecs.lookup(encoding).name.removesuffix("-sig")
        for name in (own for own in _MARKED_CODECS if own.startswith(codec)):
            if start.startswith("\ufeff".encode(name)):
                return self._replace(codec=name, mark="\ufeff")
        return self._replace(codec=codec)

    def encode(self, text: str, is_first: bool) -> bytes:
        return (self.mark * is_first + text).encode(self.codec, "replace")


class KeptFields(NamedTuple):
    types: dict[str, Any]  # For each field that the table has: its Arrow type, or None.
    places: Sequence[int]  # Among its columns, in that order.
    by_line: dict[int, Sequence[Any]]  # Each row's values, likewise.

    def taken(self, lines: Sequence[int]) -> KeptFields:
        """Those of some rows, which are forgotten here."""
        return self._replace(by_line={line: self.by_line.pop(line, ()) for line in lines})


class CutFile(NamedTuple):
    """A file or a sheet as records, each with the line on which it starts."""

    reading: str  # How it was read, in words that can follow "Read".
    records: Iterable[tuple[int, str]]
    layout: Layout = Layout()
    kept: KeptFields | None = None  # It is filled as the records are drawn.


def find_columns(wanted: Sequence[str], names: Sequence[str], text_place: int) -> dict[str, int]:
    """The place of each wanted field among a table's columns. The texts are never one."""
    places = {plain_name(name): place for place, name in reversed(list(enumerate(names)))}
    found = {
        name: names.index(name) if name in names else places.get(plain_name(name))
        for name in wanted
    }
    for name in (name for name in wanted if found[name] is None and name != USUAL_FIELD):
        raise ValueError(f"it has no column {name!r}, which --keep-field names")
    kept = {place: name for name, place in found.items() if place not in (None, text_place)}
    return {name: place for place, name in kept.items() if place is not None}
