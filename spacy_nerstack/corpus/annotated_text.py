"""A text with its annotation, in characters: what every annotation file becomes.

Spans need not lie on tokens, so that any tokenizer can take them up and scores can count them all.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from operator import not_
from typing import Any, NamedTuple

from spacy_nerstack.corpus.overlaps import crossing, split_outermost
from spacy_nerstack.corpus.record import LabelledRange, SourceLine
from spacy_nerstack.corpus.tokens import Tokens

Spans = Sequence[LabelledRange]


class Source(NamedTuple):
    file: str
    unit: str  # As in SourceLine.
    lines: Sequence[
        tuple[int, int]
    ]  # The first character of each sentence or record, and its line.

    def at(self, character: int) -> SourceLine:
        place = max(bisect_right(self.lines, character, key=lambda line: line[0]) - 1, 0)
        return SourceLine(self.file, self.unit, self.lines[place][1])

    def between(self, start: int, end: int) -> Source:
        low, high = (
            bisect_left(self.lines, at, key=lambda line: line[0]) for at in (start + 1, end)
        )
        later = ((character - start, line) for character, line in self.lines[low:high])
        return self._replace(lines=((0, self.at(start).number), *later))


class Version(NamedTuple):
    """One annotator's spans, of a text that several have."""

    annotator: str | None
    file: str
    spans: Spans


class Placement(NamedTuple):
    """A text's annotation on its tokens."""

    outermost: list[LabelledRange]  # In tokens.
    inner: list[LabelledRange]  # Likewise.
    unplaced: list[LabelledRange]  # In characters: they cut a token, or overlap another span.
    unknown: set[int]  # The tokens outside entities that cannot be learnt as O.


