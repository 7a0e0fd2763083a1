"""Label Studio's exports: whole tasks (JSON), and one flat record an annotation (JSON-MIN, CSV).

Both carry along whatever else the imported task held, which may be a model's spans.
"""

from typing import Any

from spacy_nerstack.corpus.formats.json_values import TEXT_KEYS, first_of

_LABEL_KEYS = {"labels", "hypertextlabels"}
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def task_text(fields: dict) -> str | None:
    """The labelling setup names the text's field, and the export does not say which it is."""
    if (text := first_of(fields, TEXT_KEYS, str)) is not None:
        return text
    texts = [v for key, v in fields.items() if isinstance(v, str) and key not in _BOOKKEEPING]
    return max(texts, key=len, default=None)


def task_annotations(task: dict) -> list[list]:
    """The regions of the task's ground truth, or else of each annotation; never of predictions."""
    finished = [
        annotation
        for annotation in first_of(task, ("annotations", "completions"), list) or ()
        if isinstance(annotation, dict)
        and isinstance(annotation.get("result"), list)
        and not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    truths = [annotation for annotation in finished if annotation.get("ground_truth")]
    return [
        [result["value"] for result in annotation["result"] if _is_region(result)]
        for annotation in truths or finished
    ]


def _is_region(result: Any) -> bool:
    """A region that lost its label still has the type of a labelled one."""
    if not isinstance(result, dict) or not isinstance(result.get("value"), dict):
        return False
    return bool(_LABEL_KEYS & {str(result.get("type")), *result["value"]})


def flat_regions(record: dict) -> list:
    """The regions of a flat record, which lie under whatever name each labelling control had."""
    return [
        entry
        for key, entries in record.items()
        if isinstance(entries, list) and _are_regions(key, entries)
        for entry in entries
    ]


def _are_regions(key: str, entries: list) -> bool:
    if not all(isinstance(entry, dict) for entry in entries):
        return False
    is_labelled = any(entry.keys() & _LABEL_KEYS for entry in entries)
    return is_labelled or (key == "label" and not any("label" in entry for entry in entries))


def is_flat_record(record: dict) -> bool:
    """Whether it is Label Studio's flat form. Other records may have an `annotation_id` too."""
    if record.keys() & {"annotator", "lead_time"} or record["annotation_id"] in (None, ""):
        return True
    own = (record.get(key) for key in ("label", "entities", "spans", "annotations"))
    return bool(flat_regions(record)) or not any(isinstance(entries, list) for entries in own)


def flat_annotations(record: dict) -> list[list]:
    """A task that nobody annotated has a record too, with no annotation id."""
    return [] if record["annotation_id"] in (None, "") else [flat_regions(record)]
