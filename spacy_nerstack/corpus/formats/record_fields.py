"""A record's fields under flat names, and which of a file's fields hold annotation.

A field is judged by its shape, on a sample of the file: spans must have labels and fit their text,
and tags must be as many as their tokens. Names only break ties, and mark what is never gold.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spacy_nerstack.corpus.formats.json_values import (
    TEXT_KEYS,
    TOKEN_KEYS,
    first_of,
    parse_cell,
)
from spacy_nerstack.corpus.formats.span_entries import SpanReader, entries_of
from spacy_nerstack.corpus.options import plain_name
from spacy_nerstack.corpus.spanned_text import MarkedSpan
from spacy_nerstack.corpus.tags import are_entity_tags, are_parts_of_speech, has_scheme

_KEYS_OF_TOOLS = ("label", "entities", "labels", "annotations", "annotation", "spans", "spans.sc")
SPAN_KEYS = (*_KEYS_OF_TOOLS, "ents", "ner", "entity_mentions", "extractions")
TAG_KEYS = ("ner_tags", "ner", "tags", "labels", "ner_labels", "label", "tag")
POS_KEYS = ("upos", "pos_tags", "pos")
# A model's guesses, and annotation of other things than entities.
_NEVER_GOLD = re.compile(
    r"(?:^|[._])(predict\w*|preds?|suggestions?|drafts?|versions|relations?|events?|sents"
    r"|sentences|chunks?|[ux]?pos|lemmas?|coref\w*)(?:[._]|$)"
)
_NUMBERED_TAGS = re.compile(r"ner|tag|label")
_SAMPLE = 200
_MOST_LEVELS = 4


@dataclass
class Fields:
    """One record. A nested key is joined to its parents' by dots, and all are in lower case."""

    line: int
    record: dict
    tool: str | None
    values: dict[str, Any]
    text_name: str | None = None
    tokens_name: str | None = None

    @cached_property
    def words(self) -> list[str]:
        """Its tokens, or else its text split at spaces."""
        tokens = self.values[self.tokens_name or self.text_name or ""]
        return tokens.split() if isinstance(tokens, str) else list(tokens)

    @cached_property
    def text(self) -> str:
        return self.values[self.text_name] if self.text_name else " ".join(self.words)

    def answers(self, name: str) -> list[Any]:
        """The field's value or, from Argilla's responses, each one that was submitted."""
        value = self.values.get(name)
        if "responses" not in name.split(".") or not isinstance(value, list):
            return [] if value in (None, "") else [value]
        states = first_of(self.values, (f"{name}.status",), list) or []
        answers = []
        for number, answer in enumerate(value):
            state = states[number] if number < len(states) else None
            if isinstance(answer, dict):
                state, answer = answer.get("status", state), answer.get("value")
            if isinstance(answer, list) and state in (None, "submitted"):
                answers.append(answer)
        return answers


def flatten(record: dict, spelt: dict[str, str], text_key: str | None) -> dict[str, Any]:
    """Every value by its flat name, also those in strings of JSON. `spelt` collects the names."""
    values: dict[str, Any] = {}
    waiting = [("", record)]
    for prefix, parent in waiting:
        for key, value in parent.items():
            name = plain_name(whole := f"{prefix}{key}")
            if isinstance(value, str) and name != text_key and name not in TEXT_KEYS:
                value = parse_cell(value)
            if name not in values:
                values[name] = value
                spelt.setdefault(name, whole)
            if isinstance(value, dict) and prefix.count(".") < _MOST_LEVELS:
                waiting.append((f"{whole}.", value))
    return values


def find_text(values: dict[str, Any], text_key: str | None) -> tuple[str | None, str | None]:
    """The names of the record's text and of its tokens."""
    keys = (text_key,) if text_key else TEXT_KEYS
    text = next((key for key in keys if isinstance(values.get(key), str)), None)
    for key in filter(values.__contains__, (*TOKEN_KEYS, *keys)):
        value = values[key]
        is_list = isinstance(value, list | tuple) and set(map(type, value)) <= {str}
        if is_list or (isinstance(value, str) and not text and key in TOKEN_KEYS):
            return text, key
    return text, None


def is_never_gold(name: str) -> bool:
    return bool(_NEVER_GOLD.search(name))


