"""An `AnnotatedText` as a gold Doc, and back. spaCy trains on Docs, and .spacy files hold them.

`doc.ents` has the outermost spans that lie on tokens. The keys below hold the rest.
"""

from bisect import bisect_right
from operator import lt
from typing import Any

import numpy as np
from spacy import attrs
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Source, move_spans
from spacy_nerstack.corpus.overlaps import crossing, overlapping_groups
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.tokens import Tokens
from spacy_nerstack.doc_io.spacy_internals import strings_of

IOB_MISSING, IOB_INSIDE, IOB_OUTSIDE, IOB_BEGIN = range(4)  # spaCy's ENT_IOB values
# Span groups, of nested annotation only:
NESTED_KEY = "sc"  # The entities and the spans inside them. `spancat` reads and writes it too.
UNKNOWN_INSIDE_KEY = "nerstack_unknown_inside"
# User data:
UNPLACED_KEY = "nerstack_unplaced"  # In characters. A Doc that has the key at all is raw text.
COVERAGE_KEY = "nerstack_labels"
WEIGHT_KEY = "nerstack_weight"
DOCUMENT_KEY = "nerstack_document"
CHOSEN_KEY = "nerstack_chosen"
SOURCE_KEY = "nerstack_source"  # (file, unit, ((first character, line), ...))
_ANNOTATION: list[int | str] = [
    attrs.ENT_IOB,
    attrs.ENT_TYPE,
    attrs.SENT_START,
    attrs.TAG,
    attrs.POS,
]


def to_doc(text: AnnotatedText, vocab: Vocab, tokenized: Doc | None = None) -> Doc:
    """The gold Doc on the text's tokens. `tokenized` is a tokenizer's Doc of those, to fill in."""
    tokens, (outermost, inner, unplaced, unknown) = text.tokens, text.placement
    doc = _blank_doc(text, vocab, tokenized)
    values = np.zeros((len(doc), len(_ANNOTATION)), np.uint64)
    iob, types, marks, tags, pos = values.T
    iob[:], iob[list(unknown)] = IOB_OUTSIDE, IOB_MISSING
    for start, end, label in outermost:
        iob[start:end], types[start:end] = IOB_INSIDE, vocab.strings.add(label)
        iob[start] = IOB_BEGIN
    marks.view(np.int64)[:], marks[:1] = tokens.sentence_marks or 0, 1
    for column, names in ((tags, tokens.tags), (pos, tokens.pos)):
        if names:  # A universal tag is a spaCy symbol, so its string's id is its POS value.
            ids = {name: vocab.strings.add(name) for name in set(names)}
            column[:] = np.fromiter(map(ids.__getitem__, names), np.uint64, len(names))
    # A parse has its own sentences.
    n_written = 2 if doc.has_annotation(attrs.DEP) else len(_ANNOTATION)
    doc.from_array(_ANNOTATION[:n_written], values[:, :n_written])  # type: ignore[arg-type]

    def in_doc(character: int, token: int) -> int:
        return doc[token].idx + max(character - tokens.starts[token], 0)

    places = ((span, tokens.touching(span)) for span in unplaced)
    moved = [(in_doc(a, own[0]), in_doc(b, own[-1]), label) for (a, b, label), own in places]
    source = text.source and (
        *text.source[:2],
        tuple(
            (in_doc(at, bisect_right(tokens.ends, at)) if at else 0, line)
            for at, line in text.source.lines
        ),
    )
    data: dict[str, Any] = {
        COVERAGE_KEY: text.labels,
        WEIGHT_KEY: text.weight,
        DOCUMENT_KEY: text.document,
        CHOSEN_KEY: text.is_chosen or None,
    }
    data |= {SOURCE_KEY: source, UNPLACED_KEY: moved if text.is_raw or moved else None}
    doc.user_data.update({key: value for key, value in data.items() if value is not None})
    if text.unknown_inside is not None:
        spans = (Span(doc, *span) for span in (*outermost, *inner))
        doc.spans[NESTED_KEY] = sorted(spans, key=lambda span: span.end)
        doubtful = sorted(tokens.touched([*text.unknown_inside, *unplaced]))
        doc.spans.pop(UNKNOWN_INSIDE_KEY, None)
        if doubtful := [i for i in doubtful if types[i]]:
            doc.spans[UNKNOWN_INSIDE_KEY] = [doc[i : i + 1] for i in doubtful]
    return doc


def _blank_doc(text: AnnotatedText, vocab: Vocab, tokenized: Doc | None) -> Doc:
    """A Doc of the text's tokens, with what can be kept of its original's other annotation."""
    tokens, original = text.tokens, text.original
    if original and tokenized is None and _starts_in(original) == tokens.starts:
        doc = original.as_doc() if len(original) < len(original.doc) else original.doc.copy()
    elif tokenized is None:
        spaces = list(map(lt, tokens.ends, [*tokens.starts[1:], len(text.text)], strict=True))
        doc = Doc(vocab, tokens.words(text.text), None if all(spaces) else spaces)
    else:
        doc = tokenized
    doc.has_unknown_spaces = not text.has_spacing
    if original:
        whole, shift = original.doc, original.start_char
        # Values of span and token extensions are keyed by offsets, which a part does not share.
        is_whole = len(original) == len(whole)
        doc.user_data.update(
            {k: v for k, v in whole.user_data.items() if is_whole or isinstance(k, str)}
        )
        doc.cats = whole.cats
        for name in whole.spans.keys() - doc.spans.keys():
            own = (
                s for s in whole.spans[name] if original.start <= s.start and s.end <= original.end
            )
            found = (
                doc.char_span(
                    s.start_char - shift, s.end_char - shift, s.label, alignment_mode="expand"
                )
                for s in own
            )
            doc.spans[name] = [span for span in found if span is not None]
    return doc


