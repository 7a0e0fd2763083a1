"""JSON, JSON Lines and Python literals as a list of values, each with the line it starts on."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.options import ReadOptions, plain_name
from spacy_nerstack.corpus.tags import is_entity_tag

Numbered = tuple[int, Any]  # a line, row or record number, and the value that starts there

_FLAT_TEXT_KEYS = ("text", "data", "content", "sentence", "full_text", "source_text", "input")
TEXT_KEYS = (*_FLAT_TEXT_KEYS, "fields.text", "inputs.text", "data.text")
TOKEN_KEYS = ("tokens", "words", "tokenized_text", "token", "word")

_STRING = r"""u?(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')"""
# An object, or a list that opens with a string, after any comments, imports and a variable's name.
_LITERAL_START = re.compile(
    rf"""(?:\s*+(?:#|import |from )[^\n]*+|\s*+\"\"\"(?s:.*?)\"\"\")*+\s*+(?:\w+[ \t]*=\s*)?"""
    rf"""(?:[\[(]\s*+){{0,4}}(?:\{{\s*{_STRING}\s*:|[\[(]\s*(?:{_STRING}\s*,\s*[\[{{("']|\"\"\"))"""
)
_FENCED = re.compile(r"(?ms)^[ \t]*```\w*[ \t\r]*\n(.*?)(?:^[ \t]*```|\Z)")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SCALAR = rf"{_STRING}|-?\d+"
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:(?:{_SCALAR})\s+)+(?:{_SCALAR})\s*\]")
_TAG_STRING = re.compile(r"(?:O|[BIU]-[^\s,]+)[\s,]+\S")
_NOT_A_LITERAL = ValueError, SyntaxError, TypeError, RecursionError, MemoryError


def starts_like_json(text: str) -> bool:
    """Whether it opens with JSON or a Python literal, or has one in its first Markdown fence."""
    fenced = _FENCED.search(text, 0, 20_000)
    return bool(_LITERAL_START.match(text) or (fenced and _LITERAL_START.match(fenced[1])))


def read_values(text: str, options: ReadOptions, findings: Findings) -> list[Numbered]:
    """The file's records. Where lines do not tell them apart, they are counted instead."""
    if not _LITERAL_START.match(text) and _FENCED.search(text):
        text = inside_fences(text, findings)
    try:
        values = list(_json_values(text, findings))
    except ValueError as error:
        try:
            values = list(_python_values(text, findings))
        except _NOT_A_LITERAL as other:
            if re.match(r'[\s\[]*(\{\s*)?"', text) or not _LITERAL_START.match(text):
                raise error from None
            cause = "not a Python literal of records. Code is never run, so it cannot make them."
            raise findings.error(getattr(other, "lineno", None) or 1, cause) from None
    if len(values) == 1 and (wrapped := _unwrap(values[0][1], options, findings)) is not None:
        records = wrapped
    elif len(values) > 1 and values[0][0] == values[-1][0]:
        records = [value for _, value in values]
    else:
        return values
    findings.unit = "record"
    # NER Annotator writes null for a text that was skipped.
    return [(number, record) for number, record in enumerate(records, 1) if record is not None]


