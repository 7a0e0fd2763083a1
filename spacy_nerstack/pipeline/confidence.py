"""`span._.confidence`.

Values lie in `doc.user_data` under spaCy's own keys for Span extensions, so they survive
`Doc.from_docs`, merged tokens and other processes. Those keys hold only offsets, so the label is
made part of the name, and spans in groups have names of their own: neither a runner-up nor a
second component can overwrite an entity's value.
"""

from collections.abc import Iterable
from typing import Any

from spacy.tokens import Doc, Span

NAME = "confidence"


def register() -> None:
    if not Span.has_extension(NAME):
        Span.set_extension(NAME, getter=_get, setter=_set)


def store_entity(doc: Doc, start: int, end: int, label: str, value: float) -> None:
    values: dict[Any, Any] = doc.user_data
    last = doc[end - 1]
    start_char, end_char = doc[start].idx, last.idx + len(last)
    values["._.", f"{NAME}:{label}", start_char, end_char] = value
    # The plain name serves `Doc.to_json`, and programs that declare this extension themselves.
    values["._.", NAME, start_char, end_char] = value


def store_grouped(span: Span, value: float) -> None:
    _values(span.doc)[_key(span, "@")] = value


def forget_entities(doc: Doc, kept: Iterable[Span]) -> None:
    """Drop the values of all entities, present or past, but those that are kept."""
    places = {(ent.start_char, ent.end_char) for ent in kept}
    for key in [key for key in doc.user_data if isinstance(key, tuple) and len(key) == 4]:
        if str(key[1]).partition(":")[0] == NAME and key[2:] not in places:
            del doc.user_data[key]


def forget_grouped(spans: Iterable[Span]) -> None:
    for span in spans:
        _values(span.doc).pop(_key(span, "@"), None)


def _values(doc: Doc) -> dict[Any, Any]:
    return doc.user_data


def _key(span: Span, separator: str) -> tuple[str, str, int, int]:
    return "._.", f"{NAME}{separator}{span.label_}", span.start_char, span.end_char


def _get(span: Span) -> float | None:
    values = _values(span.doc)
    return values.get(_key(span, ":"), values.get(_key(span, "@")))


def _set(span: Span, value: float) -> None:
    store_entity(span.doc, span.start, span.end, span.label_, value)


register()  # A component that is unpickled never runs its constructor.