def _starts_in(span: Span) -> list[int]:
    return (span.doc.to_array(attrs.IDX)[span.start : span.end] - span.start_char).tolist()


def from_doc(doc: Doc) -> AnnotatedText:
    """The annotation of a gold Doc. Tokens that are blocked from entities count as unknown."""
    text, data = doc.text, doc.user_data
    iob, types, marks, tags, pos = doc.to_array(_ANNOTATION).T
    bounds = tokens_of(doc, text)
    tokens = Tokens(
        bounds.starts,
        bounds.ends,
        marks.view(np.int64).tolist() if marks[1:].any() else None,
        *(strings_of(own, doc.vocab) if own.any() else None for own in (tags, pos)),
    )
    entities = list(map(token_range, doc.ents))
    spans = [trimmed(tokens.in_characters(span), text) for span in (*entities, *inner_ranges(doc))]
    missing = np.flatnonzero((iob == IOB_MISSING) | (iob == IOB_BEGIN) & (types == 0)).tolist()
    unknown_inside = None
    if is_nested(doc):
        unknown_inside = [
            span.start + i
            for span in doc.spans.get(UNKNOWN_INSIDE_KEY, ())
            for i in range(len(span))
        ]
    overlapping = []
    if unplaced := [LabelledRange(*span) for span in data.get(UNPLACED_KEY, ())]:
        everything, judged = sorted({*spans, *unplaced}), tokens.touched(unplaced)
        groups = (group for group in overlapping_groups(everything) if len(group) > 1)
        contested = {
            s for group in groups for s in (group if unknown_inside is None else crossing(group))
        }
        overlapping = [span for span in unplaced if span in contested]
        spans += [span for span in unplaced if span not in contested]
        missing = [i for i in missing if i not in judged]
        unknown_inside = unknown_inside and [i for i in unknown_inside if i not in judged]
    return AnnotatedText(
        text,
        tokens,
        spans,
        overlapping,
        tokens.runs(missing),
        None if unknown_inside is None else tokens.runs(sorted(set(unknown_inside))),
        is_raw=is_raw_text(doc),
        has_spacing=not doc.has_unknown_spaces,
        labels=list(data[COVERAGE_KEY]) if COVERAGE_KEY in data else None,
        weight=data.get(WEIGHT_KEY),
        document=data.get(DOCUMENT_KEY),
        is_chosen=bool(data.get(CHOSEN_KEY)),
        source=Source(*data[SOURCE_KEY]) if SOURCE_KEY in data else None,
        original=doc[:],
    )


def tokens_of(doc: Doc, text: str) -> Tokens:
    """Where the Doc's tokens lie in the text that it was made from."""
    starts, ends = doc.to_array([attrs.IDX, attrs.LENGTH]).cumsum(axis=1).T.tolist()
    if has_length_of(doc, text):
        return Tokens(starts, ends)
    moved = move_spans(
        list(map(LabelledRange, starts, ends, [""] * len(doc), strict=True)), doc.text, text
    )
    return Tokens([span.start for span in moved], [span.end for span in moved])


def has_length_of(doc: Doc, text: str) -> bool:
    """Whether the Doc's offsets count in the text. Some tokenizers add or drop whitespace."""
    return len(text) == (doc[-1].idx + len(doc[-1].text_with_ws) if len(doc) else 0)


def trimmed(span: LabelledRange, text: str) -> LabelledRange:
    """A range of characters without whitespace at its edges, which no annotator sees."""
    if (words := text[span.start : span.end]).isspace():
        return span
    return LabelledRange(
        span.end - len(words.lstrip()), span.start + len(words.rstrip()), span.label
    )


def without_annotation(gold: Doc, vocab: Vocab | None = None) -> Doc:
    """A Doc with the gold tokens and spaces and, unless it is raw text, the sentence starts."""
    words, spaces, starts = gold.to_array([attrs.ORTH, attrs.SPACY, attrs.SENT_START]).T
    texts = words.tolist() if vocab is None else strings_of(words, gold.vocab)
    doc = Doc(gold.vocab if vocab is None else vocab, words=texts, spaces=spaces.tolist())
    doc.has_unknown_spaces = gold.has_unknown_spaces
    return doc if is_raw_text(gold) else doc.from_array([attrs.SENT_START], starts)


def is_raw_text(gold: Doc) -> bool:
    return UNPLACED_KEY in gold.user_data


def token_range(span: Span) -> LabelledRange:
    return LabelledRange(span.start, span.end, span.label_)


def is_nested(gold: Doc) -> bool:
    """Whether the annotation says what lies inside the entities, be that nothing."""
    if NESTED_KEY not in gold.spans:
        return False
    return set(map(token_range, gold.ents)) <= set(map(token_range, gold.spans[NESTED_KEY]))


def inner_ranges(gold: Doc) -> list[LabelledRange]:
    """The spans inside entities, in tokens, each before those that it holds."""
    if not is_nested(gold):
        return []
    entities = list(map(token_range, gold.ents))
    starts = [entity.start for entity in entities]
    inside = (
        span
        for span in set(map(token_range, gold.spans[NESTED_KEY])).difference(entities)
        if (n := bisect_right(starts, span.start)) and span.start < span.end <= entities[n - 1].end
    )
    return sorted(inside, key=lambda span: (span.start, -span.end, span.label))
