"""The saved key `line_starts`, which the ensemble and the stacker have beside their own."""

from collections.abc import Mapping
from typing import Any

from spacy_nerstack.sequences.line_starts import LineStarts


def dump_line_starts(line_starts: LineStarts) -> dict[str, str]:
    return {"line_starts": line_starts.value}


def load_line_starts(state: Mapping[str, Any], version: int) -> LineStarts:
    """The saved choice, or NOTHING for version 1, which passed over single line breaks."""
    return LineStarts.NOTHING if version == 1 else LineStarts(state["line_starts"])
