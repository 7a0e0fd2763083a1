"""The spans in one field of a record, whatever their keys and layout.

    [{"begin": 0, "length": 3, "type": "PER"}]     objects, with offsets, words or both
    [[0, 3, "PER"]], [["Ana", "PER"]]              lists, in any order
    ["Ana (PER)"]                                  strings
    {"PER": ["Ana"]}, {"Ana": "PER"}               labels or words as keys

Each becomes a flat object first. Its offsets and label are told by their keys' names, and its copy
of the words by which key's values stand in the texts.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from spacy_nerstack.corpus.formats.json_values import exclusive_end, whole_number
from spacy_nerstack.corpus.quotes import NOTHING, words_and_label
from spacy_nerstack.corpus.spanned_text import MarkedSpan

Entry = dict[str, Any]

# These match a key in lower case, without underscores.
_LABEL = re.compile(
    r"(hypertext|entity|ent|ner|span|pii|extraction)?(label|tag|type|category|class|group|kind)"
    r"(s|name)?"
)
_QUOTE = re.compile(
    r"(entity|span|extraction|surface)?(text|words?|value|quote|mention|form|string)|span|name"
)
_NOT_ANNOTATION = re.compile(r"(.*\.)?(.*id|kb.*|.*norm.*|canonical.*|lemma|wiki.*|answer|source)")
_START, _END = re.compile(r"start|begin|^offset$|^from$"), re.compile(r"end(?!er)|stop|^to$")
_OTHER_UNIT = re.compile(r"tok|word|byte|head|sent")


def _plain(key: str) -> str:
    return re.sub(r"[_ -]", "", key.lower())


def entries_of(value: Any, text: str) -> list[Entry]:
    """The flat objects that a field's value lists."""
    if isinstance(value, dict):
        return _of_mapping(value, text)
    if isinstance(value, str) and value not in text:
        value = [part for part in re.split(r"[;\n]", value) if part.strip().lower() not in NOTHING]
    items = value if isinstance(value, list | tuple) else [value]
    return [entry for item in items for entry in _of_item(item, text)]


def _of_item(item: Any, text: str) -> list[Entry]:
    if isinstance(item, str):
        parts = words_and_label(item, text)
        return [{"text": parts[0], "label": parts[1]} if parts else {"text": item}]
    if isinstance(item, list | tuple):
        return [_of_list(item)]
    if not isinstance(item, dict):
        return [{"label": item}]
    if len(item) == 1 and not _roles(tuple(map(str, item))).is_named:
        return _of_mapping(item, text)
    for key in ("points", "labels"):  # Dataturks and Azure group their spans.
        if isinstance(parts := item.get(key), list) and parts and isinstance(parts[0], dict):
            outer = {"label": item["label"]} if "label" in item else {}
            own = [_flat(part) | outer for part in parts if isinstance(part, dict)]
            is_inclusive = key == "points"
            return [e | {"end": exclusive_end(e.get("end"))} if is_inclusive else e for e in own]
    return [_flat(item)]


def _of_list(item: Sequence[Any]) -> Entry:
    """The first two neighbours that are numbers are the offsets."""
    if len(item) == 3 and type(item[0]) is type(item[1]) is int:
        return {"start": item[0], "end": item[1], "label": item[2]}
    parts = [part for own in item for part in (own if _is_pair(own) else [own])]
    numbers = [type(whole_number(part)) is int for part in parts]
    at = next((i for i in range(len(parts) - 1) if numbers[i] and numbers[i + 1]), None)
    if at is None:
        return {f"#{i}": part for i, part in enumerate(parts)}
    rest = parts[:at] + parts[at + 2 :]
    others = {"label": rest[0]} if len(rest) == 1 else {f"#{i}": p for i, p in enumerate(rest)}
    return {"start": parts[at], "end": parts[at + 1], **others}


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and [type(part) for part in value] == [int, int]


def _flat(item: dict) -> Entry:
    entry: Entry = {}
    for key, value in item.items():
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, dict):
            entry |= {f"{key}.{name}": part for name, part in value.items()}
        elif _is_pair(value):
            entry |= {f"{key}.start": value[0], f"{key}.end": value[1]}
        else:
            entry[str(key)] = value
    return entry


def _of_mapping(mapping: dict, text: str) -> list[Entry]:
    """The entries under labels or words. A key over spans that have labels is only a group."""
    roles, columns = _roles(tuple(map(str, mapping))), list(mapping.values())
    if roles.label and (roles.start or roles.quote):
        if not all(isinstance(column, list) for column in columns):
            return [_flat(mapping)]
        if len(set(map(len, columns))) == 1:  # Hugging Face stores objects as a list for each key.
            rows = zip(*columns, strict=True)
            return [_flat(dict(zip(mapping, row, strict=True))) for row in rows]
    entries: list[Entry] = []
    for key, value in mapping.items():
        if isinstance(value, dict):  # CLUENER: {label: {words: [[first, last]]}}
            entries += [
                {"label": key, "text": words, "start": place[0], "end": place[1] + 1}
                for words, places in value.items()
                for place in (places if isinstance(places, list) else ())
                if _is_pair(place)
            ]
            continue
        for item in filter(None, value if isinstance(value, list | tuple) else [value]):
            if isinstance(item, str) and item.lower() in NOTHING and key not in text:
                continue
            entry = _flat(item) if isinstance(item, dict) else {"#0": key, "#1": item}
            entry = _of_list(item) if isinstance(item, list | tuple) else entry
            if _roles(tuple(entry)).label:
                return []
            entries.append(entry if "#1" in entry else entry | {"label": key})
    return entries


