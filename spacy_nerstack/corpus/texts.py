"""The last step from spans to a record: placing checked spans on tokens.

Every span format comes this way: its reader yields `SpannedText`s, `offsets` checks them, and
`copies` merges them. Only this module knows that entities are whole tokens.
"""

from collections.abc import Iterable, Sequence

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.offsets import CheckedText, TextTokens
from spacy_nerstack.corpus.overlaps import ResolvedSpans, resolve_overlaps
from spacy_nerstack.corpus.record import LabelledRange, Record, Unplaced


def spans_to_record(texts: Sequence[CheckedText], overlap: str) -> Record:
    """Each text is a document. Sentences and spacing are known if every text's file gives them."""
    record = Record(inner=[] if overlap == "nested" else None)
    spaces: list[bool] = []
    starts: list[int] = []
    unplaced: list[Unplaced] = []
    names: list[str] = []
    has_sentences = all(text.original.sentences for text in texts)
    for text in texts:
        item, tokens, base = text.original, text.tokens, len(record.words)
        (entities, inner, left_over), doubtful = _place(text, overlap)
        text.findings.n_sound += len(entities) + len(inner)
        record.document_starts.append(base)
        names.append(item.document or f"{text.findings.path} #{len(names) + 1}")
        for first, line in item.sentences if has_sentences else [(0, item.line)]:
            starts.append(base + first)
            record.sources.append(text.findings.source(line))
        record.entities += _shifted(entities, base)
        if record.inner is not None:
            record.inner += _shifted(inner, base)
            record.unknown_inside += _shifted(doubtful, base)
        unplaced += [_unplaced(span, tokens, base) for span in left_over]
        record.unknown += [base + i for i in _outside(entities, _tokens_of(doubtful))]
        record.words += [item.text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)]
        following = [*tokens.starts[1:], len(item.text)]
        spaces += [end < start for end, start in zip(tokens.ends, following, strict=True)]
    record.document_names = names
    if has_sentences:
        record.sentence_starts = starts
    if any(text.original.has_spacing for text in texts):
        record.spaces, record.unplaced = spaces, unplaced
    elif unplaced:
        record.unplaced = unplaced
    return record


def _unplaced(span: LabelledRange, tokens: TextTokens, base: int) -> Unplaced:
    """From characters to tokens, which are numbered from `base`."""
    covered = tokens.touching(span.start, span.end)
    inset = span.start - tokens.starts[covered[0]], tokens.ends[covered[-1]] - span.end
    return Unplaced(base + covered.start, base + covered.stop, span.label, inset)


def settle_columns(record: Record, overlap: str, findings: Findings) -> None:
    """Make a record's entities of the spans in its several entity columns."""
    assert record.unsettled is not None
    record.entities, inner, left_over = resolve_overlaps(record.unsettled, overlap, findings)
    record.unsettled = None
    record.unknown = _outside(record.entities, {*record.unknown, *_tokens_of(left_over)})
    record.unplaced = [Unplaced(*span, (0, 0)) for span in left_over] or None
    record.has_gold_tokens = True
    if overlap == "nested":
        record.inner = inner
        record.unknown_inside += left_over


def _place(text: CheckedText, overlap: str) -> tuple[ResolvedSpans, list[LabelledRange]]:
    """A text's spans in tokens, but those left over in characters; and its doubtful tokens."""
    tokens, findings = text.tokens, text.findings
    on_tokens, misfits = {}, []
    # Tools list the labels of the same words in any order, so these are ranked by name.
    for span, line in sorted(text.spans.items()):
        if cause := tokens.misfit(span.start, span.end):
            findings.cut_token(line, cause)
            misfits.append(span)
        else:
            on_tokens[span] = line

    def in_tokens(spans: Iterable[LabelledRange]) -> list[LabelledRange]:
        covered = ((tokens.touching(start, end), label) for start, end, label in spans)
        return [LabelledRange(own.start, own.stop, label) for own, label in covered]

    outermost, inner, left_over = resolve_overlaps(on_tokens, overlap, findings)
    unplaced = sorted(misfits + left_over)
    doubtful = in_tokens([*sorted(text.doubtful), *unplaced])
    if not text.complete:
        doubtful = [LabelledRange(0, len(tokens.starts), "")]
    return ResolvedSpans(in_tokens(outermost), in_tokens(inner), unplaced), doubtful


def _shifted(spans: Iterable[LabelledRange], base: int) -> list[LabelledRange]:
    return [LabelledRange(base + start, base + end, label) for start, end, label in spans]


def _tokens_of(spans: Iterable[LabelledRange]) -> set[int]:
    return set[int]().union(*(range(start, end) for start, end, _ in spans))


def _outside(entities: Iterable[LabelledRange], tokens: set[int]) -> list[int]:
    return sorted(tokens and tokens - _tokens_of(entities))
