"""Texts that nobody has annotated yet, among those that were.

brat, doccano and a sheet hold such a text just as they hold one without entities. Learnt from, it
would teach the model to miss entities, and as a dev text it would count right answers as wrong.
So it is told by how many entities the annotated texts lead one to expect in it.
"""

from collections.abc import Sequence
from itertools import groupby

from spacy_nerstack.corpus.offsets import CheckedText

EXPECTED_IN_A_FILE = 10  # Entities that a file of one text must lack.
EXPECTED_IN_A_TAIL = 20  # The same for the texts that end a file of many.
TAIL_TO_GAP = 3  # Such a tail is also this many times as long as any gap between annotated texts.
_ADVICE = "skipped as not yet annotated, unless you pass --keep-empty"


def skip_unfinished(files: Sequence[list[CheckedText]]) -> None:
    """Remove those texts from the files' lists."""
    annotated = [text for texts in files for text in texts if text.spans]
    if not annotated:
        return
    rate = sum(len(text.spans) for text in annotated) / _length(annotated)
    for texts in filter(None, files):
        runs = [(is_empty, list(run)) for is_empty, run in groupby(texts, _may_be_unread)]
        is_empty, tail = runs.pop()
        if not is_empty:
            continue
        if len(texts) == 1:
            if rate * _length(tail) >= EXPECTED_IN_A_FILE:
                cause = "no entities where many are expected"
                tail[0].findings.note(tail[0].original.line, f"{cause}; {_ADVICE}")
                texts.clear()
            continue
        longest_gap = max((len(run) for is_empty, run in runs if is_empty), default=0)
        if rate * _length(tail) >= EXPECTED_IN_A_TAIL and len(tail) >= TAIL_TO_GAP * longest_gap:
            cause = f"no entities from here to the end, in {len(tail):,} texts"
            tail[0].findings.note(tail[0].original.line, f"{cause}; {_ADVICE}")
            del texts[-len(tail) :]


def _may_be_unread(text: CheckedText) -> bool:
    return text.original.may_be_unread and text.complete and not (text.spans or text.doubtful)


def _length(texts: Sequence[CheckedText]) -> int:
    return sum(len(text.original.text) for text in texts)