class _Roles(NamedTuple):
    """Which of an entry's keys holds what."""

    start: str | None
    end: str | None
    length: str | None
    label: str | None
    quote: str | None
    others: tuple[str, ...]  # Those that may yet be the label or the words.

    @property
    def is_named(self) -> bool:
        return bool(self.start or self.label or self.quote in ("text", "word"))


@lru_cache(maxsize=1024)
def _roles(keys: tuple[str, ...]) -> _Roles:
    """What the keys' names say. Offsets in characters go before those in tokens."""
    names = {key: _plain(key) for key in keys}

    def first(found: Iterable[str], best: str) -> str | None:
        rank = {key: (names[key] != best, bool(_OTHER_UNIT.search(names[key]))) for key in found}
        return min(rank, key=rank.__getitem__, default=None)

    lasts = {key: name.rpartition(".")[2] for key, name in names.items()}
    labels = [key for key in keys if _LABEL.fullmatch(lasts[key])]
    start = first((key for key in keys if _START.search(lasts[key])), "start")
    end = first((key for key in keys if _END.search(lasts[key])), "end")
    length = first((key for key in keys if lasts[key] in ("length", "len")), "length")
    quote = first((key for key in keys if _QUOTE.fullmatch(lasts[key])), "text")
    others = (key for key in keys if key not in (start, end, length, *labels))
    others = (key for key in others if not _NOT_ANNOTATION.fullmatch(names[key]))
    if not (end or length):
        start = None
    label = first(labels, "label" if "label" in keys else "labels")
    return _Roles(start, end, length, label, quote, tuple(others))


class SpanReader:
    """Reads the entries of one field, having seen in a sample which keys quote the text."""

    def __init__(self, sample: Iterable[tuple[str, list[Entry]]]) -> None:
        self._strings, self._found, self._exact = Counter[str](), Counter[str](), Counter[str]()
        self._known: dict[tuple[str, ...], _Roles] = {}
        for text, entries in sample:
            lower = text.lower()
            for entry in entries[:50]:
                start, end = _offsets(entry, roles := _roles(tuple(entry)))
                words = text[start:end] if type(start) is type(end) is int else None
                for key in roles.others:
                    if isinstance(value := entry[key], str) and value.strip():
                        self._strings[key] += 1
                        self._found[key] += value.strip().lower() in lower
                        self._exact[key] += value == words

    def spans(self, entries: Iterable[Entry], default_label: str | None) -> Iterator[MarkedSpan]:
        """One span for each label of each entry."""
        for entry in entries:
            roles = self._known.get(keys := tuple(entry)) or self._measured_roles(keys)
            label = entry[roles.label] if roles.label else default_label
            quote = entry[roles.quote] if roles.quote else None
            rejected = entry.get("answer", "accept") != "accept"
            for own in label if isinstance(label, list) and label else [label]:
                yield MarkedSpan(*_offsets(entry, roles), own, quote, rejected)

    def _measured_roles(self, keys: tuple[str, ...]) -> _Roles:
        roles = _roles(keys)
        strings = [key for key in roles.others if self._strings[key]]
        # A lone string beside offsets is the label, unless it is the words at those offsets.
        hits = self._exact if roles.start and not roles.label and len(strings) == 1 else self._found
        quoting = [key for key in strings if 2 * hits[key] > self._strings[key]]
        quote = roles.quote
        if quote not in quoting and (quote != "text" or quoting):
            unproven = roles.quote if roles.label or len(strings) > 1 else None
            quote = max(quoting, key=lambda k: (self._exact[k], hits[k]), default=unproven)
        if not quote and not roles.start and strings:  # So that a fault can say what is missing.
            quote = max(reversed(strings), key=self._found.__getitem__)
        rest = [key for key in strings if key != quote]
        named = [key for key in rest if key.lower() in ("entity", "ner", "#0", "#1")]
        label = roles.label or next(iter(named or (rest if len(rest) == 1 else ())), None)
        self._known[keys] = roles._replace(label=label, quote=quote)
        return self._known[keys]


def _offsets(entry: Entry, roles: _Roles) -> tuple[Any, Any]:
    if roles.start is None:
        return None, None
    start, other = (
        whole_number(entry[key or ""]) for key in (roles.start, roles.end or roles.length)
    )
    if roles.end is None and type(start) is type(other) is int:
        return start, start + other
    return start, other
