"""Every annotated span of a gold Doc, in characters, and the rule for what can be judged.

`doc.ents` cannot hold a span that cuts a token or overlaps another. Such *unplaced* spans are kept
in the Doc's user data, so that scores count them and another tokenizer can take them up. A Doc
that has the key, even with no span under it, is raw text: its tokens are not part of the gold.

With nested annotation, `doc.ents` has the outermost spans, and the span group NESTED_KEY has those
and the *inner* spans. The group UNKNOWN_INSIDE_KEY marks where further inner spans may lie.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB, IDX, LENGTH, ORTH, SPACY
from spacy.tokens import Doc, Span

from spacy_nerstack.corpus.overlaps import crossing, split_outermost
from spacy_nerstack.corpus.record import LabelledRange

NESTED_KEY = "sc"  # Where `spancat` reads and writes its spans.
UNKNOWN_INSIDE_KEY = "nerstack_unknown_inside"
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

    def in_tokens(self, span: CharSpan) -> LabelledRange:
        tokens = self.touching(span)
        return LabelledRange(tokens.start, tokens.stop, span.label)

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
    doc, start, end = span.doc, span.start, span.end
    while end - start > 1 and doc[start].text.isspace():
        start += 1
    while end - start > 1 and doc[end - 1].text.isspace():
        end -= 1
    trimmed = span if end - start == len(span) else doc[start:end]
    return CharSpan(trimmed.start_char, trimmed.end_char, span.label_)


def unplaced_spans(gold: Doc) -> list[CharSpan]:
    return [CharSpan(*span) for span in gold.user_data.get(UNPLACED_KEY, ())]


def count_cut_spans(gold: Doc) -> int:
    """How many of its spans start or end inside a token."""
    unplaced = unplaced_spans(gold)
    return len(unplaced) - sum(map(TokenBounds(gold).fits, unplaced)) if unplaced else 0


def token_range(span: Span) -> LabelledRange:
    return LabelledRange(span.start, span.end, span.label_)


def is_nested(gold: Doc) -> bool:
    """Whether the annotation says what lies inside the entities, be that nothing."""
    if NESTED_KEY not in gold.spans:
        return False
    return set(map(token_range, gold.ents)) <= set(map(token_range, gold.spans[NESTED_KEY]))


def inner_ranges(gold: Doc) -> list[LabelledRange]:
    """The spans inside entities, in tokens, each before those that it holds."""
    if NESTED_KEY not in gold.spans:
        return []
    entities = list(map(token_range, gold.ents))
    others = set(map(token_range, gold.spans[NESTED_KEY]))
    if not others.issuperset(entities):  # The group is some other annotation.
        return []
    starts = [entity.start for entity in entities]
    inside = (
        span
        for span in others.difference(entities)
        if (n := bisect_right(starts, span.start)) and span.start < span.end <= entities[n - 1].end
    )
    return sorted(inside, key=lambda span: (span.start, -span.end, span.label))


def set_nested(gold: Doc, inner: Iterable[LabelledRange], unknown: Iterable[LabelledRange]) -> None:
    """Give a Doc that has its entities the spans inside them, and the tokens where more may lie."""
    spans = [*gold.ents, *(Span(gold, *span) for span in inner)]
    gold.spans[NESTED_KEY] = sorted(spans, key=lambda span: span.end)
    gold.spans.pop(UNKNOWN_INSIDE_KEY, None)
    if places := sorted({(end, start) for start, end, _ in unknown if start < end}):
        gold.spans[UNKNOWN_INSIDE_KEY] = [gold[start:end] for end, start in places]


def unknown_inside(gold: Doc) -> np.ndarray:
    """For each token, whether an inner span that nobody marked may lie on it."""
    unknown = np.zeros(len(gold), np.bool_)
    for span in gold.spans.get(UNKNOWN_INSIDE_KEY, ()):
        unknown[span.start : span.end] = True
    return unknown


def gold_spans(gold: Doc) -> list[CharSpan]:
    """All of them, in order."""
    inner = (Span(gold, *span) for span in inner_ranges(gold))
    return sorted({*map(char_span, (*gold.ents, *inner)), *unplaced_spans(gold)})


def outermost_spans(gold: Doc) -> list[CharSpan]:
    """Of two labels on the same words, that of the Doc's entity."""
    return split_outermost(dict.fromkeys([*map(char_span, gold.ents), *gold_spans(gold)]))[0]


def unannotated_tokens(gold: Doc, *, inside: bool = False) -> np.ndarray:
    """For each token, whether nobody judged it. Tokens of unplaced spans were judged.

    With `inside`, the question is whether it is in an inner span.
    """
    missing = unknown_inside(gold) if inside else gold.to_array(ENT_IOB) == 0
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
    if predicted and UNKNOWN_INSIDE_KEY in gold.spans:
        bounds, missing = TokenBounds(gold), unannotated_tokens(gold, inside=True)
        annotated = gold_spans(gold)
        _, inner = split_outermost(dict.fromkeys([*annotated, *split_outermost(predicted)[1]]))
        unmarked = set(inner).difference(annotated)
        for i, span in enumerate(predicted):
            judged[i] &= span not in unmarked or not missing[bounds.touching(span)].any()
    return judged


def count_unreachable(gold: Doc, tokenized: Doc, nested: bool = False) -> int:
    """How many gold spans even a perfect tagger misses.

    Its entities are whole tokens of `tokenized`, and do not overlap or, if `nested`, do not cross.
    """
    may_overlap = unplaced_spans(gold) or (not nested and NESTED_KEY in gold.spans)
    if not may_overlap and have_same_tokens(gold, tokenized):
        return 0
    bounds, reach, missed = TokenBounds(tokenized), 0, 0
    spans = move_spans(gold_spans(gold), gold, tokenized)
    if nested:
        fitting = list(filter(bounds.fits, spans))
        return len(spans) - len(fitting) + len(crossing(fitting)) // 2
    for span in sorted(spans, key=lambda span: span.end):
        if span.start >= reach and bounds.fits(span):
            reach = span.end
        else:
            missed += 1
    return missed


def have_same_tokens(first: Doc, second: Doc) -> bool:
    return first.to_array([ORTH, SPACY]).tobytes() == second.to_array([ORTH, SPACY]).tobytes()


def move_spans(spans: list[CharSpan], source: Doc, target: Doc) -> list[CharSpan]:
    """The same words in another Doc, whose text may differ in whitespace, as in an Example."""
    if not spans or have_same_tokens(source, target) or source.text == target.text:
        return spans
    old, new = ([match.start() for match in re.finditer(r"\S", d.text)] for d in (source, target))
    if len(old) != len(new):
        raise ValueError(
            f"The tokenizer changes the text {source.text[:50]!r}, so spans cannot be found in it."
        )
    new.append(len(target.text))
    return [
        CharSpan(new[bisect_left(old, start)], new[bisect_left(old, end) - 1] + 1, label)
        for start, end, label in spans
    ]
