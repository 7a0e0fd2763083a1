"""From texts with character spans to a record of tokens."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.record import Entity, Findings, Record, Unplaced

Offsets = Sequence[tuple[int, int]]
Tokenizer = Callable[[str], Offsets]  # a text's tokens, as start and end characters

_TOKEN_TAG = re.compile(r"O|[BI]-\w.*")
_WIDE_OR_CRLF = re.compile("[\U00010000-\U0010ffff]|\r\n")
# Browser tools count an emoji as two characters, or CRLF as one: (emoji, CR of CRLF) widths.
_PLAIN = (1, 1)
_COUNTING = {
    _PLAIN: "",
    (2, 1): "offsets only fit as UTF-16 units; converted",
    (1, 0): "offsets only fit with CRLF counted as one character; converted",
    (2, 0): "offsets only fit as UTF-16 units with CRLF counted as one; converted",
}


class Span(NamedTuple):
    """As the file gives it, so not yet known to be sound."""

    start: Any
    end: Any
    label: Any
    text: Any = None  # the tool's own copy of the words
    rejected: bool = False


@dataclass
class SpannedText:
    line: int
    text: str
    spans: list[Span]
    tokens: Offsets | None = None  # the tokens that the annotator saw, if the file has them
    complete: bool = True  # False: text outside the spans was not judged


def read_spans(
    texts: Iterable[SpannedText], tokenize: Tokenizer, options: ReadOptions, findings: Findings
) -> Record:
    record = Record()
    record.unplaced = []
    spaces: list[bool] = []
    counting = _PLAIN
    for item in texts:
        tokens = _Tokens(item.text, item.tokens or tokenize(item.text))
        if not tokens.starts:
            findings.note(item.line, "empty text skipped")
            continue
        spans = item.spans
        if _WIDE_OR_CRLF.search(item.text):
            # Where several ways of counting fit equally, the one that the file last needed wins.
            ways = {way: _recount(item, *way) for way in dict.fromkeys([counting, *_COUNTING])}
            counting = max(ways, key=lambda way: sum(map(tokens.fit, ways[way])))
            if (spans := ways[counting]) != item.spans:
                findings.note(item.line, _COUNTING[counting])
        entities, unknown, unplaced = _place(item, spans, tokens, options, findings)
        base = len(record.words)
        record.document_starts.append(base)
        record.entities += [Entity(base + a, base + b, label) for a, b, label in entities]
        record.unplaced += [tokens.unplaced(span, base) for span in unplaced]
        record.unknown += [base + i for i in sorted(unknown)]
        record.words += [item.text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)]
        following = [*tokens.starts[1:], len(item.text)]
        spaces += [end < start for end, start in zip(tokens.ends, following, strict=True)]
    record.spaces = spaces
    return record


class _Tokens:
    def __init__(self, text: str, offsets: Offsets) -> None:
        self.text = text
        self.starts = [start for start, _ in offsets]
        self.ends = [end for _, end in offsets]

    def locate(self, span: Span) -> tuple[int, int] | str:
        """A span's characters without blanks at its edges, or why its offsets cannot be trusted."""
        start, end = span.start, span.end
        if isinstance(start, str) and start.startswith("/"):
            return "start and end are HTML paths, not character offsets; label plain text"
        if type(start) is not int or type(end) is not int:
            return f"span {span.label!r} has no whole-number offsets (start {start!r}, end {end!r})"
        if not 0 <= start < end <= len(self.text):
            return f"span {start}-{end} is empty or outside its text of {len(self.text)} characters"
        words = self.text[start:end]
        if isinstance(span.text, str) and _squeeze(span.text) != _squeeze(words):
            return f"offsets {start}-{end} give {words!r}, not the span's own text {span.text!r}"
        if words.isspace():
            return start, end
        return end - len(words.lstrip()), start + len(words.rstrip())

    def touching(self, start: int, end: int) -> range:
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def unplaced(self, span: Entity, base: int) -> Unplaced:
        """From characters to tokens, which are numbered from `base`."""
        covered = self.touching(span.start, span.end)
        inset = span.start - self.starts[covered[0]], self.ends[covered[-1]] - span.end
        return Unplaced(base + covered.start, base + covered.stop, span.label, inset)

    def misfit(self, start: int, end: int) -> str | None:
        covered = self.touching(start, end)
        if self.text[start:end].isspace() or not covered:
            return f"span {start}-{end} holds only whitespace"
        for verb, i, fits in (
            ("starts", covered[0], self.starts[covered[0]] == start),
            ("ends", covered[-1], self.ends[covered[-1]] == end),
        ):
            if not fits:
                token = self.text[self.starts[i] : self.ends[i]]
                words = self.text[start:end]
                return f"span {start}-{end} {words!r} {verb} inside token {token!r} (see --lang)"
        return None

    def fit(self, span: Span) -> int:
        """2 for a span on token boundaries, 1 if it needs trimming first, else 0."""
        place = self.locate(span)
        if isinstance(place, str) or self.misfit(*place):
            return 0
        return 1 + (place == span[:2])


