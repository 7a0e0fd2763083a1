"""Setting a dev set aside: whole documents where there are enough, else parts of them."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from spacy.attrs import ENT_IOB, ORTH, SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io.gold import IOB_INSIDE, ranges_within, without_annotation
from spacy_nerstack.doc_io.gold_spans import (
    COVERAGE_KEY,
    UNPLACED_KEY,
    TokenBounds,
    inner_ranges,
    is_nested,
    is_raw_text,
    set_nested,
    unknown_inside,
    unplaced_spans,
)
from spacy_nerstack.doc_io.sources import DOCUMENT_KEY, SOURCE_KEY, slice_sources
from spacy_nerstack.tasks.summary import count_entities

Unit = list[Doc]  # Docs that stay on one side


def hold_out(documents: list[Unit], share: float, seed: int) -> tuple[list[Doc], list[Doc], str]:
    """Train Docs, dev Docs (none if the data is too small), and what was held out, in words.

    Each kind of annotation (label coverage, with or without entities) gives its share of tokens.
    """
    kinds = defaultdict(list)
    for document in documents:
        coverage = tuple(document[0].user_data.get(COVERAGE_KEY, ()))
        kinds[coverage, document[0].has_annotation(ENT_IOB)].append(document)
    train: list[Doc] = []
    dev: list[Doc] = []
    whole = True
    held_texts: dict[bytes, bool] = {}
    for units in kinds.values():
        target = share * sum(map(_size, units))
        held = _choose(units, target, 1.5 * target, seed, held_texts)
        if sum(_size(units[i]) for i in held) < target / 2:
            whole = False
            units = [[part] for unit in units for doc in unit for part in _cut(doc, target / 3)]
            held = _choose(units, target, 1.5 * target, seed, held_texts)
            held = held or _choose(units, 1, target / share / 2, seed, held_texts)
        for i, unit in enumerate(units):
            (dev if i in held else train).extend(unit)
            held_texts[_text(unit)] = i in held
    return train, dev, "whole documents" if whole else "parts of documents, as there are few"


def _size(unit: Unit) -> int:
    return sum(map(len, unit))


def _text(unit: Unit) -> bytes:
    return b"".join(doc.to_array([ORTH]).tobytes() for doc in unit)


def _choose(
    units: list[Unit], target: float, limit: float, seed: int, held_texts: dict[bytes, bool]
) -> set[int]:
    """Units of about `target` tokens in all. Copies of a text go together, in other files too."""
    copies = defaultdict(list)
    for i, unit in enumerate(units):
        copies[_text(unit)].append(i)
    texts = [text for text in copies if held_texts.get(text, True)]
    random.Random(seed).shuffle(texts)
    texts.sort(key=lambda text: text not in held_texts)
    remaining: Counter[str] = count_entities([doc for unit in units for doc in unit])
    held: set[int] = set()
    size = 0
    for text in texts:
        if size >= target and text not in held_texts:
            break
        docs = [doc for i in copies[text] for doc in units[i]]
        entities = count_entities(docs)
        keeps_every_label = all(n < remaining[label] for label, n in entities.items())
        if keeps_every_label and (size + _size(docs) <= limit or text in held_texts):
            held.update(copies[text])
            size += _size(docs)
            remaining -= entities
    return held


def _cut(doc: Doc, length: float) -> Iterator[Doc]:
    """Runs of sentences of about `length` tokens, never cut inside a span."""
    marked = doc if doc.has_annotation(SENT_START) else Sentencizer()(without_annotation(doc))
    starts = (marked.to_array([SENT_START]) == 1) & (doc.to_array([ENT_IOB]) != IOB_INSIDE)
    bounds, unplaced = TokenBounds(doc), unplaced_spans(doc)
    for span in unplaced:
        starts[bounds.touching(span)][1:] = False
    cuts = [0]
    for start in np.flatnonzero(starts).tolist():
        if start - cuts[-1] >= length:
            cuts.append(start)
    if len(cuts) == 1:
        yield doc
        return
    nested, inner = is_nested(doc), sorted(inner_ranges(doc))
    unknown = [LabelledRange(i, i + 1, "") for i in np.flatnonzero(unknown_inside(doc)).tolist()]
    # Values of span and token extensions are keyed by offsets, and `as_doc` would share them all.
    shared = {key: value for key, value in doc.user_data.items() if isinstance(key, str)}
    shared.setdefault(DOCUMENT_KEY, hashlib.sha256(_text([doc])).hexdigest())
    for start, end in pairwise([*cuts, len(doc)]):
        part, first, last = doc[start:end].as_doc(), bounds.starts[start], bounds.ends[end - 1]
        part.has_unknown_spaces = doc.has_unknown_spaces
        part.user_data.update(shared)
        if nested:
            set_nested(part, ranges_within(inner, start, end), ranges_within(unknown, start, end))
        if SOURCE_KEY in shared:
            part.user_data[SOURCE_KEY] = slice_sources(doc, first, last)
        if is_raw_text(doc):
            part.user_data[UNPLACED_KEY] = [
                (a - first, b - first, label) for a, b, label in unplaced if first <= a < last
            ]
        yield part
