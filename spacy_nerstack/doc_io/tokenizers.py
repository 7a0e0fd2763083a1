"""A tokenizer fine enough to reach nearly any annotation, in any language.

`train` falls back on it where a language's own tokens are too coarse. spaCy finds it through an
entry point, so this module stays light to import.
"""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import DummyTokenizer, registry
from spacy.vocab import Vocab

if TYPE_CHECKING:
    from spacy_nerstack.text.scanning import Scanned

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


class FineTokenizer(DummyTokenizer):
    """Cuts text into runs of letters, runs of digits, and other single characters.

    A capital after a small letter starts a new token, and each character of a script without
    spaces is one. Marks stay with their base. Whitespace is treated as by spaCy's tokenizer.
    With `whole_ids`, a run of letters and digits that has a digit, such as 0x1f, is one token.
    """

    def __init__(self, vocab: Vocab, whole_ids: bool = False) -> None:
        self.vocab, self.whole_ids = vocab, whole_ids

    def scan(self, texts: Sequence[str]) -> Scanned:
        from spacy_nerstack.text import scanning

        return scanning.scan(
            texts, scanning.FINE_WITH_WHOLE_IDS if self.whole_ids else scanning.FINE
        )

    def __call__(self, text: str) -> Doc:
        tokens = self.scan([text])
        spaces = tokens.has_space_after().tolist() if " " in text else [False] * len(tokens.ends)
        return Doc(self.vocab, tokens.words(), spaces)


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
