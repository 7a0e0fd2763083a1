"""The first step from spans to an annotated text: finding which characters each span means."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from spacy_nerstack.corpus.annotated_text import Version
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.quotes import place_by_words, same_words
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText
from spacy_nerstack.corpus.tokens import Tokenize, Tokens, universal

_TOKEN_TAG = re.compile(r"O|[BI]-\w.*")
_WIDE_OR_CRLF = re.compile("[\U00010000-\U0010ffff]|\r\n")
# Browser tools count an emoji as two characters, or CRLF as one: (emoji, CR of CRLF) widths.
_CODE_POINTS, _UTF16 = (1, 1), (2, 1)
_COUNTINGS = {
    _CODE_POINTS: "code points",
    _UTF16: "UTF-16 units",
    (1, 0): "characters with CRLF as one",
    (2, 0): "UTF-16 units with CRLF as one",
}


@dataclass
class CheckedText:
    """A text whose spans have sound offsets, in code points, and sound labels."""

    original: SpannedText
    findings: Findings  # of the file that it came from
    tokens: Tokens
    complete: bool
    spans: dict[LabelledRange, int] = field(default_factory=dict)  # each with its line
    doubtful: set[LabelledRange] = field(default_factory=set)  # rejected, unlabelled or disputed
    has_dropped: bool = False  # It was annotated with a label that is not to be read.
    versions: Sequence[Version] = ()


def check_offsets(
    texts: Sequence[SpannedText], tokenize: Tokenize, options: ReadOptions, findings: Findings
) -> list[CheckedText]:
    """The texts of one file, tokenized, with every faulty span reported."""
    checked = []
    for item in texts:
        if item.tokens:
            starts, ends = map(list, zip(*item.tokens, strict=True))
            tokens = Tokens(starts, ends, None, item.tags, universal(item.tags))
        else:
            tokens = tokenize(item.text)
        if tokens.starts:
            checked.append(CheckedText(item, findings, tokens, item.complete))
        else:
            findings.note(item.line, "empty text skipped")
    for text, spans in zip(checked, _in_code_points(checked, findings), strict=True):
        if options.relabels:
            spans = list(_relabelled(text, spans, options))
        for span in _placed(text, spans):
            _add_span(text, span)
    return checked


def _relabelled(
    text: CheckedText, spans: list[MarkedSpan], options: ReadOptions
) -> Iterator[MarkedSpan]:
    for span in spans:
        old = str(span.label).strip()
        if span.label in (None, "") or (new := options.relabel(old)) == old:
            yield span
        elif new:
            yield span._replace(label=new)
        else:
            text.has_dropped = True
            text.findings.n_sound += 1
            text.findings.pass_over("label", [old])


def _placed(text: CheckedText, spans: list[MarkedSpan]) -> Iterator[MarkedSpan]:
    """The spans, with those that only their words can locate moved to those words."""
    located, lost = [], []
    for span in spans:
        is_quoted = isinstance(span.text, str) and span.text.strip()
        if is_quoted and isinstance(_locate(span, text.original.text), str):
            is_html = isinstance(span.start, str) and span.start.startswith("/")
            if not is_html:
                lost.append(span)
                continue
        located.append(span)
    yield from located
    if lost:
        places = [span[:2] for span in located if type(span.start) is type(span.end) is int]
        for found in place_by_words(text.original, lost, places, text.findings):
            # The entity may be anywhere in this text, so nothing in it is surely O.
            text.complete &= found is not None
            yield from [found] if found else ()


def describe_cut(text: str, tokens: Tokens, span: LabelledRange) -> str:
    """Which token a span cuts. It must cut one."""
    first, last = tokens.touching(span)[0], tokens.touching(span)[-1]
    verb, i = ("ends", last) if tokens.starts[first] == span.start else ("starts", first)
    words, token = text[span.start : span.end], text[tokens.starts[i] : tokens.ends[i]]
    return f"span {span.start}-{span.end} {words!r} {verb} inside token {token!r}"


def _is_blank(text: CheckedText, span: LabelledRange) -> bool:
    return text.original.text[span.start : span.end].isspace() or not text.tokens.touching(span)


def _add_span(text: CheckedText, span: MarkedSpan) -> None:
    line = span.line or text.original.line
    place = _locate(span, text.original.text)
    if isinstance(place, str):
        text.findings.fault(line, place)
        text.complete = False  # the entity is somewhere in this text, so nothing in it is surely O
        return
    located = LabelledRange(*place, str(span.label).strip())
    if span.rejected:
        text.doubtful.add(located)
    elif cause := _label_fault(span):
        text.findings.fault(line, cause)
        text.doubtful.add(located)
    elif _is_blank(text, located):
        text.findings.fault(line, f"span {span.start}-{span.end} holds only whitespace")
        text.doubtful.add(located)
    else:
        if place != span[:2]:
            text.findings.note(line, "spaces trimmed from a span")
        text.spans.setdefault(located, line)


def _locate(span: MarkedSpan, text: str) -> tuple[int, int] | str:
    """A span's characters without blanks at its edges, or why its offsets cannot be trusted."""
    start, end = span.start, span.end
    if isinstance(start, str) and start.startswith("/"):
        return "start and end are HTML paths, not character offsets; label plain text"
    if start is None and end is None:
        return f"span {span.label!r} has neither offsets nor words under a key that we know"
    if type(start) is not int or type(end) is not int:
        return f"span {span.label!r} has no whole-number offsets (start {start!r}, end {end!r})"
    if not 0 <= start < end <= len(text):
        return f"span {start}-{end} is empty or outside its text of {len(text)} characters"
    words = text[start:end]
    if isinstance(span.text, str) and span.text and not same_words(span.text, words):
        return f"offsets {start}-{end} give {words!r}, not the span's own text {span.text!r}"
    if words.isspace():
        return start, end
    return end - len(words.lstrip()), start + len(words.rstrip())


