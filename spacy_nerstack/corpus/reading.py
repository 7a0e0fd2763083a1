"""From annotation files to annotated texts: the steps that follow each format's own reader."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from spacy_nerstack.corpus.account import refuse_unused_annotation, summaries
from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.copies import merge_copies
from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.findings import Findings, combined_messages, refuse_if_mostly_faults
from spacy_nerstack.corpus.formats.detection import parse_paths
from spacy_nerstack.corpus.formats.given import GivenTexts
from spacy_nerstack.corpus.offsets import CheckedText, check_offsets, describe_cut
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.overlaps import choose_overlap
from spacy_nerstack.corpus.record import LabelledRange, Record
from spacy_nerstack.corpus.tags import label_key
from spacy_nerstack.corpus.texts import texts_of_record, texts_of_spans
from spacy_nerstack.corpus.tokens import Tokenize
from spacy_nerstack.corpus.unfinished import settle_empty

Origin = Path | GivenTexts


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would scan the many small rows again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class ParsedFiles:
    """The annotation of some files, and what reading it turned up, which `report` tells."""

    texts: dict[object, list[AnnotatedText]]
    overlap: str  # What `--overlap` came to.
    logs: list[Findings]
    checked: list[CheckedText]
    unread: Findings  # What belongs to no file that was read.

    def report(self, notify: Notify, tokenize: Tokenize | None = None) -> None:
        """Tell of repairs and faults, or raise ValueError if a file seems misread.

        `tokenize` gives the tokens that spans must not cut, if the files were read with others.
        """
        for text in self.checked:
            item, findings = text.original, text.findings
            tokens = tokenize(item.text) if tokenize and not item.tokens else text.tokens
            for span, line in sorted(text.spans.items()):
                if not tokens.fits(span):
                    findings.cut_token(line, describe_cut(item.text, tokens, span))
                    findings.n_sound -= 1
        _refuse_unusable(self.logs)
        logs = [*self.logs, self.unread]
        for message in (*combined_messages(logs), *summaries(logs)):
            notify(message)


@collector_paused()
def parse_files(
    origins: Sequence[Origin],
    tokenize: Tokenize,
    options: ReadOptions,
    other_texts: Iterable[Iterable[LabelledRange]] = (),
) -> ParsedFiles:
    """Read files together, since copies of one text may be in different files.

    The spans of `other_texts` count towards what `--overlap auto` comes to.
    """
    unread, paths = Findings("the input"), [own for own in origins if isinstance(own, Path)]
    contents: list[tuple[Origin, Findings, Any]] = [*parse_paths(paths, options, unread)]
    contents += [(own, *own.parse(options)) for own in origins if isinstance(own, GivenTexts)]
    refuse_unused_annotation([findings for _, findings, _ in contents])
    parts: list[tuple[Origin, Findings, Record | list[CheckedText]]] = []
    # Files that cover different labels do not disagree where they differ, so they are not merged.
    by_coverage: dict[tuple, list[tuple[object, list[CheckedText]]]] = defaultdict(list)
    for origin, findings, parsed in contents:
        if isinstance(parsed, Record):
            _count_sound(parsed, findings)
            _relabel(parsed, options, findings)
            parts.append((origin, findings, parsed))
            continue
        texts = check_offsets(parsed, tokenize, options, findings)
        findings.n_texts = len(texts)
        by_coverage[tuple(options.covered_labels(origin) or ())].append((origin, texts))
        parts.append((origin, findings, texts))
    for span_files in by_coverage.values():
        merge_copies([texts for _, texts in span_files])
        settle_empty(span_files, options)

    columns = [content for _, _, content in parts if isinstance(content, Record)]
    checked = [text for _, _, texts in parts if isinstance(texts, list) for text in texts]
    if len(parts) == len(columns) == 1 and len(columns[0].document_starts) == 1:
        columns[0].document_names = None  # Exports open with a mark that parts nothing.
    layered = (record.layered for record in columns if record.layered)
    spans = chain((text.spans for text in checked), layered, other_texts)
    flat = Counter(entity.label for record in columns for entity in record.entities)
    overlap = choose_overlap(options.overlap, spans, flat)

    by_origin: dict[object, list[AnnotatedText]] = {origin: [] for origin in origins}
    for origin, findings, content in parts:
        if isinstance(content, Record):
            own = texts_of_record(content, overlap, options.sentences_per_doc, findings)
        else:
            own = texts_of_spans(content, overlap, options.sentences_per_doc)
        if not options.untyped:
            _note_similar_labels(own, findings)
        by_origin[origin] += own
    return ParsedFiles(by_origin, overlap, [findings for _, findings, _ in parts], checked, unread)


def _relabel(record: Record, options: ReadOptions, findings: Findings) -> None:
    def kept(spans: Iterable[LabelledRange]) -> dict[LabelledRange, LabelledRange]:
        labels = {span: options.relabel(span.label) for span in spans}
        findings.pass_over("label", sorted({span.label for span in labels if not labels[span]}))
        return {span._replace(label=label): span for span, label in labels.items() if label}

    if options.relabels:
        record.entities = list(kept(record.entities))
        if lines := record.layered:
            record.layered = {new: lines[old] for new, old in kept(lines).items()}


def _count_sound(record: Record, findings: Findings) -> None:
    """Count the record's entities as sound or, if it has none, its parts of speech."""
    findings.n_sound = len(record.layered or record.entities)
    if len(record.unknown) == len(record.words):
        findings.n_sound = sum(map(bool, record.tags or ()))
    findings.n_texts = len(record.sentence_starts)


def _refuse_unusable(logs: list[Findings]) -> None:
    # One text says little about a misreading, so files of one text each are judged together.
    refuse_if_mostly_faults([findings for findings in logs if findings.n_texts == 1])
    for findings in logs:
        if findings.n_texts != 1:
            refuse_if_mostly_faults([findings])
    empty = [findings for findings in logs if not findings.n_texts]
    if empty and len(empty) == len(logs):
        raise empty[0].empty_error()
    for findings in empty:  # such as the file of a member who has annotated nothing yet
        if not findings.notes:
            findings.note(0, "no sentences found; skipped")


def _note_similar_labels(texts: Sequence[AnnotatedText], findings: Findings) -> None:
    spellings = defaultdict(list)
    for label in sorted({span.label for text in texts for span in text.spans}):
        spellings[label_key(label)].append(label)
    for labels in spellings.values():
        if len(labels) > 1:
            names = " and ".join(map(repr, labels))
            findings.note(0, f"the labels {names} look alike, but are kept apart")
