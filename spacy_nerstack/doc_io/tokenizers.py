"""A tokenizer fine enough to reach nearly any annotation, in any language.

`train` falls back on it where a language's own tokens are too coarse. spaCy finds it through an
entry point, so this module stays light to import.
"""

import functools
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import DummyTokenizer, registry
from spacy.vocab import Vocab

FINE_TOKENIZER = "spacy-nerstack.FineTokenizer.v1"
TOKENIZER_ADVICE = (
    "name the text's language, or use the fine tokenizer: --tokenizer fine, or in a config "
    f'[nlp.tokenizer] @tokenizers = "{FINE_TOKENIZER}".'
)

# Thai and Lao, Tibetan, Myanmar, Khmer, Tai, Balinese, Javanese, kana, Han and Yi; and the
# punctuation and full-width forms that go with them.
_UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\u2e80-\u2fdf"
    "\u3001-\u312f\u3190-\ua4cf\ua980-\ua9ff\uaa60-\uaadf\uf900-\ufaff\uff01-\uff0f"
    "\uff1a-\uff20\uff61-\uff9f\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
# Korean has spaces, but joins its particles to names, so it is cut into syllables too.
_HANGUL = re.compile("[\u1100-\u115f\u3130-\u318f\uac00-\ud7a3]")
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
    """A token is a run of letters, a run of digits, or any other single character.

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


def is_unspaced(words: Sequence[str]) -> bool:
    """Whether most of these tokens are of a kind that no space parts in real text."""
    sample = words[:: len(words) // 1000 + 1]
    unspaced = sum(bool(_UNSPACED_SCRIPT.match(w) or _HANGUL.fullmatch(w)) for w in sample)
    return unspaced > len(sample) / 2


def infer_spaces(words: Sequence[str]) -> list[bool] | None:
    """Whether a space follows each token of unspaced text. None for other text: nobody knows."""
    if not is_unspaced(words):
        return None
    # A file of characters spells out its numbers and Latin words too.
    return [
        not (len(word) == len(after) == 1 or _UNSPACED_SCRIPT.search(word[-1:] + after[:1]))
        for word, after in pairwise(words)
    ] + [False]


@functools.cache
def _token_pattern(all_planes: bool) -> re.Pattern[str]:
    """`re` tests the basic plane by a bitmap and the rest range by range, which is much slower."""
    characters = "".join(map(chr, range(sys.maxunicode + 1 if all_planes else 0x10000)))
    kinds = list(map(_KINDS.get, map(unicodedata.category, characters)))
    for script in (_UNSPACED_SCRIPT, _HANGUL):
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
