"""A suspect or a dispute as the user sees it: a record, a row of a sheet, and a few lines."""

import re
from collections.abc import Sequence
from typing import Any

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Spans
from spacy_nerstack.corpus.record import SourceLine
from spacy_nerstack.evaluation.mentions import Mentions
from spacy_nerstack.evaluation.suspects import Suspect
from spacy_nerstack.tasks.audit.annotators import Readings

Finding = dict[str, Any]
# The columns of a sheet, with their widths in characters.
COLUMNS = {"file": 24, "line": 7, "kind": 10, "score": 7, "annotated": 36, "likelier": 36}
COLUMNS |= {"elsewhere": 40, "sentence": 100, "start": 7, "end": 7}
_REACH = 150  # Characters of a sentence on each side.
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")


def of_suspect(text: AnnotatedText, place: int, suspect: Suspect, mentions: Mentions) -> Finding:
    elsewhere = {
        text.text[span.start : span.end]: dict(mentions.elsewhere(place, span).most_common())
        for span in (*suspect.annotated, *suspect.likelier)
    }
    return _located(text, *suspect.bounds) | {
        "kind": suspect.kind,
        "score": round(suspect.score, 4),
        "annotated": _entities(text.text, suspect.annotated),
        "likelier": _entities(text.text, suspect.likelier),
        "elsewhere": elsewhere,
    }


def of_dispute(text: AnnotatedText, readings: Readings) -> Finding:
    spans = [span for own in readings.values() for span in own]
    bounds = min(span.start for span in spans), max(span.end for span in spans)
    annotators = {name: _entities(text.text, own) for name, own in readings.items()}
    return _located(text, *bounds) | {"kind": "disputed", "annotators": annotators}


def _located(text: AnnotatedText, start: int, end: int) -> Finding:
    source = text.source.at(start) if text.source else SourceLine("", "", 0)
    line = source.number or text.text.count("\n", 0, start) + 1  # As in brat, a file is a text.
    marks = zip(text.tokens.starts, text.tokens.sentence_marks or (), strict=False)
    low, high = max(start - _REACH, 0), end + _REACH
    cuts = [at for at, mark in marks if mark == 1][1:] or [
        match.end() for match in _SENTENCE_END.finditer(text.text, low, high)
    ]
    low = max([low, *(cut for cut in cuts if cut <= start)])
    high = min([high, *(cut for cut in cuts if cut >= end)])
    sentence = text.text[low:high].strip()
    return {"file": source.file, "line": line, "start": start, "end": end, "sentence": sentence}


def _entities(text: str, spans: Spans) -> list[dict[str, Any]]:
    return [{"start": a, "end": b, "label": label, "text": text[a:b]} for a, b, label in spans]


def in_words(finding: Finding) -> Finding:
    """The finding with a string for each list of entities, and with all of `COLUMNS`."""

    def listed(entities: Sequence[dict[str, Any]]) -> str:
        return ", ".join(f"{own['text']!r} {own['label']}" for own in entities) or "no entity"

    if "annotators" in finding:
        readings = (f"{name}: {listed(own)}" for name, own in finding["annotators"].items())
        return dict.fromkeys(COLUMNS) | finding | {"annotated": "; ".join(readings)}
    counts = (
        f"{words!r} "
        + (", ".join(f"{n:,}× {label}" for label, n in own.items()) or "does not recur")
        for words, own in finding["elsewhere"].items()
    )
    sides = {side: listed(finding[side]) for side in ("annotated", "likelier")}
    return finding | sides | {"elsewhere": "; ".join(counts)}


def as_note(finding: Finding) -> str:
    own = in_words(finding)
    likelier = f"; likelier {own['likelier']}" if own["likelier"] else ""
    return f"{own['kind']}: {own['annotated']}{likelier}"


def as_lines(finding: Finding) -> str:
    own = in_words(finding)
    score = "" if own["score"] is None else f" ({own['score']:.2f})"
    lines = [
        f"{own['file']}:{own['line']}:{score} {as_note(finding)}",
        " ".join(own["sentence"].split()),
    ]
    return "\n    ".join(
        [*lines, *([f"Elsewhere: {own['elsewhere']}"] if own["elsewhere"] else ())]
    )
