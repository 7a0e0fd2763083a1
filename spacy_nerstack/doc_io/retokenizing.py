"""Gold Docs on the tokens that a pipeline's own tokenizer makes of their text.

A pipeline must learn from, and be scored on, the tokens that it will get in use. Gold tokens
stand in for those where the two are alike, or where the pipeline's would lose the annotation.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence

from spacy.attrs import ORTH, SPACY
from spacy.tokens import Doc

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.tokens import Tokenize, is_unspaced
from spacy_nerstack.doc_io.gold import from_doc, is_raw_text, to_doc, tokens_of
from spacy_nerstack.doc_io.tokenizers import TOKENIZER_ADVICE, FineTokenizer

Tokenizer = Callable[[str], Doc]
_MIN_SHARE = 0.75  # Of the gold tokens, or of the gold spans, that a tokenizer must make.
_SAMPLE_TEXTS = 20


def offsets_by(tokenizer: Tokenizer) -> Tokenize:
    if type(tokenizer) is FineTokenizer:
        return lambda text: next(tokenizer.scan([text]).by_text())
    return lambda text: tokens_of(tokenizer(text), text)


def need_tokenizing(
    gold: Sequence[Doc | AnnotatedText], tokenizer: Tokenizer, lang: str | None
) -> list[bool]:
    """For each Doc or text, whether the pipeline gets its characters instead of its tokens."""
    if isinstance(tokenizer, FineTokenizer):
        return [True] * len(gold)
    is_raw = [is_raw_text(own) if isinstance(own, Doc) else own.is_raw for own in gold]
    has_spacing = [
        not own.has_unknown_spaces if isinstance(own, Doc) else own.has_spacing for own in gold
    ]
    tokenized = [
        own
        for own, raw, spaced in zip(gold, is_raw, has_spacing, strict=True)
        if spaced and not raw
    ]
    # Where there are no spaces, one tokenizer may give words and another characters.
    tokenize, shared, total = offsets_by(tokenizer), 0, 0
    for text in map(as_text, tokenized[:: len(tokenized) // _SAMPLE_TEXTS + 1]):
        if is_unspaced(text.tokens.words(text.text)):
            given, own = (
                set(zip(t.starts, t.ends, strict=True)) for t in (text.tokens, tokenize(text.text))
            )
            shared, total = shared + len(given & own), total + len(given)
    unlike = shared < _MIN_SHARE * total and _reaches_annotation(
        map(as_text, tokenized), tokenize, lang
    )
    return [raw or (unlike and spaced) for raw, spaced in zip(is_raw, has_spacing, strict=True)]


def _reaches_annotation(
    texts: Iterable[AnnotatedText], tokenize: Tokenize, lang: str | None
) -> bool:
    """Whether the pipeline's tokens keep enough spans to take the gold tokens' place."""
    fits = [fit for text in texts for fit in map(tokenize(text.text).fits, text.all_spans)]
    if sum(fits) >= _MIN_SHARE * len(fits):
        return True
    warnings.warn(
        f"The tokenizer of {lang!r} cuts {fits.count(False):,} of {len(fits):,} gold spans, so the "
        f"gold tokens are used, and the results hold only for Docs that come with such tokens. "
        f"For raw text, {TOKENIZER_ADVICE}",
        stacklevel=1,
    )
    return False


def as_text(gold: Doc | AnnotatedText) -> AnnotatedText:
    return from_doc(gold) if isinstance(gold, Doc) else gold


def on_own_tokens(docs: Sequence[Doc], tokenizer: Tokenizer, lang: str | None) -> list[Doc]:
    """The Docs, retokenized where `need_tokenizing` says so."""
    needs = zip(docs, need_tokenizing(docs, tokenizer, lang), strict=True)
    return [retokenize(doc, tokenizer(doc.text)) if need else doc for doc, need in needs]


def retokenize(gold: Doc, tokenized: Doc) -> Doc:
    """Move the annotation onto a blank Doc of the same text, or return `gold` if they are alike."""
    if gold.to_array([ORTH, SPACY]).tobytes() == tokenized.to_array([ORTH, SPACY]).tobytes():
        return gold
    text = from_doc(gold)
    return to_doc(text.on_tokens(tokens_of(tokenized, text.text)), tokenized.vocab, tokenized)