def _squeeze(text: str) -> str:
    # Label Studio collapses spaces in its copy, and writes a line break as backslash and n.
    return "".join(text.replace("\\n", "").split())


def _recount(item: SpannedText, wide: int, carriage_return: int) -> list[Span]:
    widths = [1] * len(item.text)
    for match in _WIDE_OR_CRLF.finditer(item.text):
        widths[match.start()] = carriage_return if match[0] == "\r\n" else wide
    counted = list(accumulate(widths, initial=0))

    def convert(offset: Any) -> Any:
        if type(offset) is not int or offset < 0:
            return offset
        return bisect_left(counted, offset) if offset <= counted[-1] else max(offset, len(counted))

    return [span._replace(start=convert(span.start), end=convert(span.end)) for span in item.spans]


def _label_fault(span: Span) -> str | None:
    if isinstance(span.label, int):
        return f"label {span.label} is a numeric id, not a name; export the labels' names"
    if not isinstance(span.label, str) or not span.label.strip():
        return f"span {span.start}-{span.end} has an empty label"
    if _TOKEN_TAG.fullmatch(span.label):
        return f"label {span.label} is a token tag, not an entity type"
    return None


def _place(
    item: SpannedText, spans: list[Span], tokens: _Tokens, options: ReadOptions, findings: Findings
) -> tuple[list[Entity], set[int], list[Entity]]:
    """A text's entities in tokens, its unknown tokens, and its unplaced spans in characters."""
    sound: set[Entity] = set()  # in characters
    cutting: set[Entity] = set()
    doubtful: set[int] = set()
    complete = item.complete
    for span in spans:
        place = tokens.locate(span)
        if isinstance(place, str):
            findings.fault(item.line, place)
            complete = False  # the entity is somewhere in this text, so nothing in it is surely O
        elif span.rejected:
            doubtful.update(tokens.touching(*place))
        elif cause := _label_fault(span) or tokens.misfit(*place):
            findings.fault(item.line, cause)
            doubtful.update(touched := tokens.touching(*place))
            if touched and not _label_fault(span) and item.text[slice(*place)].strip():
                cutting.add(Entity(*place, span.label.strip()))
        else:
            if place != span[:2]:
                findings.note(item.line, "spaces trimmed from a span")
            sound.add(Entity(*place, span.label.strip()))

    entities, unplaced = [], sound | cutting
    for group in _overlapping_groups(sound):
        if len(group) > 1:
            names = " and ".join(f"{start}-{end} {label}" for start, end, label in group[:2])
            doubtful.update(tokens.touching(group[0].start, max(end for _, end, _ in group)))
            if options.overlap != "longest":
                findings.fault(item.line, f"spans {names} overlap (see --overlap)")
                continue
            findings.note(item.line, "overlapping spans: the longest is kept")
            group = _longest_first(group)
        unplaced.difference_update(group)
        for start, end, label in group:
            covered = tokens.touching(start, end)
            entities.append(Entity(covered.start, covered.stop, label))
    unknown = doubtful if complete else set(range(len(tokens.starts)))
    unknown = unknown.difference(*(range(start, end) for start, end, _ in entities))
    return entities, unknown, sorted(unplaced)


def _overlapping_groups(spans: Iterable[Entity]) -> Iterator[list[Entity]]:
    group: list[Entity] = []
    reach = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.label)):
        if group and span.start >= reach:
            yield group
            group = []
        group.append(span)
        reach = max(reach, span.end)
    if group:
        yield group


def _longest_first(group: list[Entity]) -> list[Entity]:
    kept, taken = [], set[int]()
    for span in sorted(group, key=lambda span: span.start - span.end):
        if span.start not in taken and span.end - 1 not in taken:
            kept.append(span)
            taken.update(range(span.start, span.end))
    return sorted(kept)