class FileFields:
    """What the fields of one file hold."""

    def __init__(self, records: Sequence[Fields], chosen: Sequence[str]) -> None:
        self._samples: dict[str, list[tuple[Fields, Any]]] = defaultdict(list)
        self._labels = {plain_name(name): name for name in chosen}
        for record in records:
            for name, value in record.values.items():
                is_open = isinstance(value, list | tuple | dict) or name in self._labels
                if value and is_open and len(self._samples[name]) < _SAMPLE:
                    self._samples[name] += [(record, own) for own in record.answers(name) if own]
        for key in {"tokens"}.union(*((r.text_name, r.tokens_name) for r in records)):
            self._samples.pop(key or "", None)
        self._readers: dict[str, SpanReader] = {}
        self.tags = {name for name in self._samples if self._holds_tags(name)}
        quoting = [name for name in self._samples if name not in self.tags and self._fits(name)]
        labelled = set(filter(self._is_labelled, quoting))
        self.spans = {name for name in labelled if name.rpartition(".")[0] not in labelled}
        # Bare words, and metadata that happens to quote the text, are read only on request.
        self.hints = [name for name in quoting if name not in self.spans or is_never_gold(name)]
        if not any(not is_never_gold(name) for name in self.tags | self.spans):
            self._take_faulty_fields()

    def spans_in(self, name: str, record: Fields, answer: Any) -> list[MarkedSpan]:
        if name not in self._readers:
            sample = self._samples.get(name, ())
            self._readers[name] = SpanReader((r.text, entries_of(a, r.text)) for r, a in sample)
        entries = entries_of(answer, record.text)
        return list(self._readers[name].spans(entries, self._labels.get(name)))

    def is_pos(self, name: str) -> bool:
        return are_parts_of_speech(self._scalars(name))

    def _scalars(self, name: str) -> Counter[str]:
        """How often each value occurs in the field's lists, if they hold only plain values."""
        lists = [value for _, value in self._samples.get(name, ())]
        items = [item for value in lists if isinstance(value, list | tuple) for item in value]
        is_plain = set(map(type, items)) <= {str, int, type(None)}
        return Counter(str(item) for item in items if is_plain and item is not None)

    def _holds_tags(self, name: str) -> bool:
        values, sample = self._scalars(name), self._samples[name]
        lengths = ((len(value), record) for record, value in sample if isinstance(value, Sequence))
        n_aligned = sum(n in (len(record.words), len(record.text)) for n, record in lengths)
        if not values or 2 * n_aligned < len(sample) or self.is_pos(name):
            return False
        if all(value.removeprefix("-").isdigit() for value in values):
            return name in self._labels or bool(_NUMBERED_TAGS.search(name))
        is_named = name in TAG_KEYS or name in self._labels
        return are_entity_tags(values) or (is_named and bool(sample[0][0].tokens_name))

    def _fits(self, name: str) -> bool:
        """Whether most of the field's spans have offsets within their text, or words in it."""
        fitting = [
            (type(start) is type(end) is int and 0 <= start <= end <= len(record.text))
            or (isinstance(words, str) and bool(words) and words.lower() in record.text.lower())
            for record, answer in self._samples[name]
            for start, end, _, words, *_ in self.spans_in(name, record, answer)[:50]
        ]
        return 2 * sum(fitting) > len(fitting)

    def _is_labelled(self, name: str) -> bool:
        sample = self._samples[name]
        objects = (answer for _, answer in sample if isinstance(answer, dict))
        n_plain = sum(str in map(type, answer.values()) for answer in objects)
        if name.rpartition(".")[2] not in SPAN_KEYS and 2 * n_plain > len(sample):
            return False
        labels = [span.label for own in sample for span in self.spans_in(name, *own)]
        return 2 * sum(label is not None for label in labels) > len(labels)

    def _take_faulty_fields(self) -> None:
        """Take the fields with the usual names, so that reading them says what is wrong."""
        for name, sample in self._samples.items():
            values = self._scalars(name)
            if (
                not values
                and name in SPAN_KEYS
                and any(self.spans_in(name, *own) for own in sample)
            ):
                self.spans.add(name)
            elif values and name in (*TAG_KEYS, *self._labels) and not self.is_pos(name):
                is_tagged = sample[0][0].tokens_name or has_scheme(values)
                self.tags |= {name} if is_tagged else set()
