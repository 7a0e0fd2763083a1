"""`span._.confidence`: where the writer stores it in a Doc, and how it is found again.

Values lie in `doc.user_data` under keys of spaCy's own form for Span extensions,
`("._.", name, start_char, end_char)`, so they survive `Doc.from_docs`, merged tokens and other
processes. Offsets alone would let a runner-up or a second component overwrite the winner's value,
so there are three kinds of name:

    confidence:LABEL      an entity's value
    confidence@ID:LABEL   the value of a span in the group ID, or one that the user has set
    confidence            a copy for `Doc.to_json`, which knows only this name

The copy holds the value of the span that `_span_at` finds at those offsets.
"""

from bisect import bisect_left
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from spacy.tokens import Doc, Span

from spacy_nerstack.doc_io.gold import IOB_BEGIN, IOB_INSIDE
from spacy_nerstack.doc_io.spacy_internals import EXTENSION

NAME = "confidence"
_ENTITY_PREFIX = f"{NAME}:"


def register() -> None:
    if not Span.has_extension(NAME):
        Span.set_extension(NAME, getter=_get, setter=_set)


def of_span(span: Span) -> float | None:
    """`span._.confidence`, without the object that spaCy builds for every use of `span._`."""
    is_ours = Span.get_extension(NAME)[2] is _get  # A program may declare the extension itself.
    return _get(span) if is_ours else span._.get(NAME)


def store_entity(doc: Doc, start: int, end: int, label: str, value: float) -> None:
    values, last = _values(doc), doc[end - 1]
    start_char, end_char = doc[start].idx, last.idx + len(last)
    values[EXTENSION, _ENTITY_PREFIX + label, start_char, end_char] = value
    values[EXTENSION, NAME, start_char, end_char] = value


def store_span(span: Span, value: float) -> None:
    """Store the value of a span that is in its group already."""
    values, copy_key = _values(span.doc), _copy_key(span)
    values[_span_key(span)] = value
    is_free = copy_key not in values and _entity_label(span) in (None, span.label_)
    if is_free or _owns_copy(span):
        values[copy_key] = value


def store_nested(span: Span, value: float, is_entity: bool) -> None:
    """Store the value of a span whose group holds the Doc's entities, outer before inner.

    That order settles who owns the copy, so no span is searched for.
    """
    values, copy_key = _values(span.doc), _copy_key(span)
    values[_span_key(span)] = value
    values.setdefault(copy_key, value)
    if is_entity:
        values[_entity_key(span)] = values[copy_key] = value


def forget_entities(doc: Doc, kept: Iterable[Span]) -> None:
    """Drop the values that we gave to entities, present or past, but for those that are kept."""
    places, values = {(ent.start_char, ent.end_char) for ent in kept}, _values(doc)
    for key in [key for key in values if isinstance(key, tuple) and len(key) == 4]:
        if str(key[1]).startswith(_ENTITY_PREFIX) and key[2:] not in places:
            del values[key]
            values.pop((EXTENSION, NAME, *key[2:]), None)


def forget_spans(spans: Iterable[Span]) -> None:
    for span in spans:
        values = _values(span.doc)
        values.pop(_span_key(span), None)
        if _owns_copy(span):
            values.pop(_copy_key(span), None)


def _get(span: Span) -> float | None:
    values = _values(span.doc)
    return values.get(_span_key(span), values.get(_entity_key(span)))


def _set(span: Span, value: float) -> None:
    values, owner = _values(span.doc), _span_at(span)
    values[_span_key(span)] = value
    # `Doc.from_json` sets each value on a span that has offsets and no label.
    if owner is not None and not span.label and _get(owner) is None:
        is_entity = _entity_label(span) is not None
        values[_entity_key(owner) if is_entity else _span_key(owner)] = value
    if owner is None or _get(owner) == value:
        values[_copy_key(span)] = value


def _owns_copy(span: Span) -> bool:
    owner = _span_at(span)
    return owner is not None and _span_key(owner) == _span_key(span)


def _span_at(place: Span) -> Span | None:
    """The entity with these bounds, or else the first such span in a group sorted by end."""
    if (label := _entity_label(place)) is not None:
        return Span(place.doc, place.start, place.end, label)
    for group in place.doc.spans.values():
        for number in range(bisect_left(group, place.end, key=attrgetter("end")), len(group)):
            if group[number].end != place.end:
                break
            if group[number].start == place.start:
                return group[number]
    return None


def _entity_label(place: Span) -> str | None:
    """The label of the Doc's entity with exactly these bounds, if there is one."""
    doc, start, end = place.doc, place.start, place.end
    if start == end or doc[start].ent_iob != IOB_BEGIN:
        return None
    stop = start + 1
    while stop < len(doc) and doc[stop].ent_iob == IOB_INSIDE:
        stop += 1
    return (doc[start].ent_type_ or None) if stop == end else None


def _values(doc: Doc) -> dict[Any, Any]:
    """The Doc's user data, typed to take the tuple keys that spaCy's extensions use."""
    return doc.user_data


def _entity_key(span: Span) -> tuple[str, str, int, int]:
    return EXTENSION, _ENTITY_PREFIX + span.label_, span.start_char, span.end_char


def _span_key(span: Span) -> tuple[str, str, int, int]:
    return EXTENSION, f"{NAME}@{span.id}:{span.label_}", span.start_char, span.end_char


def _copy_key(span: Span) -> tuple[str, str, int, int]:
    return EXTENSION, NAME, span.start_char, span.end_char


register()  # A component that is unpickled never runs its constructor.
