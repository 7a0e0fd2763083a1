"""Choosing among a language's tokenizer and the fine ones.

The one that reaches the annotation is taken, unless another has a clearly better held-out F1.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import spacy
from spacy.language import Language
from thinc.api import Config

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.tokens import Tokenize
from spacy_nerstack.doc_io.guarded_tokenizer import GuardedTokenizer
from spacy_nerstack.doc_io.lexemes import FAST_LEXEMES
from spacy_nerstack.doc_io.retokenizing import Tokenizer, offsets_by
from spacy_nerstack.doc_io.tokenizers import (
    FINE_TOKENIZERS,
    SPLIT_ELISIONS,
    FineTokenizer,
    create_split_elisions,
)
from spacy_nerstack.evaluation.cross_validated import f1_gain, f1_of
from spacy_nerstack.pipeline.reader import tokenizer_only
from spacy_nerstack.tasks.tokenizer_trial import TokenizerTrial

_CALLBACKS = ("before_creation", "after_creation", "after_pipeline_creation", "before_init")
# A capital marks a name such as Niccolo', unless the word is as short as L' or Qu'.
_ELISION = re.compile(r"\b([a-zà-ÿ]{1,8}|[A-Z][a-z]?)['’](?= ?[^\W_])")
_MIN_GAIN_OVER_GOLD_TOKENS = 0.01
_SAMPLE_TOKENS = 30_000
# The second trial is run unless the first has a lead, in standard errors, outside this range.
_TRIAL_TOKENS, _CLEAR = (12_000, 50_000), (-1.0, 2.5)
# The lead that overrules reach. The more data there is, the more reach counts.
_LEAD_ON_ALL, _LEAD_ON_SAMPLE = 0.5, 1.0
# The wrong kind of tokens costs more accuracy than losing this share of the spans does.
_NEGLIGIBLE = 0.002
_MIN_TOKENS_SAVED = 0.02


class TokenizerChoice(NamedTuple):
    tokenizer: Tokenizer
    block: dict[str, Any] | None = None  # For [nlp.tokenizer], if it is not the language's.
    elisions: Sequence[str] = ()  # What the language's has been made to split off.
    reason: str = ""  # For the user, unless there was nothing to choose.

    def applied_to(self, config: Config) -> Config:
        config = config.copy()
        if self.block:
            config["nlp"]["tokenizer"] = self.block
        elif self.elisions:
            callback = {"@callbacks": SPLIT_ELISIONS, "words": list(self.elisions)}
            config.setdefault("initialize", {})["before_init"] = callback
        return config


def choose_tokenizer(texts: Sequence[AnnotatedText], nlp: Language) -> TokenizerChoice:
    """`nlp` has its stock tokenizer, which may be taught elision. Raw texts have fine tokens."""
    if elisions := _unsplit_elisions(texts, nlp):
        create_split_elisions(elisions)(nlp)
    choices = {"language": TokenizerChoice(nlp.tokenizer, None, elisions)} | {
        name: TokenizerChoice(FineTokenizer(nlp.vocab, "whole_ids" in block), block)
        for name, block in FINE_TOKENIZERS.items()
    }
    tokenize = {name: offsets_by(choice.tokenizer) for name, choice in choices.items()}
    shortfall = find_shortfall(texts, tokenize["language"], tokenize["fine"])
    spaced = [text for text in texts if text.has_spacing]
    trial = TokenizerTrial(spaced, _TRIAL_TOKENS[0], nlp.vocab, tokenize)
    usual = "fine" if shortfall else "language"
    if not trial.differ("fine", "fine-ids"):
        del tokenize["fine-ids"]
    elif shortfall and not find_shortfall(texts, tokenize["fine-ids"], tokenize["fine"]):
        usual = "fine-ids"
    counts = trial.measure([usual, *(name for name in tokenize if trial.differ(name, usual))])
    doubtful = [name for name, lead in _leads(counts, usual).items() if lead > _CLEAR[0]]
    if doubtful and not trial.has_all and max(_leads(counts, usual).values()) < _CLEAR[1]:
        trial = TokenizerTrial(spaced, _TRIAL_TOKENS[1], nlp.vocab, tokenize)
        counts = trial.measure([usual, *doubtful])
    # Gold tokens carry parts of speech and sentences, so they are given up only for a clear gain.
    has_gold_tokens = usual == "language" and not all(text.is_raw for text in texts)
    needed = _CLEAR[1] if has_gold_tokens else _LEAD_ON_ALL if trial.has_all else _LEAD_ON_SAMPLE
    better = [name for name, lead in _leads(counts, usual).items() if lead > needed]
    best = max(better, key=lambda name: f1_of(counts[name]), default=usual)
    reasons = (
        [f"the tokens of {nlp.lang!r} {shortfall}"] if shortfall and best != "language" else []
    )
    if elisions and best == "language":
        reasons.append(
            f"it splits after {', '.join(word + "'" for word in elisions)} as the data does"
        )
    if counts:
        scores = ", ".join(f"{name} {100 * f1_of(own):.1f}" for name, own in counts.items())
        reasons.append(f"held-out F1 in a quick trial: {scores}")
    reason = f"Tokenizer: {best} ({'; '.join(reasons)}). --tokenizer sets another."
    return choices[best]._replace(reason=reason if reasons else "")


def _leads(counts: Mapping[str, np.ndarray], usual: str) -> dict[str, float]:
    """By how many standard errors each of the others is ahead of the usual tokenizer."""
    gains = {name: f1_gain(own, counts[usual]) for name, own in counts.items() if name != usual}
    return {name: gain / max(error, 1e-9) for name, (gain, error) in gains.items()}


def _unsplit_elisions(texts: Sequence[AnnotatedText], nlp: Language) -> list[str]:
    """The words after whose apostrophe the gold cuts, as in l' eau, and the tokenizer does not."""
    if (
        not isinstance(nlp.tokenizer, spacy.tokenizer.Tokenizer)
        or nlp.config["initialize"]["before_init"]
    ):
        return []
    found = {
        match[1].lower()
        for text in texts
        if not text.is_raw
        for match in _ELISION.finditer(text.text)
        if text.tokens.fits(LabelledRange(*match.span(), ""))
        and len(text.tokens.touching(LabelledRange(*match.span(), ""))) == 1
    }
    return sorted(word for word in found if len(nlp.tokenizer(f"{word}'Ama")[0]) != len(word) + 1)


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
    return type(own) in (type(stock), GuardedTokenizer) and (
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