def parse_cell(cell: Any) -> Any:
    """What a string spells in JSON, Python or NumPy, or as tags between spaces; else the cell."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if "```" in text and (fenced := _FENCED.search(text)):
        text = fenced[1].strip().removesuffix("```")
    if _TAG_STRING.match(text) or text == "O":
        tags = text.replace(",", " ").split()
        return tags if 2 * sum(map(is_entity_tag, tags)) > len(tags) else cell
    if not text.startswith(("[", "{")):
        return cell
    if _NUMPY_ARRAY.fullmatch(text):  # as Python, its strings would be joined into one
        text = f"[{', '.join(re.findall(_SCALAR, text))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = parse(text)
        except _NOT_A_LITERAL:
            continue
        return value if isinstance(value, list | dict) else cell
    return cell


def first_of(value: dict, keys: Sequence[str], kind: Any = object) -> Any:
    """What `value` has under the first of the keys that holds something of this kind."""
    return next((value[key] for key in keys if key in value and isinstance(value[key], kind)), None)


def whole_number(offset: Any) -> Any:
    """An offset as an int, where a spreadsheet or data frame has made it 4.0 or "4"."""
    if not isinstance(offset, str | float):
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


def inside_fences(text: str, findings: Findings) -> str:
    """The text of the Markdown fences, on the same lines."""
    pieces = _FENCED.split(text)
    if "".join(pieces[::2]).strip():
        findings.note(0, "only the text inside the Markdown fences is read")
    pieces[::2] = ["\n" * (outside.count("\n") + 1) for outside in pieces[::2]]
    return "".join(pieces)


def _unwrap(value: Any, options: ReadOptions, findings: Findings) -> list | None:
    """The records in an object that only holds them, as in `{"examples": [...]}`."""
    if not isinstance(value, dict) or _is_record(value, options.text_key):
        return None
    parts = dict(value)
    for part in value.values():
        if isinstance(part, dict):
            parts |= part
    lists = {
        key: part
        for key, part in parts.items()
        if isinstance(part, list) and _is_record(next(filter(None, part), None), options.text_key)
        if not options.ignores(str(key))
    }
    if len(lists) > 1:
        names = " and ".join(map(repr, lists))
        cause = f"{names} each hold a list of records. Pass --ignore for all but one."
        raise findings.error(0, cause)
    if lists:
        findings.pass_over("key", (str(key) for key in value if key not in lists))
    return next(iter(lists.values()), None)


def _is_record(value: Any, text_key: str | None = None) -> bool:
    if isinstance(value, list | tuple):
        if len(value) == 2 and isinstance(value[0], str):
            return isinstance(value[1], dict | list)
        rows = (row if isinstance(row, list | tuple) else () for row in value)
        return bool(value) and all(len(row) > 1 and set(map(type, row)) == {str} for row in rows)
    if not isinstance(value, dict):
        return False
    fields = {plain_name(str(key)): part for key, part in value.items()}
    keys = (*TEXT_KEYS, plain_name(text_key or ""))
    has_text = first_of(fields, keys, str) is not None or isinstance(value.get("data"), dict)
    return has_text or first_of(fields, TOKEN_KEYS, list) is not None


def _records_in(line: int, items: list[Numbered]) -> list[Numbered]:
    """A list's items, unless it is itself one record: `["text", {...}]`, or tagged words."""
    whole = [item for _, item in items]
    return [(line, whole)] if _is_record(whole) else items


def _json_values(text: str, findings: Findings) -> Iterator[Numbered]:
    """The values of JSON Lines or of JSON arrays, taken one by one to know their lines."""
    decoder, position, line, counted = json.JSONDecoder(), 0, 1, 0
    array: list[Numbered] | None = None
    opening = 0
    while (position := _BETWEEN_VALUES.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, position)
        counted = position
        if array is None and text[position] == "[":
            array, opening, position = [], line, position + 1
            continue
        if array is not None and text[position] == "]":
            yield from _records_in(opening, array)
            array, position = None, position + 1
            continue
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"not valid JSON ({error.msg}: line {error.lineno}, column {error.colno})."
            raise findings.error(line, cause) from None
        except ValueError, RecursionError:
            cause = "the JSON is nested too deeply, or has a number of thousands of digits."
            raise findings.error(line, cause) from None
        if array is None:
            yield line, value
        else:
            array.append((line, value))
    if array is not None:
        raise findings.error(line, "the JSON array is never closed; the file is cut short.")


def _python_values(text: str, findings: Findings) -> Iterator[Numbered]:
    """The values of `TRAIN_DATA = [("text", {"entities": [...]}), ...]`, parsed and never run."""
    with warnings.catch_warnings(action="ignore"):
        statements = ast.parse(text).body
    literals = {}
    for statement in statements:
        node = getattr(statement, "value", None)
        if isinstance(node, ast.List | ast.Tuple | ast.Dict):
            names = map(ast.unparse, getattr(statement, "targets", ()))
            literals[next(names, str(statement.lineno))] = node
        elif not isinstance(statement, ast.Import | ast.ImportFrom) and not isinstance(
            node, ast.Constant
        ):
            findings.note(statement.lineno, "code is never run; skipped")
    if not literals:
        raise ValueError
    if len(literals) > 1 and not all(map(str.isdigit, literals)):
        yield 1, {name: ast.literal_eval(node) for name, node in literals.items()}
        return
    for node in literals.values():
        if isinstance(node, ast.Dict):
            yield node.lineno, ast.literal_eval(node)
        else:
            yield from _records_in(
                node.lineno, [(n.lineno, ast.literal_eval(n)) for n in node.elts]
            )
