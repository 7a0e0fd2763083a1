"""JSON exports: doccano, Prodigy, Label Studio, spaCy's training tuples, and token lists."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

from spacy_nerstack.corpus.formats.columns import read_columns
from spacy_nerstack.corpus.formats.table import TokenTable
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.record import Findings, Record
from spacy_nerstack.corpus.spans import Offsets, Span, SpannedText, Tokenizer, read_spans

Item = tuple[int, Any]  # a line number, and the value that starts there

JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"(\\.|[^"\\\n])*"\s*,\s*[{\[])')
PYTHON_START = re.compile(r"""\s*(\w+\s*=\s*)?\[\s*\(\s*u?['"]""")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TEXT_KEYS = ("text", "data", "content")
_SPAN_KEYS = ("spans", "entities", "ents", "label", "labels", "annotations")
_TOKEN_KEYS = ("tokens", "words")
_TAG_KEYS = ("ner_tags", "ner", "tags", "labels")
_POS_KEYS = ("upos", "pos_tags", "pos")


def read_export(text: str, tokenize: Tokenizer, options: ReadOptions, findings: Findings) -> Record:
    parse = _python_items if PYTHON_START.match(text) else _json_items
    items = list(parse(text, findings))
    if len(items) == 1 and isinstance(items[0][1], dict) and "classes" in items[0][1]:
        line, wrapper = items[0]  # NER Annotator wraps its tuples, with null for a skipped text
        items = [(line, value) for value in wrapper.get("annotations") or () if value]
    if items and _is_token_list(items[0][1]):
        return read_columns(_token_table(items, options, findings), options, findings)
    return read_spans(_spanned_texts(items, findings), tokenize, options, findings)


def _json_items(text: str, findings: Findings) -> Iterator[Item]:
    """The values of JSON Lines or of one JSON array, taken one by one to know their lines."""
    position, end = 0, len(text.rstrip())
    if opening := re.match(r'\s*\[(?!\s*")', text):  # ["text", {...}] is itself one record
        position = opening.end()
        end -= text[end - 1] == "]"
    decoder = json.JSONDecoder()
    line, counted = 1, 0
    while (position := _BETWEEN_VALUES.match(text, position).end()) < end:  # type: ignore[union-attr]
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"not valid JSON ({error.msg}: line {error.lineno}, column {error.colno})."
            raise findings.error(line, cause) from None
        except RecursionError:
            raise findings.error(line, "the JSON is nested too deeply.") from None
        yield line, value
    if opening and end == len(text.rstrip()):
        raise findings.error(line, "the JSON array is never closed; the file is cut short.")


def _python_items(text: str, findings: Findings) -> list[Item]:
    """`TRAIN_DATA = [("text", {"entities": [...]}), ...]`, parsed and never run."""
    try:
        (statement,) = ast.parse(text).body
        return [(node.lineno, ast.literal_eval(node)) for node in statement.value.elts]  # type: ignore[attr-defined]
    except (SyntaxError, ValueError, AttributeError, TypeError) as error:
        cause = "not one Python list of (text, annotation) tuples."
        raise findings.error(getattr(error, "lineno", 1), cause) from None


def _first(value: dict, keys: tuple[str, ...], kind: Any = object) -> Any:
    return next((value[key] for key in keys if key in value and isinstance(value[key], kind)), None)


def _check_unicode(text: str, line: int, findings: Findings) -> None:
    if half := _SURROGATE.search(text):
        cause = f"unpaired surrogate U+{ord(half[0]):X}, half of an emoji. Remove it from the text."
        raise findings.error(line, cause)


def _is_token_list(value: Any) -> bool:
    if not isinstance(value, dict) or (words := _first(value, _TOKEN_KEYS, list)) is None:
        return False
    tags = _first(value, _TAG_KEYS + _POS_KEYS, list)
    if tags is None or (not tags and "text" in value):
        return False
    return not any(isinstance(item, dict | list) for item in words + tags)


def _token_table(items: list[Item], options: ReadOptions, findings: Findings) -> TokenTable:
    """One sentence to a record, as in Hugging Face data sets."""
    table = TokenTable(names=["token", "pos", "ner"])
    for line, value in items:
        words = _first(value, _TOKEN_KEYS, list) if isinstance(value, dict) else None
        if words is None or not all(isinstance(word, str) for word in words):
            raise findings.error(line, 'no "tokens" list of strings, as the first record has.')
        columns = [words]
        for keys in (_POS_KEYS, _TAG_KEYS):
            tags = _first(value, keys, list)
            if tags is not None and len(tags) != len(words):
                findings.fault(line, f"{len(tags)} tags for {len(words)} tokens")
                tags = None
            kinds = str if keys is _POS_KEYS else object  # numbered parts of speech are no use
            tags = tags or [None] * len(words)
            columns.append(
                [str(t) if t is not None and isinstance(t, kinds) else "_" for t in tags]
            )
        _check_unicode("".join(map("".join, columns)), line, findings)
        table.sentence_starts.append(len(table.rows))
        table.rows += map(list, zip(*columns, strict=True))
        table.lines += [line] * len(words)
    return table


def _spanned_texts(items: list[Item], findings: Findings) -> Iterator[SpannedText]:
    for line, value in items:
        if isinstance(value, list | tuple) and len(value) == 2:
            notes = value[1] if isinstance(value[1], dict) else {"entities": value[1]}
            value = {**notes, "text": value[0]}
        if not isinstance(value, dict):
            raise findings.error(line, f"{str(value)[:40]!r} is not a record of text and spans.")
        if value.get("answer", "accept") != "accept":
            findings.note(line, "record not accepted, skipped")
            continue
        is_task = isinstance(value.get("data"), dict)
        text = _task_text(value["data"]) if is_task else _first(value, _TEXT_KEYS, str)
        if text is None:
            keys = ", ".join(map(str, value["data"] if is_task else value))[:200]
            raise findings.error(line, f'the record has no "text" (its keys: {keys}).')
        entries = _task_entries(value, line, findings) if is_task else _entries(value)
        if entries is None:
            findings.note(line, "text without a finished annotation, skipped")
            continue
        spans = [span for entry in entries for span in _spans(entry)]
        _check_unicode(text + "".join(str(span.label) for span in spans), line, findings)
        # Prodigy's yes-or-no interface asks about the highlighted spans alone.
        complete = value.get("_view_id") != "ner" or bool(value.get("no_missing"))
        yield SpannedText(line, text, spans, _own_tokens(value, text), complete)


def _entries(value: dict) -> list | None:
    # doccano exports unknown keys as they came, so its own key outranks the `spans` it imported.
    if "answer" not in value and "spans" in value:
        for key in ("label", "entities"):
            if isinstance(own := value.get(key), list) and not any(isinstance(e, str) for e in own):
                return own
    lists = [value[key] for key in _SPAN_KEYS if isinstance(value.get(key), list | tuple)]
    # Label Studio's JSON-MIN keeps spans under whatever name the labelling control had.
    lists += [
        entries
        for entries in value.values()
        if isinstance(entries, list)
        and any(isinstance(entry, dict) and "labels" in entry for entry in entries[:1])
    ]
    if not lists:
        return [] if "answer" in value or "annotation_id" in value else None
    # A list of plain strings holds the text's categories, and counts only if there is no other.
    spans = [entries for entries in lists if not any(isinstance(e, str) for e in entries)]
    return list(max(spans or lists, key=bool))


def _task_text(data: dict) -> str | None:
    texts = [text for text in data.values() if isinstance(text, str)]
    return texts[0] if len(texts) == 1 else _first(data, _TEXT_KEYS, str)


def _task_entries(task: dict, line: int, findings: Findings) -> list | None:
    """The spans of a Label Studio task's ground truth, or else of its last annotation."""
    finished = [
        annotation
        for annotation in _first(task, ("annotations", "completions"), list) or ()
        if isinstance(annotation, dict)
        and isinstance(annotation.get("result"), list)
        and not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    if not finished:
        return None
    truths = [annotation for annotation in finished if annotation.get("ground_truth")]
    if len(truths or finished) > 1:
        findings.note(line, "task has several annotations; the last is used")
    values = [r.get("value") for r in (truths or finished)[-1]["result"] if isinstance(r, dict)]
    return [v for v in values if isinstance(v, dict) and v.keys() & {"labels", "hypertextlabels"}]


def _spans(entry: Any) -> list[Span]:
    if isinstance(entry, list | tuple) and len(entry) >= 3:
        start, end, label = entry[:3]
        return [Span(_whole(start), _whole(end), label)]
    if not isinstance(entry, dict):
        return [Span(None, None, entry)]
    start = _whole(_first(entry, ("start", "start_offset", "start_char")))
    end = _whole(_first(entry, ("end", "end_offset", "end_char")))
    label = _first(entry, ("label", "labels", "hypertextlabels", "type"))
    rejected = entry.get("answer", "accept") != "accept"
    labels = label if isinstance(label, list) and label else [label]
    return [Span(start, end, label, entry.get("text"), rejected) for label in labels]


def _whole(offset: Any) -> Any:
    """Offsets that passed through a spreadsheet or data frame come back as 4.0 or "4"."""
    number = re.fullmatch(r"([0-9]+)(\.0)?", str(offset))
    return int(number[1]) if number else offset


def _own_tokens(value: dict, text: str) -> Offsets | None:
    """The record's tokens, if they are pieces of its text with at most a space between them."""
    offsets, reach = [], 0
    for token in _first(value, ("tokens",), list) or ():
        start, end = (token.get("start"), token.get("end")) if isinstance(token, dict) else (0, 0)
        if type(start) is not int or type(end) is not int or not reach <= start < end <= len(text):
            return None
        if text[reach:start] not in ("", " "):
            return None
        offsets.append((start, end))
        reach = end
    return offsets if text[reach:] in ("", " ") else None
