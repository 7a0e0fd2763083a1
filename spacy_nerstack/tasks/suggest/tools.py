"""The files that annotation tools import: one task for each suggested sentence.

Each tool copies the keys that it does not use into its exports. So a task holds its entities only
once, or an uncorrected list would come back beside the corrected one.
"""

import json
import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import zip_longest
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from spacy_nerstack.corpus.suggestions import MARK_KEY, marked_name, marks_for_doccano, quoted_mark
from spacy_nerstack.tasks.sheet_output import write_workbook

if TYPE_CHECKING:  # The command line imports this module, which must stay light.
    from spacy_nerstack.tasks.suggest.candidates import Sentence

Task = dict[str, Any]


class Tool(StrEnum):
    prodigy = "prodigy"
    doccano = "doccano"
    label_studio = "label-studio"
    brat = "brat"
    excel = "excel"

    @classmethod
    def for_file(cls, path: Path) -> Tool:
        return cls.excel if path.suffix.lower() == ".xlsx" else cls.prodigy


def serialize_tasks(tool: Tool, sentences: Iterable[Sentence], *, agreed: bool) -> bytes:
    """The tasks as JSONL, or for Label Studio as one JSON array."""
    make_task = {Tool.prodigy: _prodigy, Tool.doccano: _doccano, Tool.label_studio: _label_studio}
    lines = [json.dumps(make_task[tool](s, agreed), ensure_ascii=False) for s in sentences]
    if tool == Tool.label_studio:
        text = "[\n" + ",\n".join(lines) + "\n]\n"
    else:
        text = "".join(f"{line}\n" for line in lines)
    return text.encode(errors="backslashreplace")


def write_brat(folder: Path, sentences: Sequence[Sentence], *, agreed: bool) -> None:
    """A pair of files for each sentence, named by its rank."""
    folder.mkdir()
    for rank, sentence in enumerate(sentences, 1):
        name = str(rank).zfill(len(str(len(sentences))))
        name = name if agreed else marked_name(name, sentence.entities)
        text = re.sub(r"\s", " ", sentence.text)  # A span of brat's cannot hold a line break.
        lines = []
        for number, (start, end, label) in enumerate(sentence.entities, 1):
            if label.split() != [label]:
                raise ValueError(f"brat allows no space in a label, as in {label!r}.")
            lines.append(f"T{number}\t{label} {start} {end}\t{text[start:end]}\n")
        (folder / f"{name}.txt").write_bytes(f"{text}\n".encode(errors="replace"))
        (folder / f"{name}.ann").write_bytes("".join(lines).encode(errors="replace"))


def write_excel(file: IO[bytes], sentences: Iterable[Sentence], *, agreed: bool) -> None:
    """A row for each entity, and one for a sentence that has none."""
    rows: list[tuple[str | None, ...]] = [("Text", "Entity", "Label", MARK_KEY)]
    for sentence in sentences:
        text = sentence.text
        entities = dict.fromkeys((text[a:b], label) for a, b, label in sentence.entities)
        mark = None if agreed else quoted_mark(entities)
        rows += [(text, *entity, mark) for entity in entities] or [(text, None, None, mark)]
    write_workbook(file, rows, widths=(100, 30, 20, 20))


def _prodigy(sentence: Sentence, agreed: bool) -> Task:
    """A Prodigy task. doccano can import its spans too, by `start_offset` and `end_offset`."""
    text, (starts, ends) = sentence.text, sentence.tokens.T
    bounds = zip_longest(starts.tolist(), ends.tolist(), starts[1:].tolist())
    tokens = [
        {
            "text": text[start:end],
            "start": start,
            "end": end,
            "id": number,
            "ws": end < len(text) and end != next_start,
        }
        for number, (start, end, next_start) in enumerate(bounds)
    ]
    spans = [
        {
            "start": start,
            "end": end,
            "label": label,
            "start_offset": _utf16_offset(text, start),
            "end_offset": _utf16_offset(text, end),
            "token_start": int(ends.searchsorted(start, side="right")),
            "token_end": int(starts.searchsorted(end)) - 1,
        }
        for start, end, label in sentence.entities
    ]
    meta = _meta(sentence, sentence.entities, agreed)
    return {"text": text, "spans": spans, "meta": meta, "tokens": tokens}


def _doccano(sentence: Sentence, agreed: bool) -> Task:
    text = sentence.text
    spans = [
        (_utf16_offset(text, start), _utf16_offset(text, end), label)
        for start, end, label in sentence.entities
    ]
    return {"text": text, "label": spans, "meta": _meta(sentence, spans, agreed)}


def _label_studio(sentence: Sentence, agreed: bool) -> Task:
    """A Label Studio task, for the tags `label` and `text` of its template for entities."""
    text = sentence.text
    regions = [
        {
            "id": f"entity{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": start, "end": end, "text": text[start:end], "labels": [label]},
        }
        for number, (start, end, label) in enumerate(sentence.entities)
    ]
    return {
        "data": {"text": text, "meta": _meta(sentence, sentence.entities, agreed)},
        "predictions": [{"model_version": "spacy-nerstack", "result": regions}],
    }


def _meta(sentence: Sentence, spans: Sequence[tuple[int, int, str]], agreed: bool) -> Task:
    """A task's meta, which marks it as agreed and fit to train on, or else as unchecked."""
    return {
        **sentence.meta,
        **({"agreed": True} if agreed else {MARK_KEY: marks_for_doccano(spans)}),
    }


def _utf16_offset(text: str, offset: int) -> int:
    """The offset as doccano and JavaScript count, where an emoji has a length of 2."""
    return offset if text.isascii() else len(text[:offset].encode("utf-16-le")) // 2
