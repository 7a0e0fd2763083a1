"""Tokens without Docs, against spaCy's own tokenizers and a plain pattern for the fine one."""

import pkgutil
import random
import re

import pytest
import spacy
import spacy.lang
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokenizer import Tokenizer
from spacy.vocab import Vocab

from spacy_nerstack.doc_io.chunk_tokenizer import ChunkTokenizer
from spacy_nerstack.doc_io.guarded_tokenizer import GuardedTokenizer
from spacy_nerstack.text import patterns, scanning

QUICK = ("es", "hu", "xx")
LANGUAGES = [module.name for module in pkgutil.iter_modules(spacy.lang.__path__) if module.ispkg]
PIECES = [
    *".,:;!?()[]'’\"«»-–/%$€&*_<>=+#@°…",
    *(
        "...",
        "--",
        "'s",
        "km",
        "kg",
        "US$",
        "3",
        "42",
        "3.5",
        "a",
        "A",
        "x",
        "Ab",
        "éß",
        "Жук",
        "ℹ",
    ),
    *("word", "Word", "WORD", "www.a.org/b", "a@b.de", "😀", "中", "ب", "\u0301"),
]
GAPS = ["", "", " ", " ", " ", "  ", "\n", " \n", "\t", "\xa0"]


def generated(tokenizer, count):
    """Texts of special cases, their halves and awkward pieces, with and without spaces between."""
    choice, specials = random.Random(0), sorted(tokenizer.rules or ["a"])
    spaced = [special for special in specials if len(special.split()) > 1] or specials

    def piece():
        special = choice.choice(choice.choice([specials, spaced]))
        cut = choice.randrange(len(special) + 1)
        parted = f"{special[:cut]} {special[cut:]}"
        return choice.choice([special, special, parted, *choice.choices(PIECES, k=5)])

    return ["".join(piece() + choice.choice(GAPS) for _ in range(8)) for _ in range(count)]


def check(tokenizer, texts):
    expected = [[(t.idx, t.idx + len(t)) for t in tokenizer(text)] for text in texts]
    scanned = ChunkTokenizer(tokenizer).scan(texts)
    assert [list(zip(t.starts, t.ends, strict=True)) for t in scanned.by_text()] == expected
    guarded = GuardedTokenizer.like(tokenizer, Vocab())
    assert [[(t.idx, t.idx + len(t)) for t in guarded(text)] for text in texts] == expected


@pytest.mark.parametrize(
    "lang",
    [pytest.param(own, marks=() if own in QUICK else pytest.mark.exhaustive) for own in LANGUAGES],
)
def test_chunks_give_spacys_tokens(lang):
    try:
        language = spacy.util.get_lang_class(lang)
        factory = spacy.registry.resolve({"own": language.default_config["nlp"]["tokenizer"]})
        tokenizer = factory["own"](
            type("Blank", (), {"Defaults": language.Defaults, "vocab": Vocab()})
        )
    except ImportError:
        pytest.skip("it needs another package")
    if type(tokenizer) is not Tokenizer:
        pytest.skip("its texts go through Docs")
    check(tokenizer, generated(tokenizer, 1000 if lang in QUICK else 150))


def test_a_users_own_rules_hold_too():
    tokenizer = spacy.blank("xx").tokenizer
    tokenizer.suffix_search = re.compile(r"(?<=\w)(ing|s!)$|\.$").search
    tokenizer.infix_finditer = lambda word: re.finditer("(?<=[a-z])(?=[A-Z])", word)
    for special in ("New York", "a\nb", "x  y"):
        tokenizer.add_special_case(special, [{"ORTH": special}])
    texts = ["singing cats! inOslo", "New York. New  York", "a\nb a b", "x  y x y", "(New York)"]
    check(tokenizer, texts + generated(tokenizer, 200))


ATOMS = st.sampled_from(["a", "b", r"\.", "[a.]", "[^ab]", r"\w", r"\W", ".", "^", "$", r"\b", "{"])
PATTERNS = st.recursive(
    ATOMS,
    lambda own: st.one_of(
        st.builds("{}{}".format, own, own),
        st.builds("{}|{}".format, own, own),
        st.builds("(?:{}){}".format, own, st.sampled_from(["", "?", "*", "+", "{0,2}", "{2}"])),
        st.builds("({}{})".format, st.sampled_from(["?=", "?!", "?i:"]), own),
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(PATTERNS, st.text("ab.", max_size=4))
def test_what_is_proved_of_a_pattern_holds(source, text):
    branches = patterns.parse(pattern := re.compile(source))
    if patterns.needs_other(branches, "ab"):
        assert not pattern.search(text.replace(".", ""))
    if not any(patterns.may_consume(own, ".") for own in branches):
        assert not any("." in match[0] for match in pattern.finditer(text))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text("abAB12\u0301.中 \n", max_size=12), min_size=1, max_size=3), st.booleans())
def test_fine_tokens_follow_their_pattern(texts, whole_ids):
    ids = "(?:[abAB][abAB\u0301]*)?[12][abAB12\u0301]*|" * whole_ids
    words = "[AB][AB\u0301]*[ab\u0301]*|[ab][ab\u0301]*|[12][12\u0301]*|\\S\u0301*|\\s+"
    scanned = scanning.scan(texts, scanning.FINE_WITH_WHOLE_IDS if whole_ids else scanning.FINE)
    expected = [pair for text in texts for pair in re.findall(f"({ids}{words})( ?)", text)]
    types, numbers = scanned.word_types()
    assert [types[number] for number in numbers] == [word for word, _ in expected]
    assert scanned.has_space_after().tolist() == [bool(space) for _, space in expected]
    assert len(set(types)) == len(types)
