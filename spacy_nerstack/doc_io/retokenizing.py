"""Gold Docs on the tokens that a pipeline's own tokenizer makes of their text.

A pipeline must learn from, and be scored on, the tokens that it will get in use. Gold tokens
stand in for those where the two are alike, or where the pipeline's would lose the annotation.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, IDX, POS, SENT_START, TAG
from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.overlaps import crossing, split_outermost
from spacy_nerstack.doc_io import gold_spans as spans
from spacy_nerstack.doc_io.gold import IOB_BEGIN, IOB_INSIDE, IOB_MISSING, IOB_OUTSIDE, NOT_A_START
from spacy_nerstack.doc_io.gold_spans import CharSpan, TokenBounds
from spacy_nerstack.doc_io.tokenizers import TOKENIZER_ADVICE, FineTokenizer, is_unspaced

_MIN_SHARE = 0.75  # Of the gold tokens, or of the gold spans, that a tokenizer must make.
_SAMPLE_DOCS = 20


def need_tokenizing(docs: Sequence[Doc], nlp: Language) -> list[bool]:
    """For each gold Doc, whether the pipeline gets its text instead of its tokens."""
    if isinstance(nlp.tokenizer, FineTokenizer):
        return [True] * len(docs)
    # Where there are no spaces, one tokenizer may give words and another characters.
    tokenized = [doc for doc in docs if not spans.is_raw_text(doc) and not doc.has_unknown_spaces]
    shared = total = 0
    for doc in tokenized[:: len(tokenized) // _SAMPLE_DOCS + 1]:
        if is_unspaced([token.text for token in doc]):
            own = {(token.idx, len(token)) for token in nlp.tokenizer(doc.text)}
            shared += sum((token.idx, len(token)) in own for token in doc)
            total += len(doc)
    unlike = shared < _MIN_SHARE * total and _reaches_annotation(tokenized, nlp)
    return [spans.is_raw_text(doc) or (unlike and not doc.has_unknown_spaces) for doc in docs]


def _reaches_annotation(docs: Sequence[Doc], nlp: Language) -> bool:
    """Whether the pipeline's tokens keep enough spans to take the gold tokens' place."""
    n_spans = n_lost = 0
    for doc in docs:
        bounds = TokenBounds(own := nlp.tokenizer(doc.text))
        annotated = spans.move_spans(spans.gold_spans(doc), doc, own)
        n_spans += len(annotated)
        n_lost += len(annotated) - sum(map(bounds.fits, annotated))
    if n_spans - n_lost >= _MIN_SHARE * n_spans:
        return True
    warnings.warn(
        f"The tokenizer of {nlp.lang!r} cuts {n_lost:,} of {n_spans:,} gold spans, so the gold "
        f"tokens are used, and the results hold only for Docs that come with such tokens. "
        f"For raw text, {TOKENIZER_ADVICE}",
        stacklevel=1,
    )
    return False


def on_own_tokens(docs: Sequence[Doc], nlp: Language) -> list[Doc]:
    """The Docs, retokenized where `need_tokenizing` says so."""
    needs = need_tokenizing(docs, nlp)
    return [retokenize(doc, nlp) if need else doc for doc, need in zip(docs, needs, strict=True)]


def retokenize(gold: Doc, nlp: Language) -> Doc:
    """Spans that now cut a token become unplaced, and unplaced ones that now fit become entities.

    A token takes its part of speech from the gold token in which it starts.
    """
    doc = nlp.tokenizer(gold.text)
    if spans.have_same_tokens(doc, gold):
        return gold
    bounds = TokenBounds(doc)
    values = np.zeros((len(doc), 5), np.uint64)
    iob, types, sentence_starts, tags, pos = values.T

    iob[:] = IOB_OUTSIDE
    unannotated = np.flatnonzero(spans.unannotated_tokens(gold)).tolist()
    gaps = [spans.char_span(gold[i : i + 1]) for i in unannotated]
    annotated = spans.gold_spans(gold)
    nested, entities = spans.is_nested(gold), set(map(spans.char_span, gold.ents))
    contested = set(crossing(annotated) if nested else _overlapping(annotated)) - entities
    moved = spans.move_spans(annotated, gold, doc)
    for span in [*spans.move_spans(gaps, gold, doc), *moved]:
        iob[bounds.touching(span)] = IOB_MISSING
    unplaced, placed = [], []
    # Of two labels on the same words, the entity's comes first and so stays outermost.
    pairs = sorted(zip(annotated, moved, strict=True), key=lambda pair: pair[0] not in entities)
    for original, span in pairs:
        if original in contested or not bounds.fits(span):
            unplaced.append(span)
        else:
            placed.append(bounds.in_tokens(span))
    outermost, inner = split_outermost(placed)
    for start, end, label in outermost:
        iob[start:end], types[start:end] = IOB_INSIDE, doc.vocab.strings.add(label)
        iob[start] = IOB_BEGIN

    old = gold.to_array([IDX, SENT_START, TAG, POS])
    starts = np.array(bounds.starts, np.uint64)
    sources = old[old[:, 0].searchsorted(starts, side="right") - 1]
    tags[:], pos[:] = sources[:, 2:].T
    is_later_piece = (sources[:, 0] != starts) & (sources[:, 1] != 0)
    sentence_starts[:] = np.where(is_later_piece, np.uint64(NOT_A_START), sources[:, 1])
    doc.user_data.update({**gold.user_data, spans.UNPLACED_KEY: sorted(map(tuple, unplaced))})
    doc.cats = gold.cats
    for name, group in gold.spans.items():
        found = (
            doc.char_span(*span, alignment_mode="expand") for span in map(spans.char_span, group)
        )
        doc.spans[name] = [span for span in found if span is not None]
    doc.from_array([ENT_IOB, ENT_TYPE, SENT_START, TAG, POS], values)  # type: ignore[arg-type]
    if nested:
        unknown = np.flatnonzero(spans.unannotated_tokens(gold, inside=True)).tolist()
        gaps = spans.move_spans([spans.char_span(gold[i : i + 1]) for i in unknown], gold, doc)
        spans.set_nested(doc, inner, map(bounds.in_tokens, [*gaps, *unplaced]))
    return doc


def _overlapping(ordered: Sequence[CharSpan]) -> set[CharSpan]:
    found: set[CharSpan] = set()
    furthest = None
    for span in ordered:
        if furthest and span.start < furthest.end:
            found |= {span, furthest}
        if not furthest or span.end > furthest.end:
            furthest = span
    return found
