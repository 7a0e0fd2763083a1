"""The sheet of entities that `tag` writes, read back as annotation.

Its offsets count in the whole record, of which each row has only the context of its own entity.
"""

from collections.abc import Sequence

from spacy_nerstack.corpus.formats.json_values import whole_number
from spacy_nerstack.corpus.formats.table import Row

COLUMNS = ("file", "line", "label", "entity", "start", "end", "confidence", "context")
CONTEXT = 200  # Characters on each side of an entity.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # In CSV, such a cell gets a ' before it.


def is_ours(names: Row) -> bool:
    return tuple(names[: len(COLUMNS)]) == COLUMNS  # Kept fields may follow.


def with_whole_contexts(rows: Sequence[Row]) -> list[Row]:
    """The rows, with contexts that overlap joined into one text, and offsets that count in it."""
    texts: list[str] = []
    results, owners, origin, shift = [], [], ("", ""), 0
    for row in rows:
        cells = [*row, *[""] * len(COLUMNS)][: len(COLUMNS)]
        cells = [c[1:] if c[:1] == "'" and c[1:].startswith(FORMULA_STARTS) else c for c in cells]
        file, line, label, entity, start, end, confidence, context = cells
        bounds = [whole_number(at) for at in (start, end)]
        has_offsets = all(type(at) is int for at in bounds)
        first = max(bounds[0] - CONTEXT, 0) if has_offsets else shift
        last = texts[-1] if texts else ""
        shared = last[first - shift :] if first >= shift else ""
        is_same_record = file == origin[0] and (line == origin[1] or "\n" in shared)
        if is_same_record and shared and context.startswith(shared):
            texts[-1] += context[len(shared) :]
        elif not texts or not (context in last if is_same_record else not context):
            texts.append(context)
            shift = first
        origin = (file, line) if context else origin
        offsets = [str(at - shift) if has_offsets else "" for at in bounds]
        results.append([file, line, label, entity, *offsets, confidence])
        owners.append(len(texts) - 1)
    return [[*row, texts[owner]] for row, owner in zip(results, owners, strict=True)]
