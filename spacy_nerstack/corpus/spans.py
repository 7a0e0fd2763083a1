"""The last step from spans to a record: placing checked spans on tokens.

Every span format comes this way: its reader yields `SpannedText`s, `offsets` checks them, and
`copies` merges them. Only this module knows that entities are whole tokens and cannot overlap.
"""

from collections.abc import Iterable, Iterator, Sequence

from spacy_nerstack.corpus.offsets import CheckedText, TextTokens
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.record import LabelledRange, Record, Unplaced


def spans_to_record(texts: Sequence[CheckedText], options: ReadOptions) -> Record:
    """Each text is a document. Sentences and spacing are known if every text's file gives them."""
    record = Record()
    spaces: list[bool] = []
    starts: list[int] = []
    unplaced: list[Unplaced] = []
    has_sentences = all(text.original.sentences for text in texts)
    for text in texts:
        item, tokens, base = text.original, text.tokens, len(record.words)
        entities, unknown, left_over = _place(text, options)
        text.findings.n_sound += len(entities)
        record.document_starts.append(base)
        for first, line in item.sentences if has_sentences else [(0, item.line)]:
            starts.append(base + first)
            record.sources.append(text.findings.source(line))
        record.entities += [LabelledRange(base + a, base + b, label) for a, b, label in entities]
        unplaced += [_unplaced(span, tokens, base) for span in left_over]
        record.unknown += [base + i for i in sorted(unknown)]
        record.words += [item.text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)]
        following = [*tokens.starts[1:], len(item.text)]
        spaces += [end < start for end, start in zip(tokens.ends, following, strict=True)]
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


def _place(
    text: CheckedText, options: ReadOptions
) -> tuple[list[LabelledRange], set[int], list[LabelledRange]]:
    """A text's entities in tokens, its unknown tokens, and its unplaced spans in characters."""
    tokens, findings = text.tokens, text.findings
    on_tokens = []
    for span, line in text.spans.items():
        if cause := tokens.misfit(span.start, span.end):
            findings.fault(line, cause)
        else:
            on_tokens.append(span)

    kept = []
    for group in _overlapping_groups(on_tokens):
        line = text.spans[group[0]]
        if len(group) == 1:
            kept += group
        elif options.overlap == "longest":
            findings.note(line, "overlapping spans: the longest is kept")
            kept += _longest_first(group)
        else:
            names = " and ".join(f"{start}-{end} {label}" for start, end, label in group[:2])
            findings.fault(line, f"spans {names} overlap (see --overlap)")

    entities = []
    for start, end, label in kept:
        covered = tokens.touching(start, end)
        entities.append(LabelledRange(covered.start, covered.stop, label))
    unplaced = sorted(text.spans.keys() - kept)
    unknown = set() if text.complete else set(range(len(tokens.starts)))
    unknown.update(*(tokens.touching(start, end) for start, end, _ in [*text.doubtful, *unplaced]))
    unknown.difference_update(*(range(start, end) for start, end, _ in entities))
    return entities, unknown, unplaced


def _overlapping_groups(spans: Iterable[LabelledRange]) -> Iterator[list[LabelledRange]]:
    group: list[LabelledRange] = []
    reach = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.label)):
        if group and span.start >= reach:
            yield group
            group = []
        group.append(span)
        reach = max(reach, span.end)
    if group:
        yield group


def _longest_first(group: list[LabelledRange]) -> list[LabelledRange]:
    kept, taken = [], set[int]()
    for span in sorted(group, key=lambda span: span.start - span.end):
        if span.start not in taken and span.end - 1 not in taken:
            kept.append(span)
            taken.update(range(span.start, span.end))
    return sorted(kept)
