"""A text with character spans as its file gives it: what every reader of a span format yields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Offsets = Sequence[tuple[int, int]]  # tokens, as start and end characters


class MarkedSpan(NamedTuple):
    """As the file gives it, so not yet known to be sound."""

    start: Any
    end: Any  # exclusive
    label: Any
    text: Any = None  # the tool's own copy of the words
    rejected: bool = False  # these characters are not this entity, but may be another
    line: int = 0  # its own line, if it has one


@dataclass
class SpannedText:
    line: int
    text: str
    spans: list[MarkedSpan]
    tokens: Offsets | None = None  # the tokens that the annotator saw, if the file has them
    sentences: Sequence[tuple[int, int]] = ()  # each one's first token and line, if the file says
    complete: bool = True  # False: text outside the spans was not judged
    is_raw: bool = True  # False: the file has tokens only, and `text` was made from them
    has_spacing: bool = True  # False: nor can it be told where they had spaces
    counts_utf16: bool = False  # its tool is known to count an emoji as two characters
    keep_copy: bool = False  # never merged with other copies of the text
    may_be_unread: bool = False  # its tool writes it the same way before anybody has annotated it
    is_submitted: bool = False  # its tool says that somebody has, so no spans are an answer too
    quotes_every_mention: bool = False  # words that are listed once mean all their places
    tags: Sequence[str] | None = None  # the parts of speech of `tokens`
    document: str | None = None  # the longer text that it was cut from, if that is known
    is_chosen: bool = False  # `suggest` picked it
    annotator: str | None = None
    review: int = 0  # from `audit`'s queue: the round if it was changed, and else -1
    lacks_inner: bool = False  # its tool dropped the queue's spans inside others


def code_points(text: str, units: int) -> int:
    """How many of a text's characters its first so many UTF-16 units hold."""
    return len(text.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))


def utf16_units(text: str, offset: int) -> int:
    """The offset as doccano and JavaScript count, where an emoji has a length of 2."""
    return offset if text.isascii() else len(text[:offset].encode("utf-16-le")) // 2
