"""brat standoff: a text in `name.txt`, and its annotations, one a line, in `name.ann`.

Only text-bound annotations (`T1<tab>PER 0 9<tab>Mira Holt`) are entities. Offsets count every
character of the text file, so its byte-order mark and carriage returns too.
"""

import re
from itertools import pairwise
from pathlib import Path

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.spanned_text import MarkedSpan, SpannedText

_TEXT_BOUND = re.compile(r"T\S*\s+(\S+) +(\d+ +\d+(?: *; *\d+ +\d+)*)(?:\s(.*))?")
# Relations, events, attributes, modifiers, normalisations, notes and equivalences.
_OTHER_KIND = re.compile(r"[REAMN]\d|[#*]")


def partner(path: Path) -> Path:
    """The .ann file of a .txt file, or the other way round, with its ending in the same case."""
    suffix = ".txt" if path.suffix.lower() == ".ann" else ".ann"
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def read_brat(annotations: str, text: str, findings: Findings) -> SpannedText:
    """The annotation of `text`, which is the whole file with any byte-order mark."""
    document = SpannedText(
        0, text.removeprefix("\ufeff"), [], may_be_unread=not annotations.strip()
    )
    for line, entry in enumerate(re.split(r"\r\n?|\n", annotations), 1):
        if not entry.strip():
            continue
        if _OTHER_KIND.match(entry):
            findings.pass_over("brat line kind", [entry[0]])
            continue
        if not (match := _TEXT_BOUND.fullmatch(entry)):
            findings.fault(line, f"{entry[:60]!r} is not a brat annotation")
            document.complete = False
            continue
        label, offsets, words = match.groups()
        parts = [[int(offset) for offset in part.split()] for part in offsets.split(";")]
        # brat cuts a span into fragments at each line break; such a span is still one stretch.
        if any(text[a[1] : b[0]].strip() or b[0] < a[1] for a, b in pairwise(parts)):
            findings.fault(line, f"span {offsets} is discontinuous")
            document.spans += [
                MarkedSpan(start, end, label, rejected=True, line=line) for start, end in parts
            ]
        else:
            document.spans.append(
                MarkedSpan(parts[0][0], parts[-1][1], label, words or None, line=line)
            )
    if text.startswith("\ufeff") and _count_fitting(document.spans, text) >= _count_fitting(
        document.spans, document.text
    ):
        document.spans = [
            span._replace(start=max(span.start - 1, 0), end=span.end - 1) for span in document.spans
        ]
    return document


def _count_fitting(spans: list[MarkedSpan], text: str) -> int:
    """How many spans match their quoted words. That tells whether a byte-order mark was counted."""
    return sum(text[span.start : span.end] == span.text for span in spans)
