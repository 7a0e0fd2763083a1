"""What can be proved of a regular expression from its text, so that it need not always be run.

Every answer errs on the safe side. A construct that is not known here makes `parse` give None.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"\\(?:u\w{4}|U\w{8}|x\w\w|N\{[^}]*\}|.)|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?(?:<[=!]|i:|.))?"
    r"|(?:[*+?]|\{(?:\d+,?\d*|,\d*)\})[?+]?|.",
    re.DOTALL,
)
_QUANTIFIER = re.compile(r"(?:[*+?]|\{.*\d.*\}|\{,\})[?+]?")
_ANCHORS = {"^", "$", r"\b", r"\B", r"\A", r"\Z", r"\z"}
_PLAIN, _LOOKS, _NEGATIVE = ("(", "(?:", "(?>"), ("(?=", "(?<="), ("(?!", "(?<!")
_ANY_CASE = "(?i:"


class Item(NamedTuple):
    source: str  # An anchor, what matches one character, or how a group opens.
    branches: list[list[Item]]  # Of a group.
    is_optional: bool = False


def parse(pattern: re.Pattern[str]) -> list[list[Item]] | None:
    """The pattern's alternatives."""
    try:
        return _branches(iter(_TOKEN.findall(pattern.pattern))) if pattern.flags == re.U else None
    except NotImplementedError:
        return None


def _branches(tokens: Iterator[str]) -> list[list[Item]]:
    branches: list[list[Item]] = [[]]
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            branches.append([])
        elif _QUANTIFIER.fullmatch(token):
            if not token.startswith("+") and not re.match(r"\{0*[1-9]", token):
                branches[-1][-1] = branches[-1][-1]._replace(is_optional=True)
        elif token in (*_PLAIN, *_LOOKS, *_NEGATIVE, _ANY_CASE):
            branches[-1].append(Item(token, _branches(tokens)))
        elif token.startswith("(") or re.match(r"\\\d", token):
            raise NotImplementedError
        else:
            branches[-1].append(Item(token, []))
    return branches


def is_anchored(branches: list[list[Item]], anchor: str) -> bool:
    """Whether every alternative starts with "^", or ends with "$"."""
    return all(own and own[0 if anchor == "^" else -1].source == anchor for own in branches)


def needs_other(branches: list[list[Item]], alphabet: str) -> bool:
    """Whether nothing can be found in a string that has only these characters."""

    def is_other(item: Item) -> bool:
        if item.is_optional or item.source in (*_ANCHORS, *_NEGATIVE, _ANY_CASE):
            return False
        return needs_other(item.branches, alphabet) if item.branches else not _takes(item, alphabet)

    # Classes of many characters take long to compile, so they are tried last.
    return all(any(map(is_other, sorted(own, key=_size))) for own in branches)


def may_consume(items: list[Item], alphabet: str) -> bool:
    """Whether a match of this alternative may hold one of these characters."""
    return any(
        item.source == _ANY_CASE or any(may_consume(own, alphabet) for own in item.branches)
        if item.branches
        else _takes(item, alphabet)
        for item in items
        if item.source not in (*_ANCHORS, *_LOOKS, *_NEGATIVE)
    )


def _size(item: Item) -> int:
    return len(item.source) + sum(_size(inner) for own in item.branches for inner in own)


def _takes(item: Item, alphabet: str) -> bool:
    if len(literal := item.source) == 1 and literal != ".":
        return literal in alphabet
    if literal[0] == "\\" and not literal[1].isalnum():
        return literal[1] in alphabet
    return re.search(item.source, alphabet) is not None
