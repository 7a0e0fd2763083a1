"""Dataturks: `{"content": ..., "annotation": [{"label": [...], "points": [...]}]}`.

A point's `end` is its last character.
"""

from typing import Any

from spacy_nerstack.corpus.formats.json_values import exclusive_end


def is_dataturks(record: dict) -> bool:
    return "content" in record and isinstance(record.get("annotation", ""), list | None)


def dataturks_annotations(record: dict) -> list[list]:
    """The record's spans, with exclusive ends. A text that nobody annotated has null for them."""
    if record["annotation"] is None:
        return []
    return [[span for entry in record["annotation"] for span in _points(entry)]]


def _points(entry: Any) -> list:
    if not isinstance(entry, dict) or not isinstance(entry.get("points"), list):
        return [entry]
    return [
        {**point, "label": entry.get("label"), "end": exclusive_end(point.get("end"))}
        for point in entry["points"]
        if isinstance(point, dict)
    ]
