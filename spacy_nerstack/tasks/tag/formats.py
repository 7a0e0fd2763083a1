"""Tagged Docs as JSON lines or CoNLL columns."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from spacy import attrs
from spacy.tokens import Doc

from spacy_nerstack.doc_io import confidence, doc_reader

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def json_line(doc: Doc, key: str | None, text: str, fields: dict[str, Any]) -> str:
    """The record with its entities, which are in the span group `key` or else in `doc.ents`."""
    entities, values = [], doc.user_data
    for place, span in enumerate(doc.ents if key is None else doc.spans[key]):
        start, end = span.start_char, span.end_char
        # `span._` builds an object on every use, which would cost more than the tagging.
        if key is None:
            value = values.get(("._.", confidence.NAME, start, end))  # type: ignore[call-overload]
        else:
            value = doc.spans[key].attrs["scores"][place]
        entities.append(
            {
                "start": start,
                "end": end,
                "label": span.label_,
                "text": text[start:end],
                "confidence": value and int(value * 10_000 + 0.5) / 10_000,
            }
        )
    fields["ents"] = entities
    return to_json(fields) + "\n"


def conll_lines(docs: Sequence[Doc], key: str | None, *, with_pos: bool) -> str:
    """Word, part of speech and IOB2 tag, with a blank line after each sentence."""
    reading = doc_reader.read_docs(docs)
    tags = np.full(len(reading.batch), "O\n", object)
    inside = np.zeros(len(tags) + 1, np.bool_)
    spans = [
        (shift + span.start, shift + span.end, span.label_)
        for doc, shift in zip(docs, reading.offsets.tolist(), strict=False)
        for span in (doc.ents if key is None else doc.spans[key])
    ]
    bounds = reading.places.searchsorted([span[:2] for span in spans]).tolist()
    for (start, end), (_, _, label) in zip(bounds, spans, strict=True):
        if start < end:
            tags[start], tags[start + 1 : end] = f"B-{label}\n", f"I-{label}\n"
            inside[start + 1 : end] = True
    ends = reading.batch.sentences[1:]
    tags[ends[~inside[ends]] - 1] += "\n"
    cells = [_cells(reading.column(attrs.ORTH), docs[0])]
    if with_pos:
        fine, coarse = reading.column(attrs.TAG), reading.column(attrs.POS)
        cells.append(_cells(np.where(fine, fine, coarse), docs[0]))
    return "".join(np.stack([*cells, tags], axis=1).ravel().tolist())


def _cells(hashes: np.ndarray, doc: Doc) -> np.ndarray:
    keys, ids = np.unique(hashes, return_inverse=True)
    # A merged token may hold line breaks and tabs.
    strings = (" ".join(doc.vocab.strings[key].split()) or "_" for key in keys.tolist())
    return np.array([f"{string}\t" for string in strings], object)[ids]
