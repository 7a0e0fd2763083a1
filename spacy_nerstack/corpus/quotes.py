"""Finding entities by their words, where a file gives no offsets or wrong ones."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.overlaps import split_outermost
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText
from spacy_nerstack.corpus.tokens import HANGUL, UNSPACED_SCRIPT

Place = tuple[int, int]
NOTHING = {"", "-", "–", "—", "/", "n/a", "none", "null", "[]"}  # In place of an entity's words.

_WORD_CHARACTER = re.compile(rf"(?!{UNSPACED_SCRIPT.pattern}|{HANGUL.pattern})[^\W_]")
# Label Studio writes a line break as backslash and n, and BERT marks a word's later pieces.
_NOT_COMPARED = re.compile(r"\\n|##|[\s\u0300-\u036f]")
_BRACKETED = re.compile(r"(?s)(.*\S)\s*[(\[]([^()\[\]]+)[)\]]")
_BETWEEN_WORDS_AND_LABEL = re.compile(r"<>|->|=>|\s[-–—]\s|[:=：]")


def same_words(quote: str, words: str) -> bool:
    """Whether a tool's copy of some words is theirs, apart from blanks, case and accents."""
    return quote == words or _compared(quote) == _compared(words)


def _compared(text: str) -> str:
    return _NOT_COMPARED.sub("", unicodedata.normalize("NFD", text.casefold()))


def find_words(words: str, text: str) -> list[Place]:
    """Where they stand as whole words: as they are written or, failing that, in another case."""
    forms = {unicodedata.normalize(form, words) for form in ("NFC", "NFD")} | {words}
    if not words.strip() or len(words) > 4 * len(text):
        return []
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in sorted(forms))
    for flags in (re.NOFLAG, re.IGNORECASE):
        places = (match.span() for match in re.finditer(pattern, text, flags))
        if whole := [place for place in places if not any(cuts_word(text, i) for i in place)]:
            return whole
    return []


def cuts_word(text: str, i: int) -> bool:
    return 0 < i < len(text) and all(_WORD_CHARACTER.match(text, place) for place in (i - 1, i))


def words_and_label(entry: str, text: str) -> tuple[str, str] | None:
    """The parts of `Oslo (LOC)`, `LOC: Oslo` or `Oslo <> LOC`, if just one stands in the text."""
    entry = entry.strip()
    if bracketed := _BRACKETED.fullmatch(entry):
        parts = list(bracketed.groups())
    else:
        parts = _BETWEEN_WORDS_AND_LABEL.split(entry, maxsplit=1)
    if len(parts) != 2 or not all(parts := [part.strip() for part in parts]):
        return None
    if find_words(entry, text):
        return None
    first, second = (bool(find_words(part, text)) for part in parts)
    if second and not first and not bracketed:
        return parts[1], parts[0]
    return (parts[0], parts[1]) if bracketed or (first and not second) else None


def place_by_words(
    item: SpannedText, lost: Sequence[MarkedSpan], located: Sequence[Place], findings: Findings
) -> Iterator[MarkedSpan | None]:
    """The `lost` spans at the places of their words, and None for each that has no place.

    Words that stand more often than they are listed, or that are listed under several labels, are
    ambiguous. All their places are then given as rejected, and so become unknown. `York` is put
    inside `York Steel`, or on a place of the `located` spans, only if it stands nowhere else.
    """
    by_words = defaultdict(list)
    for span in lost:
        by_words[" ".join(span.text.split())].append(span)
    places = {words: find_words(words, item.text) for words in by_words}
    _, inner = split_outermost({*located, *(place for own in places.values() for place in own)})
    taken = {*located, *inner}
    for words, spans in by_words.items():
        line, labels = spans[0].line or item.line, {str(span.label) for span in spans}
        free = [place for place in places[words] if place not in taken] or places[words]
        by_start = {place[0]: place for place in places[words]}
        if not free:
            findings.quotes["absent"] += len(spans)
            findings.fault(line, f"{words[:60]!r} is not in its text as whole words")
            yield None
            continue
        if all(type(span.start) is int and span.start in by_start for span in spans):
            pairs = [(span, by_start[span.start]) for span in spans]
        elif len(free) == 1:
            pairs = [(span, free[0]) for span in spans]
        elif len(labels) == 1 and (item.quotes_every_mention or len(spans) >= len(free)):
            pairs = [(spans[0], place) for place in free]
        else:
            findings.quotes["ambiguous"] += len(spans)
            cause = f"{words[:60]!r} stands {len(free)} times in its text, and nothing says which"
            findings.fault(line, f"{cause} is {min(labels)}", counts_against_file=False)
            yield from (MarkedSpan(*place, min(labels), rejected=True) for place in free)
            continue
        findings.quotes["placed"] += len(spans)
        if any(span.start is not None for span in spans):
            findings.note(line, "offsets do not give the span's own words; moved to those words")
        yield from (span._replace(start=a, end=b, text=None) for span, (a, b) in pairs)
