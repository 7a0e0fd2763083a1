"""`span._.confidence`.

Values lie in `doc.user_data` under spaCy's own keys for Span extensions, so they survive
`Doc.from_docs`, merged tokens and other processes. Those keys hold only offsets, so the name holds
the label, and for spans in groups the span's id: neither a runner-up nor a second component can
overwrite another's value.
"""

from collections.abc import Iterable
from typing import Any

from spacy.tokens import Doc, Span

NAME = "confidence"
_OF_ENTITY = f"{NAME}:"


def register() -> None:
    if not Span.has_extension(NAME):
        Span.set_extension(NAME, getter=_get, setter=store_span)


def store_entity(doc: Doc, start: int, end: int, label: str, value: float) -> None:
    values, last = _values(doc), doc[end - 1]
    start_char, end_char = doc[start].idx, last.idx + len(last)
    values["._.", _OF_ENTITY + label, start_char, end_char] = value
    # The plain name serves `Doc.to_json`, and programs that declare this extension themselves.
    values["._.", NAME, start_char, end_char] = value


def store_span(span: Span, value: float) -> None:
    _values(span.doc)[_span_key(span)] = value


def forget_entities(doc: Doc, kept: Iterable[Span]) -> None:
    """Drop the values that we gave to entities, present or past, but for those that are kept."""
    places, values = {(ent.start_char, ent.end_char) for ent in kept}, _values(doc)
    for key in [key for key in values if isinstance(key, tuple) and len(key) == 4]:
        if str(key[1]).startswith(_OF_ENTITY) and key[2:] not in places:
            del values[key]
            values.pop(("._.", NAME, *key[2:]), None)


def forget_spans(spans: Iterable[Span]) -> None:
    for span in spans:
        _values(span.doc).pop(_span_key(span), None)


def _values(doc: Doc) -> dict[Any, Any]:
    """spaCy's stubs allow only string keys, though its own extensions use tuples."""
    return doc.user_data


def _span_key(span: Span) -> tuple[str, str, int, int]:
    return "._.", f"{NAME}@{span.id}:{span.label_}", span.start_char, span.end_char


def _get(span: Span) -> float | None:
    values = _values(span.doc)
    entity_key = "._.", _OF_ENTITY + span.label_, span.start_char, span.end_char
    return values.get(_span_key(span), values.get(entity_key))


register()  # A component that is unpickled never runs its constructor.
