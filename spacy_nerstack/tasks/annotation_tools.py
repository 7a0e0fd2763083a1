"""The files that annotation tools import: a task for each text of `suggest` or `audit`.

Each tool copies the keys that it does not use into its exports. So a task holds its entities only
once, or an uncorrected list would come back beside the corrected one.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.spanned_text import MarkedSpan, utf16_units
from spacy_nerstack.corpus.suggestions import (
    MARK_KEY,
    REMARK_COLUMNS,
    marked_name,
    marks_for_doccano,
    quoted_mark,
    review_mark,
    sheet_mark,
)
from spacy_nerstack.files.outputs import (
    STDOUT,
    atomic_output,
    check_output,
    open_output,
    write_words,
)
from spacy_nerstack.tasks.sheet_output import Cells, Sheet, write_workbook

Json = dict[str, Any]


class Tool(StrEnum):
    prodigy = "prodigy"
    doccano = "doccano"
    label_studio = "label-studio"
    brat = "brat"
    excel = "excel"

    @classmethod
    def for_file(cls, path: Path) -> Tool:
        return cls.excel if path.suffix.lower() == ".xlsx" else cls.prodigy


class Task(NamedTuple):
    text: str
    entities: Sequence[LabelledRange]
    meta: Json
    tokens: Sequence[Sequence[int]] = ()  # Each one's start and end.
    confidences: Sequence[float | None] = ()  # Of the entities.
    certainty: float | None = None  # Label Studio can show the lowest first.
    is_whole: bool = False  # It is a document, in which the same words may have several labels.
    is_agreed: bool = False  # Its entities are fit to train on.
    review: int = 0  # Its round of review. 0: the entities are a model's.

    def mark(self, digest: str) -> str | None:
        """What shows, when it comes back, whether its entities were changed."""
        if self.is_agreed:
            return None
        return review_mark(self.review, digest) if self.review else digest


def check_tasks_output(output: Path, tool: Tool, inputs: Sequence[Path]) -> None:
    """Refuse a name that does not suit the tool, or a file that may hold corrections."""
    suffix = output.suffix.lower()
    if tool == Tool.label_studio and suffix not in ("", ".json"):
        raise ValueError(f"Label Studio imports tasks from .json files only. Rename {output}.")
    if (tool == Tool.excel) != (suffix == ".xlsx") or suffix == ".csv":
        raise ValueError(
            "For a spreadsheet, name an --output that ends in .xlsx, and --tool excel."
        )
    if tool == Tool.brat and output == STDOUT:
        raise ValueError("brat needs a folder. Name a new one with --output.")
    if tool != Tool.brat and output.is_dir():
        raise ValueError(f"{output} is a folder. Name a file for the output.")
    check_output(Path("/dev/stdout") if output == STDOUT else output, inputs)


def write_tasks(tasks: Sequence[Task], output: Path, tool: Tool, inputs: Sequence[Path]) -> None:
    if tool == Tool.brat:
        with atomic_output(output, inputs) as draft:
            _write_brat(draft, tasks)
        return
    with open_output(output, inputs) as file:
        if tool == Tool.excel:
            _write_excel(file, tasks)
            return
        make = {Tool.prodigy: _prodigy, Tool.doccano: _doccano, Tool.label_studio: _label_studio}
        lines = [json.dumps(make[tool](task), ensure_ascii=False) for task in tasks]
        if tool == Tool.label_studio:
            text = "[\n" + ",\n".join(lines) + "\n]\n"
        else:
            text = "".join(f"{line}\n" for line in lines)
        write_words(file, text.encode(errors="backslashreplace"))


def _write_brat(folder: Path, tasks: Sequence[Task]) -> None:
    """A pair of files for each text, named by its rank."""
    folder.mkdir()
    for rank, task in enumerate(tasks, 1):
        name = str(rank).zfill(len(str(len(tasks))))
        name = marked_name(name, task.mark(marks_for_doccano(task.entities).split()[0]))
        letters, lines = list(re.sub(r"[^\S\n]" if task.is_whole else r"\s", " ", task.text)), []
        for start, end, _ in task.entities:  # A span of brat's cannot hold a line break.
            letters[start:end] = "".join(letters[start:end]).replace("\n", " ")
        text, pairs = "".join(letters), zip_longest(task.entities, task.confidences)
        for number, ((start, end, label), confidence) in enumerate(pairs, 1):
            if label.split() != [label]:
                raise ValueError(f"brat allows no space in a label, as in {label!r}.")
            lines.append(f"T{number}\t{label} {start} {end}\t{text[start:end]}\n")
            if confidence is not None:
                lines.append(f"#{number}\tAnnotatorNotes T{number}\tconfidence {confidence}\n")
        (folder / f"{name}.txt").write_bytes(f"{text}\n".encode(errors="replace"))
        (folder / f"{name}.ann").write_bytes("".join(lines).encode(errors="replace"))
    if any(task.review for task in tasks):  # Readers pass over a file of this name.
        notes = (
            f"{rank}: {json.dumps(t.meta, ensure_ascii=False)}\n" for rank, t in enumerate(tasks, 1)
        )
        (folder / "README.md").write_bytes("".join(notes).encode(errors="replace"))


def _write_excel(file: IO[bytes], tasks: Sequence[Task]) -> None:
    """A row for each entity. A document has a row of its own above those, and they have offsets."""
    names = {"Text": 100, "Entity": 30, "Label": 20}
    names |= {"Start": 7, "End": 7} if any(task.is_whole for task in tasks) else {}
    names |= {MARK_KEY: 20, REMARK_COLUMNS[any(task.review for task in tasks)]: 12}
    rows: list[Cells] = [list(names)]
    for task in tasks:
        text, pairs = task.text.replace("\r", " "), zip_longest(task.entities, task.confidences)
        if task.is_whole:
            spans = [MarkedSpan(a, b, label, text[a:b]) for a, b, label in task.entities]
            notes = "\n".join(map(str, task.meta.values())) if task.review else None
            rows.append([text, None, None, None, None, task.mark(sheet_mark(spans)), notes])
            rows += [[None, text[a:b], label, a, b, None, value] for (a, b, label), value in pairs]
        else:
            entities = {(text[a:b], label): value for (a, b, label), value in pairs}
            mark = task.mark(quoted_mark(entities))
            own: list[Cells] = [[text, *key, mark, value] for key, value in entities.items()]
            rows += own or [[text, None, None, mark]]
    write_workbook(file, [Sheet("Entities", rows, list(names.values()))])


def _prodigy(task: Task) -> Json:
    """A Prodigy task. doccano can import its spans too, by `start_offset` and `end_offset`."""
    text, starts, ends = task.text, [t[0] for t in task.tokens], [t[1] for t in task.tokens]
    tokens = [
        {
            "text": text[start:end],
            "start": start,
            "end": end,
            "id": number,
            "ws": end < len(text) and end != next_start,
        }
        for number, (start, end, next_start) in enumerate(zip_longest(starts, ends, starts[1:]))
    ]
    spans = [
        {
            "start": start,
            "end": end,
            "label": label,
            "start_offset": utf16_units(text, start),
            "end_offset": utf16_units(text, end),
            "token_start": bisect_right(ends, start),
            "token_end": bisect_left(starts, end) - 1,
            **_scored(confidence),
        }
        for (start, end, label), confidence in zip_longest(task.entities, task.confidences)
    ]
    record = {"text": text, "spans": spans, "meta": _meta(task, task.entities)}
    return record | {"tokens": tokens} if tokens else record


def _doccano(task: Task) -> Json:
    text = task.text
    spans = [
        (utf16_units(text, start), utf16_units(text, end), label)
        for start, end, label in task.entities
    ]
    scores = {"confidences": " ".join(map(str, task.confidences))} if task.confidences else {}
    return {"text": text, "label": spans, "meta": _meta(task, spans) | scores}


def _label_studio(task: Task) -> Json:
    """A Label Studio task, for the tags `label` and `text` of its template for entities."""
    names = dict.fromkeys((span.label for span in task.entities), ("label", "text"))
    prediction = label_studio_prediction(task, names, "spacy-nerstack")
    has_prediction = task.entities or task.review or task.certainty is not None
    return {
        "data": {"text": task.text, "meta": _meta(task, task.entities)},
        "predictions": [prediction] if has_prediction else [],
    }


def label_studio_prediction(task: Task, tags: Mapping[str, tuple[str, str]], version: str) -> Json:
    """`tags` has for each label the names of its <Labels> and <Text>. Others are left out."""
    regions = [
        {
            "id": f"{tags[label][1]}{number}",
            "from_name": tags[label][0],
            "to_name": tags[label][1],
            "type": "labels",
            "value": {"start": start, "end": end, "text": task.text[start:end], "labels": [label]},
            **_scored(confidence),
        }
        for number, ((start, end, label), confidence) in enumerate(
            zip_longest(task.entities, task.confidences)
        )
        if label in tags
    ]
    return {"model_version": version, **_scored(task.certainty), "result": regions}


def _scored(score: float | None) -> Json:
    return {} if score is None else {"score": score}


def _meta(task: Task, spans: Sequence[tuple[int, int, str]]) -> Json:
    mark = task.mark(marks_for_doccano(spans))
    return task.meta | ({MARK_KEY: mark} if mark else {"agreed": True})
