"""Every annotated span of a gold Doc, in characters, and the rule for what can be judged.

`doc.ents` cannot hold a span that cuts a token or overlaps another. Such *unplaced* spans are kept
in the Doc's user data, so that scores count them and another tokenizer can take them up. A Doc
that has the key, even with no span under it, is raw text: its tokens are not part of the gold.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.tokens import Doc, Span

COVERAGE_KEY = "nerstack_labels"  # The only labels that the Doc was annotated for.
UNPLACED_KEY = "nerstack_unplaced"


class CharSpan(NamedTuple):
    start: int
    end: int  # exclusive
    label: str


class TokenBounds:
    """Where a Doc's tokens start and end, in characters."""

    def __init__(self, doc: Doc) -> None:
        self.starts, self.ends = doc.to_array([IDX, LENGTH]).cumsum(axis=1).T.tolist()

    def touching(self, span: CharSpan) -> slice:
        return slice(bisect_right(self.ends, span.start), bisect_left(self.starts, span.end))

    def fits(self, span: CharSpan) -> bool:
        tokens = self.touching(span)
        return tokens.start < tokens.stop and span[:2] == (
            self.starts[tokens.start],
            self.ends[tokens.stop - 1],
        )


def is_raw_text(gold: Doc) -> bool:
    return UNPLACED_KEY in gold.user_data


def char_span(span: Span) -> CharSpan:
    """Without whitespace tokens at its edges, which no annotator sees."""
    while len(span) > 1 and span[0].text.isspace():
        span = Span(span.doc, span.start + 1, span.end, span.label)
    while len(span) > 1 and span[-1].text.isspace():
        span = Span(span.doc, span.start, span.end - 1, span.label)
    return CharSpan(span.start_char, span.end_char, span.label_)


def unplaced_spans(gold: Doc) -> list[CharSpan]:
    return [CharSpan(*span) for span in gold.user_data.get(UNPLACED_KEY, ())]


def gold_spans(gold: Doc) -> list[CharSpan]:
    """All of them, in order."""
    return sorted({*map(char_span, gold.ents), *unplaced_spans(gold)})


def unannotated_tokens(gold: Doc) -> np.ndarray:
    """For each token, whether nobody judged it. Tokens of unplaced spans were judged."""
    missing = gold.to_array(ENT_IOB) == 0
    if unplaced := unplaced_spans(gold):
        bounds = TokenBounds(gold)
        for span in unplaced:
            missing[bounds.touching(span)] = False
    return missing


def can_judge(gold: Doc, predicted: Sequence[CharSpan]) -> list[bool]:
    """For each span, whether the annotation says that it is right or wrong.

    It does not if the span touches an unannotated token, as in spaCy's scorer, or has a label that
    the annotators were not looking for. The empty label stands for any.
    """
    labels = gold.user_data.get(COVERAGE_KEY)
    judged = [labels is None or span.label in (*labels, "") for span in predicted]
    if predicted and (missing := unannotated_tokens(gold)).any():
        bounds = TokenBounds(gold)
        for i, span in enumerate(predicted):
            judged[i] &= not missing[bounds.touching(span)].any()
    return judged


def count_unreachable(spans: Iterable[CharSpan], tokenized: Doc) -> int:
    """How many of the spans even a perfect tagger misses, since its entities are whole tokens of
    `tokenized` and do not overlap."""
    bounds, reach, missed = TokenBounds(tokenized), 0, 0
    for span in sorted(spans, key=lambda span: span.end):
        if span.start >= reach and bounds.fits(span):
            reach = span.end
        else:
            missed += 1
    return missed
