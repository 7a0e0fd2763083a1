"""Cheaper functions for spaCy's lexical attributes and its tokenizer's rules, with the same values.

On raw text most of a pipeline's time goes to the lexemes of new words, for each of which spaCy
calls two dozen Python functions. The shipped configs swap them by `[nlp.after_creation]`.
"""

import operator
from collections.abc import Callable
from typing import Any

from spacy.lang import lex_attrs
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.util import registry

from spacy_nerstack.doc_io.guarded_tokenizer import GuardedTokenizer
from spacy_nerstack.doc_io.spacy_internals import lexical_getters

FAST_LEXEMES = "spacy-nerstack.FastLexemes.v1"


def word_shape(text: str) -> str:
    if text.isalpha() and text.isascii() and len(text) < 100:
        if text.islower():
            return "xxxx"[: len(text)]
        if text.istitle():
            return "Xxxxx"[: len(text)]
    return lex_attrs.word_shape(text)


def like_url(text: str) -> bool:
    return not text.isalnum() and lex_attrs.like_url(text)


def like_email(text: str) -> bool:
    return "@" in text and lex_attrs.like_email(text)


def _as_set(is_member: Callable[[str], bool]) -> Callable[[str], bool]:
    """A quicker form of spaCy's tests for quotes and brackets, which are a mark once or twice."""
    marks = map(chr, [*range(0x21, 0xC0), *range(0x2010, 0x2050), *range(0x2760, 0x2780)])
    return frozenset(filter(is_member, (mark * n for mark in marks for n in (1, 2)))).__contains__


_CHEAPER: dict[Callable[[str], Any], Callable[[str], Any]] = {
    lex_attrs.lower: str.lower,
    lex_attrs.prefix: operator.itemgetter(0),
    lex_attrs.suffix: operator.itemgetter(slice(-3, None)),
    lex_attrs.is_alpha: str.isalpha,
    lex_attrs.is_ascii: str.isascii,
    lex_attrs.is_digit: str.isdigit,
    lex_attrs.is_lower: str.islower,
    lex_attrs.is_space: str.isspace,
    lex_attrs.is_title: str.istitle,
    lex_attrs.is_upper: str.isupper,
    lex_attrs.word_shape: word_shape,
    lex_attrs.like_url: like_url,
    lex_attrs.like_email: like_email,
    lex_attrs.is_bracket: _as_set(lex_attrs.is_bracket),
    lex_attrs.is_quote: _as_set(lex_attrs.is_quote),
    lex_attrs.is_left_punct: _as_set(lex_attrs.is_left_punct),
    lex_attrs.is_right_punct: _as_set(lex_attrs.is_right_punct),
}


def speed_up_lexemes(nlp: Language) -> Language:
    """Swap spaCy's stock functions for cheaper ones, but never a language's or a user's own."""
    getters = lexical_getters(nlp.vocab)
    getters.update({key: _CHEAPER.get(getter, getter) for key, getter in getters.items()})
    if type(nlp.tokenizer) is Tokenizer:
        nlp.tokenizer = GuardedTokenizer.like(nlp.tokenizer, nlp.vocab)
    return nlp


def without_lexical_attributes(nlp: Language) -> Language:
    """Stop the pipeline computing shapes, affixes and flags: most of the cost of a new word."""
    lexical_getters(nlp.vocab).clear()
    return nlp


@registry.callbacks(FAST_LEXEMES)
def create_fast_lexemes() -> Callable[[Language], Language]:
    return speed_up_lexemes
