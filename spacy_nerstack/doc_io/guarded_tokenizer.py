"""spaCy's rule-based tokenizer with cheap tests in front of its patterns. It cuts alike."""

import functools
import re
from typing import Any

from spacy.tokenizer import Tokenizer
from spacy.vocab import Vocab

from spacy_nerstack.text import patterns

_END_OF_LETTERS = "\u2000"  # Beyond this, some symbols that rules name count as letters.
_DIGITS = "0123456789"
_SETTINGS = ("prefix_search", "suffix_search", "infix_finditer", "token_match", "url_match")


@functools.cache
def _letters() -> str:
    return "".join(filter(str.isalpha, map(chr, range(ord(_END_OF_LETTERS)))))


def is_plain(string: str) -> bool:
    """Whether it has only letters, or only digits."""
    if string.isascii():
        return string.isalpha() or string.isdigit()
    return string.isalpha() and max(string) < _END_OF_LETTERS


class Guard:
    """What is known of one of a tokenizer's functions."""

    def __init__(self, function: Any, method: str) -> None:
        pattern = getattr(function, "__self__", None)
        is_usual = isinstance(pattern, re.Pattern) and function.__name__ == method
        self._branches = branches = patterns.parse(pattern) if is_usual else None  # type: ignore[arg-type]
        self.spares_plain = function is None or (
            branches is not None
            and all(patterns.needs_other(branches, own) for own in (_letters(), _DIGITS))
        )
        # A search would try every alternative at every place.
        is_at_start = branches is not None and patterns.is_anchored(branches, "^")
        self.search = function.__self__.match if is_at_start else function
        self.ends_alone = functools.lru_cache(1024)(self._ends_alone)

    @functools.cached_property
    def _with_plain(self) -> list[list[patterns.Item]] | None:
        """The suffixes that may hold a letter or a digit, or None if that cannot be told."""
        if self._branches is None or not patterns.is_anchored(self._branches, "$"):
            return None
        return [own for own in self._branches if patterns.may_consume(own, _letters() + _DIGITS)]

    def _ends_alone(self, last: str) -> bool:
        """Whether a suffix that ends in this character can hold no letter and no digit."""
        if self._with_plain is None or last.isspace():  # "$" also matches before a final "\n".
            return False
        return not any(patterns.may_consume(own, last) for own in self._with_plain)


guard_of = functools.lru_cache(32)(Guard)


class GuardedTokenizer(Tokenizer):
    """Its patterns may be replaced at any time, as usual."""

    _guarded: tuple[Any, ...] = (None, None, None)
    _guards: tuple[Guard, ...] = (Guard(None, ""),) * 3

    @classmethod
    def like(cls, other: Tokenizer, vocab: Vocab, *, with_rules: bool = True) -> GuardedTokenizer:
        settings = {name: getattr(other, name) for name in (*_SETTINGS, "faster_heuristics")}
        return cls(vocab, other.rules if with_rules else None, **settings)

    def guards(self) -> tuple[Guard, ...]:
        functions = self.prefix_search, self.suffix_search, self.infix_finditer
        self._guards = tuple(
            map(guard_of, functions, ("search", "search", "finditer"), strict=True)
        )
        self._guarded = functions
        return self._guards

    def find_prefix(self, string: str) -> int:
        guard = self._guards[0] if self.prefix_search is self._guarded[0] else self.guards()[0]
        if guard.search is None or (guard.spares_plain and is_plain(string)):
            return 0
        match = guard.search(string)
        return match.end() - match.start() if match else 0

    def find_suffix(self, string: str) -> int:
        search = self.suffix_search
        guard = self._guards[1] if search is self._guarded[1] else self.guards()[1]
        if search is None or (guard.spares_plain and is_plain(string)):
            return 0
        is_last_alone = (
            not string[-1:].isalnum() and is_plain(string[-2:-1]) and guard.ends_alone(string[-1])
        )
        match = search(string, len(string) - 1) if is_last_alone else search(string)
        return match.end() - match.start() if match else 0

    def find_infix(self, string: str) -> list[re.Match[str]]:
        finditer = self.infix_finditer
        guard = self._guards[2] if finditer is self._guarded[2] else self.guards()[2]
        if finditer is None or (guard.spares_plain and is_plain(string)):
            return []
        return list(finditer(string))
