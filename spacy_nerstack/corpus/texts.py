"""The last step of reading: annotated texts from a record of tokens, or from checked spans."""

from collections.abc import Sequence
from dataclasses import replace

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Source
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.offsets import CheckedText
from spacy_nerstack.corpus.overlaps import resolve_overlaps
from spacy_nerstack.corpus.record import LabelledRange, Record
from spacy_nerstack.corpus.tokens import Tokens, infer_spaces, is_unspaced, join_words, with_pos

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
    text, tokens = join_words(record.words, spaces)
    tokens = with_pos(tokens, record.tags)
    spans, overlapping = record.entities, list[LabelledRange]()
    if record.layered is not None:
        spans, overlapping = resolve_overlaps(record.layered, overlap, findings)
    is_nested = record.layered is not None and overlap == "nested"
    lines = zip(record.sentence_starts, record.sources, strict=True)
    whole = AnnotatedText(
        text,
        _with_sentences(tokens, record.sentence_starts),
        list(map(tokens.in_characters, spans)),
        list(map(tokens.in_characters, overlapping)),
        tokens.runs(record.unknown),
        list(map(tokens.in_characters, record.unknown_inside)) if is_nested else None,
        is_raw=False,
        has_spacing=spaces is not None,
        source=Source(
            findings.path, findings.unit, [(tokens.starts[i], s.number) for i, s in lines]
        ),
    )
    cuts, firsts, n_sentences = [], set(record.document_starts), 0
    for start in record.sentence_starts:
        n_sentences = 0 if start in firsts else n_sentences + 1
        if n_sentences % size == 0:
            cuts.append(start)
    texts, names, first, n_parts = [], iter(record.document_names or ()), 0, 0
    for part in whole.split(cuts):
        n_parts = 0 if first in firsts else n_parts + 1
        if not record.document_names:
            name = f"{findings.path} #{n_parts // -(-SENTENCES_PER_DOCUMENT // size) + 1}"
        elif not n_parts:
            name = next(names)
        texts.append(replace(part, document=name, continues=n_parts > 0))
        first += len(part.tokens)
    return texts


def _with_sentences(tokens: Tokens, starts: Sequence[int]) -> Tokens:
    marks = [-1] * len(tokens)
    for start in starts:
        marks[start] = 1
    return replace(tokens, sentence_marks=marks)
