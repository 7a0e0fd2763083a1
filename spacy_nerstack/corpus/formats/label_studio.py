"""Label Studio's exports: whole tasks (JSON), and one flat record an annotation (JSON-MIN, CSV).

Both carry along whatever else the imported task held, which may be a model's spans. Neither says
which field held the text, so the regions' own words and `to_name` have to show it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats.json_values import TEXT_KEYS, first_of, parse_cell, whole_number
from spacy_nerstack.corpus.options import ReadOptions, plain_name

REGIONS = "regions"  # The key under which `Tasks.records` gives the annotator's spans.
_LABEL_KEYS = ("labels", "hypertextlabels", "paragraphlabels", "taxonomy")
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_ADDRESS = re.compile(r"(/data/|[a-z][a-z0-9-]+://)\S+")

Region = tuple[Any, dict]  # Its `to_name`, and its value.


def is_task(record: dict) -> bool:
    has_results = record.keys() & {"annotations", "completions", "predictions"}
    return isinstance(record.get("data"), dict) and bool(has_results or len(record) <= 2)


def is_flat_record(record: dict) -> bool:
    """Whether it is Label Studio's flat form. Other records may have an `annotation_id` too."""
    if record.keys() & {"annotator", "lead_time"} or record["annotation_id"] in (None, ""):
        return True
    own = (parse_cell(record.get(key)) for key in ("label", "entities", "spans", "annotations"))
    return bool(_flat_regions(record)) or not any(isinstance(entries, list) for entries in own)


class Tasks:
    """The tasks of one file. An annotation without regions is of the field that others label."""

    def __init__(self, tasks: Sequence[dict], options: ReadOptions) -> None:
        self._text_key = options.text_key and plain_name(options.text_key).removeprefix("data.")
        self._labelled = {
            self._field_of(region, _texts(task))
            for task in tasks
            for _, regions in _annotations(task)
            for region in regions
        }

    def records(self, task: dict, line: int, findings: Findings) -> Iterator[dict]:
        """A plain record for each finished annotation of each labelled text."""
        texts, annotations = _texts(task), _annotations(task)
        names = [name for name in texts if name in self._labelled]
        names = names or [self._field_of((None, {}), texts)]
        if not annotations:
            guesses = ", and predictions are never read" if task.get("predictions") else ""
            findings.note(line, f"text without a finished annotation{guesses}, skipped")
        elif names == [""]:
            cause = f"no field {self._text_key!r}" if self._text_key else "no field with a text"
            raise findings.error(line, f"the task has {cause}.")
        data = task["data"] if is_task(task) else task
        rest = {key: value for key, value in data.items() if key not in names}
        if is_task(task):
            # A task has a `meta` of its own, which must not hide the one that was imported.
            rest = {k: v for k, v in task.items() if k not in ("data", "annotations")} | rest
        else:
            rest = {key: value for key, value in rest.items() if not _regions_under(key, value)}
        for annotator, regions in annotations:
            for name in names:
                own = [r[1] for r in regions if self._field_of(r, texts) == name]
                if isinstance(texts[name], str) and own and _ADDRESS.fullmatch(texts[name]):
                    raise findings.error(
                        line,
                        f"the field {name!r} holds an address in place of the text, as with "
                        'valueType="url". Put each file\'s text into that field.',
                    )
                for text, spans in _passages(texts[name], own, line, findings):
                    yield {**rest, "annotator": annotator, "text": text, REGIONS: spans}

    def _field_of(self, region: Region, texts: dict[str, Any]) -> str:
        to_name, value = region
        start, end, words = (value.get(key) for key in ("start", "end", "text"))

        def rank(name: str) -> tuple:
            text = texts[name]
            is_quoted = isinstance(words, str) and isinstance(text, str) and words in text
            is_exact = is_quoted and type(start) is type(end) is int and text[start:end] == words
            is_kind = isinstance(text, list) == ("startOffset" in value)
            is_usual = plain_name(name) in TEXT_KEYS
            return is_kind, is_exact, name == to_name, is_quoted, is_usual, len(text)

        named = [name for name in texts if self._text_key in (None, plain_name(name))]
        return max(named, key=rank, default="")


