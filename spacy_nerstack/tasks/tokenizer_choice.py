"""Choosing between a language's tokenizer and the fine one, by which can reach the annotation."""

from collections.abc import Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.doc_io.gold_spans import (
    count_unreachable,
    is_nested,
    is_raw_text,
    unplaced_spans,
)
from spacy_nerstack.doc_io.lexemes import FAST_LEXEMES
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from spacy_nerstack.pipeline.reader import tokenizer_only

CHOICES = ("auto", "language", "fine")
_CALLBACKS = ("before_creation", "after_creation", "after_pipeline_creation", "before_init")
# Gold tokens carry parts of speech and sentences, so they are given up only for a clear gain.
_MIN_GAIN_OVER_GOLD_TOKENS = 0.01
_SAMPLE_TOKENS = 30_000
# The wrong kind of tokens costs more accuracy than losing this share of the spans does.
_NEGLIGIBLE = 0.002
_MIN_TOKENS_SAVED = 0.02


def has_stock_tokenizer(nlp: Language) -> bool:
    """False if the config or a callback has set or changed the tokenizer."""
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


def find_shortfall(docs: Sequence[Doc], nlp: Language) -> str | None:
    """If the fine tokenizer suits the annotation better, what the pipeline's tokens do wrong.

    `docs` have the fine tokens if they are raw text. Docs with unknown spaces say nothing, since
    any tokenizer parts their tokens.
    """
    raw = [doc for doc in docs if is_raw_text(doc)]
    tokenized = [doc for doc in docs if not is_raw_text(doc) and not doc.has_unknown_spaces]
    tokenized = tokenized[:: sum(map(len, tokenized)) // _SAMPLE_TOKENS + 1]
    fine = FineTokenizer(nlp.vocab)
    for group, min_gain in ((raw, _NEGLIGIBLE), (tokenized, _MIN_GAIN_OVER_GOLD_TOKENS)):
        gain = n_spans = n_tokens = n_own_tokens = 0
        for doc in group:
            own = nlp.tokenizer(text := doc.text)
            missed = count_unreachable(doc, own, nested := is_nested(doc))
            if missed or unplaced_spans(doc):
                gain += missed - count_unreachable(doc, fine(text), nested)
            n_own_tokens += len(own)
            n_spans += len(doc.ents)
            n_tokens += len(doc)
            if n_tokens > _SAMPLE_TOKENS and gain > min_gain * n_spans:
                break
        if gain > min_gain * n_spans:
            return f"cut {gain:,} of the {max(n_spans, gain):,} spans tried"
        saves_tokens = n_tokens < (1 - _MIN_TOKENS_SAVED) * n_own_tokens
        if group is raw and saves_tokens and -gain <= _NEGLIGIBLE * n_spans:
            return "spell out numbers and Latin words"
    return None
