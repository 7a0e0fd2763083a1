"""The last step of reading: annotated texts from a record of tokens, or from checked spans."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from typing import Any

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Source
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.offsets import CheckedText
from spacy_nerstack.corpus.overlaps import resolve_overlaps
from spacy_nerstack.corpus.record import LabelledRange, Record
from spacy_nerstack.corpus.tokens import Tokens, infer_spaces, is_unspaced, join_words, universal

SENTENCES_PER_DOCUMENT = 10  # In a file that marks none.


def texts_of_spans(checked: Sequence[CheckedText], overlap: str, size: int) -> list[AnnotatedText]:
    """A document for each text, cut into parts of `size` sentences if it comes in sentences."""
    texts = []
    for number, text in enumerate(checked, 1):
        item, findings, tokens = text.original, text.findings, text.tokens
        # Tools list the labels of the same words in any order, so these are ranked by name.
        spans, overlapping = resolve_overlaps(dict(sorted(text.spans.items())), overlap, findings)
        findings.n_sound += len(spans)
        unknown = sorted(text.doubtful) if text.complete else [LabelledRange(0, len(item.text), "")]
        starts = [first for first, _ in item.sentences]
        lines = [(tokens.starts[first], line) for first, line in item.sentences]
        whole = AnnotatedText(
            item.text,
            _with_sentences(tokens, starts) if starts else tokens,
            spans,
            overlapping,
            unknown,
            unknown if overlap == "nested" else None,
            is_raw=item.is_raw,
            has_spacing=item.has_spacing,
            document=item.document or f"{findings.path} #{number}",
            is_chosen=item.is_chosen,
            versions=text.versions,
            review=item.review,
            lacks_inner=item.lacks_inner,
            source=Source(findings.path, findings.unit, lines or [(0, item.line)]),
        )
        texts += whole.split(starts[::size])
    return texts


def texts_of_record(
    record: Record, overlap: str, size: int, findings: Findings
) -> list[AnnotatedText]:
    """Each of the record's documents in parts of `size` sentences."""
    if not record.words:
        return []
    spaces = record.spaces or (infer_spaces(record.words) if is_unspaced(record.words) else None)
    spans, overlapping = record.entities, list[LabelledRange]()
    if record.layered is not None:
        spans, overlapping = resolve_overlaps(record.layered, overlap, findings)
    is_nested = record.layered is not None and overlap == "nested"
    unknown, unknown_inside = sorted(record.unknown), sorted(record.unknown_inside)
    starts, pos = record.sentence_starts, universal(record.tags)

    def part(sentences: slice, first: int, stop: int, **place: Any) -> AnnotatedText:
        def in_characters(ordered: Sequence[LabelledRange]) -> list[LabelledRange]:
            """Those that start in this part. No span crosses a sentence's end."""
            low, high = (bisect_left(ordered, at, key=itemgetter(0)) for at in (first, stop))
            return [
                LabelledRange(tokens.starts[start - first], tokens.ends[end - first - 1], label)
                for start, end, label in ordered[low:high]
            ]

        text, tokens = join_words(record.words[first:stop], spaces and spaces[first:stop])
        tokens = replace(
            tokens, tags=record.tags and record.tags[first:stop], pos=pos and pos[first:stop]
        )
        own = [start - first for start in starts[sentences]]
        lines = zip(own, record.sources[sentences], strict=True)
        unjudged = unknown[bisect_left(unknown, first) : bisect_left(unknown, stop)]
        return AnnotatedText(
            text,
            _with_sentences(tokens, own),
            in_characters(spans),
            in_characters(overlapping),
            tokens.runs(i - first for i in unjudged),
            in_characters(unknown_inside) if is_nested else None,
            is_raw=False,
            has_spacing=spaces is not None,
            source=Source(
                findings.path, findings.unit, tuple((tokens.starts[i], s.number) for i, s in lines)
            ),
            **place,
        )

    texts, bounds = [], [*starts, len(record.words)]
    documents = pairwise([*(bisect_left(starts, at) for at in record.document_starts), len(starts)])
    for number, (opening, closing) in enumerate(documents):
        for n_parts, low in enumerate(range(opening, closing, size)):
            high = min(low + size, closing)
            name = f"{findings.path} #{n_parts // -(-SENTENCES_PER_DOCUMENT // size) + 1}"
            name = record.document_names[number] if record.document_names else name
            place = {"document": name, "continues": n_parts > 0}
            texts.append(part(slice(low, high), bounds[low], bounds[high], **place))
    return texts


def _with_sentences(tokens: Tokens, starts: Sequence[int]) -> Tokens:
    marks = [-1] * len(tokens)
    for start in starts:
        marks[start] = 1
    return replace(tokens, sentence_marks=marks)