@dataclass(frozen=True)
class AnnotatedText:
    text: str
    tokens: Tokens
    spans: Spans = ()  # None crosses another. Of two on the same words, the first is the outer.
    overlapping: Spans = ()  # Given up by `--overlap`: scores count them, but they are not learnt.
    unknown: Spans = ()  # Nobody judged these characters. Their labels mean nothing.
    unknown_inside: Spans | None = None  # Where unmarked inner spans may lie. None if it is flat.
    is_raw: bool = True  # Its tokens are no part of the gold.
    has_spacing: bool = True  # False if its file has tokens only, which `text` joins by spaces.
    labels: Sequence[str] | None = None  # The only ones that it was annotated for. None is all.
    weight: float | None = None  # How much training heeds it. None is 1.
    document: str | None = None  # Texts with the same name are parts of one letter.
    is_chosen: bool = False  # `suggest` picked it, so it is no fair sample of its user's text.
    continues: bool = False  # It follows the text before it in its file's document.
    source: Source | None = None
    versions: Sequence[Version] = ()  # What `spans` was merged from.
    review: int = 0  # This and the next are as in SpannedText.
    lacks_inner: bool = False
    original: Any = None  # The spaCy Span that it is from, whose other annotation is passed on.

    @cached_property
    def placement(self) -> Placement:
        tokens = self.tokens
        placed = list(map(tokens.in_tokens, self.spans))
        outermost, inner = split_outermost(filter(None, placed))
        unplaced = sorted([*self.overlapping, *compress(self.spans, map(not_, placed))])
        if unknown := tokens.touched([*self.unknown, *unplaced]):
            unknown.difference_update(*(range(start, end) for start, end, _ in outermost))
        return Placement(outermost, inner, unplaced, unknown)

    @property
    def all_spans(self) -> list[LabelledRange]:
        return sorted({*self.spans, *self.overlapping})

    def on_tokens(self, tokens: Tokens) -> AnnotatedText:
        """The text as raw text with other tokens, unless they are the ones that it has."""
        if (tokens.starts, tokens.ends) == (self.tokens.starts, self.tokens.ends):
            return self
        return replace(self, tokens=self.tokens.passed_on(tokens), is_raw=True, has_spacing=True)

    def relabelled(self, rename: Callable[[str], str]) -> AnnotatedText:
        """The text with other labels. The empty one drops a span."""
        spans, overlapping, *others = (
            list(dict.fromkeys(s._replace(label=new) for s in own if (new := rename(s.label))))
            for own in (self.spans, self.overlapping, *(v.spans for v in self.versions))
        )
        versions = [v._replace(spans=own) for v, own in zip(self.versions, others, strict=True)]
        return replace(self, spans=spans, overlapping=overlapping, versions=versions)

    def inside_spans(self) -> set[int]:
        """The tokens that go on with a span."""
        spans = (*self.spans, *self.overlapping)
        return set[int]().union(*(self.tokens.touching(span)[1:] for span in spans))

    def split(self, cuts: Iterable[int]) -> list[AnnotatedText]:
        """The parts that start at these tokens, which are in order. No span is ever cut."""
        tokens, cuts = self.tokens, list(filter(None, cuts))
        inside = self.inside_spans() if cuts else ()
        firsts = [0, *(cut for cut in cuts if cut not in inside)]
        if len(firsts) == 1:
            return [self]
        offsets = [0, *(tokens.starts[first] for first in firsts[1:]), len(self.text)]
        fields = self.spans, self.overlapping, self.unknown, self.unknown_inside or ()
        versions = (version.spans for version in self.versions)
        dealt = zip(*(_deal(spans, offsets) for spans in (*fields, *versions)), strict=True)
        ranges = zip(pairwise([*firsts, len(tokens)]), pairwise(offsets), dealt, strict=True)
        return [
            replace(
                self,
                text=self.text[start:end],
                tokens=tokens.between(first, stop, start),
                spans=own[0],
                overlapping=own[1],
                unknown=own[2],
                unknown_inside=None if self.unknown_inside is None else own[3],
                versions=[v._replace(spans=s) for v, s in zip(self.versions, own[4:], strict=True)],
                continues=self.continues or first > 0,
                source=self.source and self.source.between(start, end),
                original=self.original
                and self.original.doc.char_span(
                    self.original.start_char + start,
                    self.original.start_char + tokens.ends[stop - 1],
                    alignment_mode="expand",
                ),
            )
            for (first, stop), (start, end), own in ranges
        ]

    def can_judge(self, predicted: Spans) -> list[bool]:
        """For each span, whether the annotation says that it is right or wrong.

        It does not if the span touches an unannotated token, as in spaCy's scorer, or has a label
        that the annotators were not looking for. The empty label stands for any.
        """
        judged = [self.labels is None or span.label in (*self.labels, "") for span in predicted]
        touching = self.tokens.touching
        if unknown := self.tokens.touched(self.unknown):
            judged = [
                ok and unknown.isdisjoint(touching(s))
                for ok, s in zip(judged, predicted, strict=True)
            ]
        if unknown := self.tokens.touched(self.unknown_inside or ()):
            annotated = self.all_spans
            _, inner = split_outermost(dict.fromkeys([*annotated, *split_outermost(predicted)[1]]))
            unmarked = set(inner).difference(annotated)
            for i, span in enumerate(predicted):
                judged[i] &= span not in unmarked or unknown.isdisjoint(touching(span))
        return judged

    def count_unreachable(self, tokens: Tokens, nested: bool) -> int:
        """How many of its spans even a perfect tagger misses.

        That one's entities are whole `tokens`, and do not overlap or, if `nested`, do not cross.
        """
        spans = self.all_spans
        fitting = list(filter(tokens.fits, spans))
        if nested:
            return len(spans) - len(fitting) + len(crossing(fitting)) // 2
        reach = n_found = 0
        for span in sorted(fitting, key=lambda span: span.end):
            if span.start >= reach:
                reach, n_found = span.end, n_found + 1
        return len(spans) - n_found


def _deal(spans: Spans, offsets: Sequence[int]) -> list[list[LabelledRange]]:
    """For each range between two offsets, what lies in it of the spans, counted from its start."""
    dealt: list[list[LabelledRange]] = [[] for _ in offsets[1:]]
    for start, end, label in spans:
        for part in range(bisect_right(offsets, start) - 1, bisect_left(offsets, end)):
            low, high = offsets[part : part + 2]
            dealt[part].append(LabelledRange(max(start, low) - low, min(end, high) - low, label))
    return dealt


def move_spans(spans: Spans, source: str, target: str) -> list[LabelledRange]:
    """The same words in another text, which differs in whitespace, as some tokenizers make it."""
    old, new = ([match.start() for match in re.finditer(r"\S", text)] for text in (source, target))
    if len(old) != len(new):
        raise ValueError(
            f"The tokenizer changes the text {target[:50]!r}, so spans cannot be found in it."
        )
    new.append(len(target))
    return [
        LabelledRange(new[bisect_left(old, start)], new[bisect_left(old, end) - 1] + 1, label)
        for start, end, label in spans
    ]
