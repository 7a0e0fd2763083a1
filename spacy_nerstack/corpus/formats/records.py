"""Records with a text and character spans, from annotation tools and from people's own scripts.

Tools copy the fields that they do not use from their import to their export. So a record may have
several lists of spans, and only its last tool's own list is what a person left there.
"""

from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats import dataturks, label_studio, prodigy
from spacy_nerstack.corpus.formats.json_values import (
    TEXT_KEYS,
    Numbered,
    check_unicode,
    exclusive_end,
    first_of,
    whole_number,
)
from spacy_nerstack.corpus.formats.unsupported import EXPECTED
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText
from spacy_nerstack.corpus.suggestions import MARK_KEY, screen_suggestion, suggested_from

SPAN_KEYS = ("label", "entities", "labels", "annotations", "spans", "ents")
_DOCCANO, _PRODIGY, _LABEL_STUDIO = "doccano", "Prodigy", "Label Studio"


def exporting_tool(record: dict) -> str | None:
    """The tool that wrote a record. Each adds its keys after others', so the last one tells."""
    for key in reversed(record):
        if key == "Comments" and isinstance(record[key], list):
            return _DOCCANO
        if key == "answer" and record[key] in prodigy.ANSWERS:
            return _PRODIGY
        if key == "annotation_id" and label_studio.is_flat_record(record):
            return _LABEL_STUDIO
    return None


def read_export(
    values: list[Numbered], options: ReadOptions, findings: Findings
) -> list[SpannedText]:
    """A text for each finished annotation."""
    texts = []
    for line, value in values:
        record = _as_record(value, line, findings)
        tool = exporting_tool(record)
        if tool == _PRODIGY and record["answer"] != "accept":
            findings.note(line, "record not accepted, skipped")
            continue
        text = _text(record, tool, line, findings)
        annotations = _annotations(record, tool)
        if not annotations:
            findings.note(line, "text without a finished annotation, skipped")
        for entries in annotations:
            spans = [span for entry in entries for span in marked_spans(entry)]
            check_unicode(text + "".join(str(span.label) for span in spans), line, findings)
            item = SpannedText(line, text, spans, prodigy.own_tokens(record, text))
            item.complete = tool in (_DOCCANO, _LABEL_STUDIO) or prodigy.judges_whole_text(record)
            item.may_be_unread = tool == _DOCCANO
            item.document = suggested_from(record)
            item.keep_copy = record.get("keep_copy") is True
            # Prodigy and Label Studio export a text only with the answer of a person who saw it.
            if tool in (_DOCCANO, None) and not _is_task(record):
                is_marked = MARK_KEY in (first_of(record, ("meta",), dict) or ())
                item.counts_utf16 = tool == _DOCCANO or (is_marked and "label" in record)
                if not options.accept_suggestions:
                    screen_suggestion(item, record, entries, findings)
            texts.append(item)
    return texts


def _as_record(value: Any, line: int, findings: Findings) -> dict:
    if isinstance(value, list | tuple) and len(value) == 2:  # spaCy's training tuples
        annotation = value[1] if isinstance(value[1], dict) else {"entities": value[1]}
        return {**annotation, "text": value[0]}
    if not isinstance(value, dict):
        raise findings.error(line, f"{str(value)[:40]!r} is not a record of text and spans.")
    return value


def _is_task(record: dict) -> bool:
    return isinstance(record.get("data"), dict)


def _text(record: dict, tool: str | None, line: int, findings: Findings) -> str:
    fields = record["data"] if _is_task(record) else record
    if _is_task(record) or tool == _LABEL_STUDIO:
        text = label_studio.task_text(fields)
    else:
        text = first_of(record, TEXT_KEYS, str)
    if text is not None:
        return text
    if "paragraphs" in record:
        cause = "this looks like spaCy 2's training JSON. Make a .spacy file with `spacy convert`."
    else:
        keys = ", ".join(map(str, fields))[:200]
        cause = (
            f'the record has no "text", and no "tokens" with tags (its keys: {keys}). {EXPECTED}'
        )
    raise findings.error(line, cause)


def _annotations(record: dict, tool: str | None) -> list[list]:
    """The span entries of each annotation in the record."""
    if _is_task(record):
        return label_studio.task_annotations(record)
    if tool == _LABEL_STUDIO:
        return label_studio.flat_annotations(record)
    if tool == _PRODIGY:
        return [first_of(record, ("spans",), list) or []]
    if tool == _DOCCANO and record.keys() & {"relations", "cats"} and "entities" in record:
        return [first_of(record, ("entities",), list) or []]
    if tool == _DOCCANO and _are_spans(record.get("label")):
        return [record["label"]]
    if dataturks.is_dataturks(record):
        return dataturks.dataturks_annotations(record)
    if isinstance(record.get("label"), dict):
        return [_nested_by_label(record["label"])]
    if regions := label_studio.flat_regions(record):
        return [regions]
    lists = {key: record[key] for key in SPAN_KEYS if _are_spans(record.get(key))}
    # `spans` and `ents` are what we write, so they give way even to an empty list of doccano's.
    if lists.keys() & {"label", "entities"}:
        lists.pop("spans", None)
    if len(lists) > 1:
        lists.pop("ents", None)
    if lists:
        return [max(lists.values(), key=bool)]
    # A list of plain strings holds the text's categories, and is reported if there is no other.
    categories = first_of(record, SPAN_KEYS, list)
    return [] if categories is None else [categories]


def _are_spans(entries: Any) -> bool:
    return isinstance(entries, list | tuple) and not any(isinstance(e, str) for e in entries)


def _nested_by_label(labels: dict) -> list:
    """The spans of CLUENER's `{label: {words: [[first, last], ...]}}`."""
    try:
        return [
            {"start": first, "end": exclusive_end(last), "label": label, "text": words}
            for label, names in labels.items()
            for words, places in names.items()
            for first, last in places
        ]
    except AttributeError, TypeError, ValueError:
        return [str(labels)[:60]]  # reported as a span without offsets


def marked_spans(entry: Any) -> list[MarkedSpan]:
    """One span for each label of a `[start, end, label]` list or of an object."""
    if isinstance(entry, list | tuple) and len(entry) >= 3:
        entry = dict(zip(("start", "end", "label"), entry, strict=False))
    if not isinstance(entry, dict):
        return [MarkedSpan(None, None, entry)]
    start = whole_number(first_of(entry, ("start", "start_offset", "start_char", "begin")))
    end = whole_number(first_of(entry, ("end", "end_offset", "end_char")))
    names = (
        "label",
        "labels",
        "hypertextlabels",
        "tag_name",
        "tag",
        "entity_type",
        "type",
        "entity",
    )
    label = first_of(entry, names)
    rejected = entry.get("answer", "accept") != "accept"
    labels = label if isinstance(label, list) and label else [label]
    return [MarkedSpan(start, end, label, entry.get("text"), rejected) for label in labels]
