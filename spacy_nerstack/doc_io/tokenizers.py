"""A tokenizer fine enough to reach nearly any annotation, in any language.

`train` falls back on it where a language's own tokens are too coarse. spaCy finds it through an
entry point, so this module stays light to import.
"""

import functools
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import DummyTokenizer, registry
from spacy.vocab import Vocab

from spacy_nerstack.corpus.tokens import HANGUL, UNSPACED_SCRIPT

FINE_TOKENIZER = "spacy-nerstack.FineTokenizer.v1"
FINE_TOKENIZERS: dict[str, dict[str, Any]] = {  # By the name that --tokenizer has for each.
    "fine": {"@tokenizers": FINE_TOKENIZER},
    "fine-ids": {"@tokenizers": FINE_TOKENIZER, "whole_ids": True},
}
SPLIT_ELISIONS = "spacy-nerstack.SplitElisions.v1"
TOKENIZER_ADVICE = (
    "name the text's language, or use the fine tokenizer: --tokenizer fine, or in a config "
    f'[nlp.tokenizer] @tokenizers = "{FINE_TOKENIZER}".'
)

# What belongs to the character before it without being a combining mark: the soft hyphen, the
# later parts of a decomposed Hangul syllable, the joiners, half-width voicing, and skin tones.
_ATTACHED = re.compile("[\xad\u1160-\u11ff\u200c\u200d\uff9e\uff9f\U0001f3fb-\U0001f3ff]")
_BEYOND_BASIC_PLANE = re.compile("[\U00010000-\U0010ffff]")
_KINDS = {
    **dict.fromkeys(["Lu", "Lt"], "upper"),
    **dict.fromkeys(["Ll", "Lm", "Lo"], "letter"),
    **dict.fromkeys(["Mn", "Mc", "Me"], "mark"),
    "Nd": "digit",
}


class FineTokenizer(DummyTokenizer):
    """Cuts text into runs of letters, runs of digits, and other single characters.

    A capital after a small letter starts a new token, and each character of a script without
    spaces is one. Marks stay with their base. Whitespace is treated as by spaCy's tokenizer.
    With `whole_ids`, a run of letters and digits that has a digit, such as 0x1f, is one token.
    """

    def __init__(self, vocab: Vocab, whole_ids: bool = False) -> None:
        self.vocab, self.whole_ids = vocab, whole_ids

    def __call__(self, text: str) -> Doc:
        all_planes = not text.isascii() and _BEYOND_BASIC_PLANE.search(text) is not None
        parts = _token_pattern(all_planes, self.whole_ids).split(
            text
        )  # "", token, its space, "", token, ...
        return Doc(self.vocab, parts[1::3], parts[2::3])  # type: ignore[arg-type]


@registry.tokenizers(FINE_TOKENIZER)
def create_fine_tokenizer(whole_ids: bool = False) -> Callable[[Language], FineTokenizer]:
    return lambda nlp: FineTokenizer(nlp.vocab, whole_ids)


@registry.callbacks(SPLIT_ELISIONS)
def create_split_elisions(words: list[str]) -> Callable[[Language], Language]:
    """For `[initialize.before_init]`: split off these words before an apostrophe, as in l'eau."""
    prefix = rf"^(?i:{'|'.join(map(re.escape, words))})['’](?=[^\W_])"

    def split_elisions(nlp: Language) -> Language:
        tokenizer: Any = nlp.tokenizer
        usual = [tokenizer.prefix_search.__self__.pattern] if tokenizer.prefix_search else []
        if not any(prefix in pattern for pattern in usual):
            tokenizer.prefix_search = re.compile("|".join([prefix, *usual])).search
        return nlp

    return split_elisions


@functools.cache
def _token_pattern(all_planes: bool, whole_ids: bool) -> re.Pattern[str]:
    """The pattern of a token. `re` is much slower on `all_planes` than on the basic one."""
    characters = "".join(map(chr, range(sys.maxunicode + 1 if all_planes else 0x10000)))
    kinds = list(map(_KINDS.get, map(unicodedata.category, characters)))
    for script in (UNSPACED_SCRIPT, HANGUL):
        for run in re.finditer(f"{script.pattern}+", characters):
            inside = slice(*run.span())
            kinds[inside] = [kind if kind in ("mark", "digit") else None for kind in kinds[inside]]
    for match in _ATTACHED.finditer(characters):
        kinds[match.start()] = "mark"

    ranges: dict[str | None, str] = defaultdict(str)
    first = 0
    for kind, members in groupby(kinds):
        end = first + len(list(members))
        ranges[kind] += f"{characters[first]}-{characters[end - 1]}"
        first = end
    upper, letter, digit, mark = (ranges[kind] for kind in ("upper", "letter", "digit", "mark"))
    letters = f"[{upper}{letter}][{upper}{letter}{mark}]*+"
    ids = f"(?:{letters})?[{digit}][{upper}{letter}{digit}{mark}]*+|" if whole_ids else ""
    return re.compile(
        f"({ids}[{letter}][{letter}{mark}]*+|[{upper}][{upper}{mark}]*+[{letter}{mark}]*+"
        rf"|[{digit}][{digit}{mark}]*+|\S[{mark}]*+|\s++)( ?)"
    )
