"""JSON, JSON Lines and Python literals as a list of values, each with the line it starts on."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

from spacy_nerstack.corpus.findings import Findings

Numbered = tuple[int, Any]  # a line, row or record number, and the value that starts there

TEXT_KEYS = ("text", "data", "content", "sentence")
TOKEN_KEYS = ("tokens", "words", "tokenized_text")

_JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"(\\.|[^"\\\n])*"\s*,\s*[{\[])')
_PYTHON_START = re.compile(r"""\s*(\w+\s*=\s*)?\[\s*\(\s*u?['"]""")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


def starts_like_json(text: str) -> bool:
    return bool(_JSON_START.match(text) or _PYTHON_START.match(text))


def read_values(text: str, findings: Findings) -> list[Numbered]:
    """The file's records. Where lines do not tell them apart, they are counted instead."""
    parse = _python_values if _PYTHON_START.match(text) else _json_values
    values = list(parse(text, findings))
    if len(values) == 1 and (wrapped := _unwrap(values[0][1], findings)) is not None:
        records = wrapped
    elif len(values) > 1 and values[0][0] == values[-1][0]:
        records = [value for _, value in values]
    else:
        return values
    findings.unit = "record"
    # NER Annotator writes null for a text that was skipped.
    return [(number, record) for number, record in enumerate(records, 1) if record is not None]


def first_of(value: dict, keys: tuple[str, ...], kind: Any = object) -> Any:
    """What `value` has under the first of the keys that holds something of this kind."""
    return next((value[key] for key in keys if key in value and isinstance(value[key], kind)), None)


def whole_number(offset: Any) -> Any:
    """An offset as an int, where a spreadsheet or data frame has made it 4.0 or "4"."""
    if type(offset) is int:
        return offset
    number = re.fullmatch(r"([0-9]{1,15})(\.0)?", str(offset))
    return int(number[1]) if number else offset


def exclusive_end(last: Any) -> Any:
    """An inclusive end as an exclusive one. Anything but a number is left to be reported."""
    last = whole_number(last)
    return last + 1 if type(last) is int else last


def check_unicode(text: str, line: int, findings: Findings) -> None:
    if half := _SURROGATE.search(text):
        cause = f"unpaired surrogate U+{ord(half[0]):X}, half of an emoji. Remove it from the text."
        raise findings.error(line, cause)


def _unwrap(value: Any, findings: Findings) -> list | None:
    """The records in an object that only holds them, as in `{"examples": [...]}`."""
    if not isinstance(value, dict) or _is_record(value):
        return None
    parts = dict(value)
    for part in value.values():
        if isinstance(part, dict):
            parts |= part
    lists = {
        key: part
        for key, part in parts.items()
        if isinstance(part, list) and _is_record(next(filter(None, part), None))
    }
    if len(lists) > 1:
        names = " and ".join(map(repr, lists))
        raise findings.error(
            0, f"{names} each hold a list of records. Save them as separate files."
        )
    return next(iter(lists.values()), None)


def _is_record(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], dict | list)
    if not isinstance(value, dict):
        return False
    has_text = first_of(value, TEXT_KEYS, str) is not None or isinstance(value.get("data"), dict)
    return has_text or first_of(value, TOKEN_KEYS, list) is not None


def _json_values(text: str, findings: Findings) -> Iterator[Numbered]:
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


def _python_values(text: str, findings: Findings) -> list[Numbered]:
    """The values of `TRAIN_DATA = [("text", {"entities": [...]}), ...]`, parsed and never run."""
    try:
        (statement,) = ast.parse(text).body
        return [(node.lineno, ast.literal_eval(node)) for node in statement.value.elts]  # type: ignore[attr-defined]
    except (
        SyntaxError,
        ValueError,
        AttributeError,
        TypeError,
        RecursionError,
        MemoryError,
    ) as error:
        cause = "not one Python list of (text, annotation) tuples."
        raise findings.error(getattr(error, "lineno", 1), cause) from None
