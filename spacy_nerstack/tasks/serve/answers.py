"""What the server says of texts: to applications, and in Label Studio's terms."""

import functools
import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any
from xml.etree import ElementTree

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.spanned_text import utf16_units
from spacy_nerstack.tasks.annotation_tools import Json, Task, label_studio_prediction
from spacy_nerstack.tasks.streaming import stall
from spacy_nerstack.tasks.suggest.candidates import read_passages
from spacy_nerstack.tasks.tagger import Tagger, text_batches

LONGEST_TEXT = 1_000_000
MOST_TEXTS = 100_000
_LONGEST_CONFIG = 1_000_000

Tags = dict[str, tuple[str, str]]  # For each label, the names of its <Labels> and its <Text>.


def _refusal(text: object, tagger: Tagger) -> str | None:
    if not isinstance(text, str):
        return "It is not a string."
    if len(text) > LONGEST_TEXT:
        return f"It has over {LONGEST_TEXT:,} characters. Split it."
    try:
        text.encode()
    except UnicodeEncodeError:
        return "It has half of a surrogate pair."
    return stall(tagger.nlp.tokenizer, text)


def entities(tagger: Tagger, request: Json) -> list[Any]:
    """For {"text": ...} a list of entities, and for {"texts": [...]} such a list for each."""
    texts = [request["text"]] if "text" in request else request.get("texts")
    if not isinstance(texts, list) or request.keys() >= {"text", "texts"}:
        raise ValueError('Send {"text": "..."} or {"texts": ["...", ...]}.')
    if len(texts) > MOST_TEXTS:
        raise ValueError(f"Send at most {MOST_TEXTS:,} texts at a time.")
    cutoff = request.get("cutoff")
    if cutoff is not None and not (type(cutoff) in (int, float) and 0 <= cutoff <= 1):
        raise ValueError("cutoff must be a number from 0 to 1.")
    for number, text in enumerate(texts, 1):
        if cause := _refusal(text, tagger):
            raise ValueError(f"Text {number} is refused. {cause}")
    by_text = [
        [
            {
                "start": start,
                "end": end,
                "label": label,
                "text": text[start:end],
                "confidence": None if math.isnan(value) else round(value, 4),
                "start_offset": utf16_units(text, start) if is_wide else start,
                "end_offset": utf16_units(text, end) if is_wide else end,
            }
            for start, end, label, value in rows
        ]
        for text, rows in zip(texts, tagger.find(texts, cutoff).rows(len(texts)), strict=True)
        for is_wide in [utf16_units(text, len(text)) > len(text)]
    ]
    return by_text[0] if "text" in request else by_text


@functools.lru_cache(16)
def tags_by_field(config: str) -> dict[str, Tags]:
    """From a project's labelling XML: for each key of a task's data, the labels of its text."""
    if len(config) > _LONGEST_CONFIG or "<!DOCTYPE" in config:
        raise ValueError("The labelling config is too long, or has a DOCTYPE.")
    try:
        root = ElementTree.fromstring(config)
    except ElementTree.ParseError as error:
        raise ValueError(f"The labelling config is not XML ({error}).") from None
    fields = {
        text.get("name"): text.get("value", "")[1:]
        for text in root.iter("Text")
        if text.get("value", "").startswith("$") and text.get("valueType", "").lower() != "url"
    }
    found: dict[str, Tags] = {}
    for control in root.iter("Labels"):
        for name in filter(fields.__contains__, control.get("toName", "").split(",")):
            for label in control.iter("Label"):
                tags = control.get("name", ""), name
                own = label.get("alias") or label.get("value", "")
                found.setdefault(fields[name], {}).setdefault(own, tags)
    if not found:
        raise ValueError(
            'The project needs <Labels toName="x"> on a <Text name="x" value="$field">.'
        )
    return found


def predictions(
    tagger: Tagger | None, version: str, tasks: Sequence[Json], config: str
) -> list[Json]:
    """One for each task. A text that cannot be tagged gets no region, and holds up no other."""
    results: list[Json] = [{"model_version": version, "score": 0.0, "result": []} for _ in tasks]
    fields = tags_by_field(config)
    if tagger is None:
        return results
    scores: list[list[float]] = [[] for _ in tasks]
    for field, tags in fields.items():
        texts = [_value(task["data"], field) for task in tasks]
        guessed = _guesses(tagger, ["" if _refusal(text, tagger) else text for text in texts])
        for number, task in guessed.items():
            results[number]["result"] += label_studio_prediction(task, tags, version)["result"]
            scores[number] += [] if task.certainty is None else [task.certainty]
    for result, own in zip(results, scores, strict=True):
        result["score"] = min(own, default=1.0)
    return results


def _value(data: Any, field: str) -> Any:
    """A field may be a path, as in $note.body. A file of one column gives it another name."""
    for key in (field, "$undefined$"):
        if key in data:
            return data[key]
    for key in field.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _guesses(tagger: Tagger, texts: Sequence[str]) -> Mapping[int, Task]:
    tasks, shift = {}, 0
    if tagger.deciding is None:
        for number, rows in enumerate(tagger.find(texts).rows(len(texts))):
            tasks[number] = Task(texts[number], [LabelledRange(*row[:3]) for row in rows], {})
        return tasks
    for batch in text_batches(texts):
        with nullcontext() if tagger.direct else tagger.zone(batch):
            for passage in read_passages(tagger, batch, whole=True):
                tasks[shift + passage.doc_number] = passage.as_task()
        shift += len(batch)
    return tasks
