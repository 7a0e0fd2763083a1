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

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import DummyTokenizer, registry
from spacy.vocab import Vocab

from spacy_nerstack.corpus.tokens import HANGUL, UNSPACED_SCRIPT

FINE_TOKENIZER = "spacy-nerstack.FineTokenizer.v1"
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
    """

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab
        _token_pattern(False)

    def __call__(self, text: str) -> Doc:
        all_planes = not text.isascii() and _BEYOND_BASIC_PLANE.search(text) is not None
        parts = _token_pattern(all_planes).split(text)  # "", token, its space, "", token, ...
        return Doc(self.vocab, parts[1::3], parts[2::3])  # type: ignore[arg-type]


@registry.tokenizers(FINE_TOKENIZER)
def create_fine_tokenizer() -> Callable[[Language], FineTokenizer]:
    return lambda nlp: FineTokenizer(nlp.vocab)


@functools.cache
def _token_pattern(all_planes: bool) -> re.Pattern[str]:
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
    return re.compile(
        f"([{letter}][{letter}{mark}]*+|[{upper}][{upper}{mark}]*+[{letter}{mark}]*+"
        rf"|[{digit}][{digit}{mark}]*+|\S[{mark}]*+|\s++)( ?)"
    )