def _label_fault(span: MarkedSpan) -> str | None:
    if isinstance(span.label, int):
        return f"label {span.label} is a numeric id, not a name; export the labels' names"
    if span.label is None:
        return f"span {span.start}-{span.end} has no label under a key such as label or type"
    if not isinstance(span.label, str) or not span.label.strip():
        return f"span {span.start}-{span.end} has an empty label"
    if _TOKEN_TAG.fullmatch(span.label):
        return f"label {span.label} is a token tag, not an entity type"
    return None


def _in_code_points(texts: list[CheckedText], findings: Findings) -> Iterator[list[MarkedSpan]]:
    """Each text's spans, by the way of counting characters that puts most of them on tokens.

    A tie goes to the way of the text's tool, if that is known, else to the best way for the file.
    """
    readings = {
        i: {way: _recount(text.original, *way) for way in _COUNTINGS}
        for i, text in enumerate(texts)
        if text.original.spans and _WIDE_OR_CRLF.search(text.original.text)
    }
    fits = {
        i: {way: sum(_fit(span, texts[i]) for span in spans) for way, spans in ways.items()}
        for i, ways in readings.items()
    }
    file_fit: Counter[tuple[int, int]] = Counter()
    for fit in fits.values():
        file_fit.update(fit)
    for i, text in enumerate(texts):
        item = text.original
        if i not in readings:
            yield item.spans
            continue
        rank = {
            way: (fit, item.counts_utf16 and way[0] == 2, file_fit[way])
            for way, fit in fits[i].items()
        }
        best = max(rank, key=rank.__getitem__)
        spans = readings[i][best]
        rivals = [way for way in rank if rank[way] == rank[best] and readings[i][way] != spans]
        if rivals and fits[i][best]:
            both = f"{_COUNTINGS[best]} and as {_COUNTINGS[rivals[0]]}"
            findings.note(item.line, f"offsets fit both as {both}; read as the first")
        elif spans != item.spans and not (item.counts_utf16 and best == _UTF16):
            findings.note(item.line, f"offsets only fit as {_COUNTINGS[best]}; converted")
        yield spans


def _fit(span: MarkedSpan, text: CheckedText) -> int:
    """How well a span fits: 3 on token boundaries, 2 if it needs trimming first, else 0.

    A span that cuts a token gets 1 if the tool's copy of its words shows that it is right.
    """
    place = _locate(span, text.original.text)
    if isinstance(place, str) or _is_blank(text, located := LabelledRange(*place, "")):
        return 0
    return 2 + (place == span[:2]) if text.tokens.fits(located) else isinstance(span.text, str)


def _recount(item: SpannedText, wide: int, carriage_return: int) -> list[MarkedSpan]:
    if (wide, carriage_return) == _CODE_POINTS:
        return item.spans
    widths = [1] * len(item.text)
    for match in _WIDE_OR_CRLF.finditer(item.text):
        widths[match.start()] = carriage_return if match[0] == "\r\n" else wide
    counted = list(accumulate(widths, initial=0))

    def convert(offset: Any) -> Any:
        if type(offset) is not int or offset < 0:
            return offset
        return bisect_left(counted, offset) if offset <= counted[-1] else max(offset, len(counted))

    return [span._replace(start=convert(span.start), end=convert(span.end)) for span in item.spans]
