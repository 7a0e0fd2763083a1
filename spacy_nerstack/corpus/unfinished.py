"""Texts without entities that nobody may have annotated yet.

brat, doccano, WebAnno and a sheet hold such a text just as they hold a true negative. Only the
user knows which it is. So where the annotated texts lead one to expect many entities, we ask.
"""

from collections.abc import Sequence
from itertools import groupby

from spacy_nerstack.corpus.findings import other_files
from spacy_nerstack.corpus.offsets import CheckedText
from spacy_nerstack.corpus.options import ReadOptions

EXPECTED_IN_A_FILE = 10  # Entities that a file of one text must lack.
EXPECTED_IN_A_TAIL = 20  # The same for the texts that end a file of many.
TAIL_TO_GAP = 3  # Such a tail is also this many times as long as any gap between annotated texts.


def settle_empty(files: Sequence[tuple[object, list[CheckedText]]], options: ReadOptions) -> None:
    """Keep or remove the empty texts that end each file as the user says, or raise ValueError."""
    annotated = [text for _, texts in files for text in texts if text.spans or text.has_dropped]
    rate = sum(len(text.spans) for text in annotated) / max(_length(annotated), 1)
    doubtful = []
    for origin, texts in files:
        runs = [(is_empty, list(run)) for is_empty, run in groupby(texts, _may_be_unread)]
        if not runs or not runs[-1][0]:
            continue
        (_, tail), keeps = runs.pop(), options.keeps_empty(origin)
        longest_gap = max((len(run) for is_empty, run in runs if is_empty), default=0)
        enough = EXPECTED_IN_A_FILE if len(texts) == 1 else EXPECTED_IN_A_TAIL
        if keeps is False:
            tail[0].findings.note(tail[0].original.line, f"{_describe(tail)}; skipped")
            del texts[-len(tail) :]
        elif (
            not keeps and rate * _length(tail) >= enough and len(tail) >= TAIL_TO_GAP * longest_gap
        ):
            doubtful.append(tail)
    if doubtful:
        first, *others = doubtful
        more = other_files([tail[0].findings for tail in others])
        raise first[0].findings.error(
            first[0].original.line,
            f"{_describe(first)}{more}, where the other texts lead one to expect many. Pass "
            "--keep-empty if they truly have none, or --skip-empty if nobody has annotated them "
            "yet. --keep-empty-in and --skip-empty-in say so for one file or folder.",
        )


def _describe(tail: Sequence[CheckedText]) -> str:
    if len(tail) == 1:
        return "a text without entities"
    return f"no entities from here to the end, in {len(tail):,} texts"


def _may_be_unread(text: CheckedText) -> bool:
    is_empty = not (text.spans or text.doubtful or text.has_dropped)
    return is_empty and text.complete and text.original.may_be_unread


def _length(texts: Sequence[CheckedText]) -> int:
    return sum(len(text.original.text) for text in texts)