def _texts(task: dict) -> dict[str, Any]:
    """The fields that can be labelled: strings, and the turns of a dialogue."""
    texts: dict[str, Any] = {}
    for key, value in (task["data"] if is_task(task) else task).items():
        if key in _BOOKKEEPING or _regions_under(key, value):
            continue
        turns = parse_cell(value)
        if isinstance(turns, list) and turns and all(isinstance(turn, dict) for turn in turns):
            if all(isinstance(turn.get("text"), str) for turn in turns):
                texts[str(key)] = [turn["text"] for turn in turns]
        elif isinstance(value, str):
            texts[str(key)] = value
    return texts


def _passages(
    text: str | list[str], regions: list[dict], line: int, findings: Findings
) -> Iterator[tuple[str, list[dict]]]:
    """The text with its spans, or each turn of a dialogue with its own."""
    if isinstance(text, str):
        yield text, [_span(region, "start", "end") for region in regions]
        return
    by_turn = defaultdict(list)
    for region in regions:
        first, last = (whole_number(region.get(key)) for key in ("start", "end"))
        if first != last or type(first) is not int or first >= len(text):
            raise findings.error(line, f"a span runs from paragraph {first} to {last}. Split it.")
        by_turn[first].append(_span(region, "startOffset", "endOffset"))
    yield from ((turn, by_turn[number]) for number, turn in enumerate(text))


def _span(region: dict, start: str, end: str) -> dict:
    labels = first_of(region, _LABEL_KEYS, list) or []
    # A label of a taxonomy is the path to it.
    labels = ["/".join(map(str, own)) if isinstance(own, list) else own for own in labels]
    span = {"start": region.get(start), "end": region.get(end), "labels": labels}
    return span | {"text": region["text"]} if "text" in region else span


def _annotations(task: dict) -> list[tuple[Any, list[Region]]]:
    """The author and regions of the ground truth, or else of each annotation; never predictions."""
    if not is_task(task):
        # A task that nobody annotated has a record too, with no annotation id.
        is_empty = task["annotation_id"] in (None, "")
        return [] if is_empty else [(task.get("annotator"), _flat_regions(task))]
    finished = [
        annotation
        for annotation in first_of(task, ("annotations", "completions"), list) or ()
        if isinstance(annotation, dict)
        and isinstance(annotation.get("result"), list)
        and not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    truths = [annotation for annotation in finished if annotation.get("ground_truth")]
    return [
        (_author(own.get("completed_by")), _regions(own["result"])) for own in truths or finished
    ]


def _author(user: Any) -> Any:
    return (
        user.get("email") or user.get("id") if isinstance(user, dict) else user and f"user {user}"
    )


def _regions(results: list) -> list[Region]:
    """The results that mark a span. One that lost its label still has a labelled one's type."""
    marks = [r for r in results if isinstance(r, dict) and isinstance(r.get("value"), dict)]
    kinds = [{str(r.get("type")), *r["value"]}.intersection(_LABEL_KEYS) for r in marks]
    # A taxonomy may also classify the whole text, or a region that has a label already.
    labelled = {
        str(r["id"])
        for r, own in zip(marks, kinds, strict=True)
        if "id" in r and own - {"taxonomy"}
    }
    return [
        (result.get("to_name"), result["value"])
        for result, own in zip(marks, kinds, strict=True)
        if own - {"taxonomy"}
        or (own and "start" in result["value"] and str(result.get("id")) not in labelled)
    ]


def _flat_regions(record: dict) -> list[Region]:
    """The regions of a flat record, which lie under whatever name each labelling control had."""
    return [(None, region) for item in record.items() for region in _regions_under(*item)]


def _regions_under(key: Any, value: Any) -> list[dict]:
    entries = parse_cell(value)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        return []
    is_labelled = any("start" in entry and entry.keys() & _LABEL_KEYS for entry in entries)
    has_lost_labels = key == "label" and not any("label" in entry for entry in entries)
    return entries if is_labelled or has_lost_labels else []
