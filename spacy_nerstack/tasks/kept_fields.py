"""The columns of a table that go along with each row's text, for joining entities back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from spacy_nerstack.corpus.options import plain_name

USUAL_FIELD = "id"  # It is kept where a table has it.


class KeptFields(NamedTuple):
    types: dict[str, Any]  # For each field that the table has: its Arrow type, or None.
    by_line: dict[int, Sequence[Any]]  # Each row's values, in that order.

    def taken(self, lines: Sequence[int]) -> KeptFields:
        """Those of some rows, which are forgotten here."""
        return KeptFields(self.types, {line: self.by_line.pop(line, ()) for line in lines})


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The place of each wanted field among a table's columns."""
    places = {plain_name(name): place for place, name in reversed(list(enumerate(names)))}
    found = {
        name: names.index(name) if name in names else places.get(plain_name(name))
        for name in wanted
    }
    for name in (name for name in wanted if found[name] is None and name != USUAL_FIELD):
        raise ValueError(f"it has no column {name!r}, which --keep-field names")
    return {name: place for name, place in found.items() if place is not None}
