"""Choosing between a language's tokenizer and the fine one, by which can reach the annotation."""

from collections.abc import Sequence
from typing import Any

from spacy.language import Language

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.tokens import Tokenize
from spacy_nerstack.doc_io.lexemes import FAST_LEXEMES
from spacy_nerstack.pipeline.reader import tokenizer_only

_CALLBACKS = ("before_creation", "after_creation", "after_pipeline_creation", "before_init")
# Gold tokens carry parts of speech and sentences, so they are given up only for a clear gain.
_MIN_GAIN_OVER_GOLD_TOKENS = 0.01
_SAMPLE_TOKENS = 30_000
# The wrong kind of tokens costs more accuracy than losing this share of the spans does.
_NEGLIGIBLE = 0.002
_MIN_TOKENS_SAVED = 0.02


def has_stock_tokenizer(nlp: Language) -> bool:
    """Whether it has its language's tokenizer, unchanged by the config or a callback."""
    settings = {**nlp.config["nlp"], **nlp.config["initialize"]}
    if nlp.config["nlp"]["tokenizer"] != nlp.default_config["nlp"]["tokenizer"]:
        return False
    if settings["after_init"]:  # It cannot be tried before the components are initialized.
        return False
    if all(settings[name] in (None, {"@callbacks": FAST_LEXEMES}) for name in _CALLBACKS):
        return True
    own: Any = nlp.tokenizer
    stock: Any = tokenizer_only(settings["lang"]).tokenizer
    return type(own) is type(stock) and (
        own.to_bytes(exclude=["vocab"]) == stock.to_bytes(exclude=["vocab"])
    )


def find_shortfall(texts: Sequence[AnnotatedText], stock: Tokenize, fine: Tokenize) -> str | None:
    """If the fine tokenizer suits the annotation better, what the stock one does wrong.

    Raw texts have the fine tokens. Texts with unknown spaces say nothing, since any tokenizer
    parts their tokens.
    """
    raw = [text for text in texts if text.is_raw]
    tokenized = [text for text in texts if not text.is_raw and text.has_spacing]
    tokenized = tokenized[:: sum(len(text.tokens) for text in tokenized) // _SAMPLE_TOKENS + 1]
    for group, min_gain in ((raw, _NEGLIGIBLE), (tokenized, _MIN_GAIN_OVER_GOLD_TOKENS)):
        gain = n_spans = n_tokens = n_stock_tokens = 0
        for text in group:
            own, nested = stock(text.text), text.unknown_inside is not None
            if (missed := text.count_unreachable(own, nested)) or text.placement.unplaced:
                gain += missed - text.count_unreachable(fine(text.text), nested)
            n_stock_tokens += len(own)
            n_spans += len(text.placement.outermost)
            n_tokens += len(text.tokens)
            if n_tokens > _SAMPLE_TOKENS and gain > min_gain * n_spans:
                break
        if gain > min_gain * n_spans:
            return f"cut {gain:,} of the {max(n_spans, gain):,} spans tried"
        saves_tokens = n_tokens < (1 - _MIN_TOKENS_SAVED) * n_stock_tokens
        if group is raw and saves_tokens and -gain <= _NEGLIGIBLE * n_spans:
            return "spell out numbers and Latin words"
    return None
