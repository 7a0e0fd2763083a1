"""From annotation files to checked records: the steps that follow each format's own reader."""

import gc
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from spacy_nerstack.corpus.copies import merge_copies
from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.findings import Findings, combined_messages, refuse_if_mostly_faults
from spacy_nerstack.corpus.formats.detection import parse_file
from spacy_nerstack.corpus.offsets import CheckedText, Tokenize, check_offsets
from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.corpus.overlaps import choose_overlap
from spacy_nerstack.corpus.record import LabelledRange, Record
from spacy_nerstack.corpus.tags import label_key
from spacy_nerstack.corpus.texts import settle_columns, spans_to_record
from spacy_nerstack.corpus.unfinished import skip_unfinished


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows are many small lists with no cycles, which the collector would scan again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def read_records(
    files: Sequence[Path],
    tokenize: Tokenize,
    options: ReadOptions,
    notify: Notify,
    other_texts: Iterable[Iterable[LabelledRange]] = (),
) -> tuple[dict[Path, list[Record]], str]:
    """Each file's records; an archive or workbook has several. Repairs and faults go to `notify`.

    The files are read together, since copies of one text may be in different files.
    Also returns what `--overlap` came to, for which the spans of `other_texts` count too.
    """
    parts: list[tuple[Path, Findings, Record | list[CheckedText]]] = []
    # Files that cover different labels do not disagree where they differ, so they are not merged.
    by_coverage: dict[tuple, list[list[CheckedText]]] = defaultdict(list)
    for file in files:
        for findings, parsed in parse_file(file, options):
            if isinstance(parsed, Record):
                _count_sound(parsed, findings)
                parts.append((file, findings, parsed))
                continue
            texts = check_offsets(parsed, tokenize, findings)
            findings.n_texts = len(texts)
            by_coverage[tuple(options.covered_labels(file) or ())].append(texts)
            parts.append((file, findings, texts))
    for span_files in by_coverage.values():
        merge_copies(span_files)
        if not options.keep_empty:
            skip_unfinished(span_files)

    columns = [content for _, _, content in parts if isinstance(content, Record)]
    if len(parts) == len(columns) == 1 and len(columns[0].document_starts) == 1:
        columns[0].document_names = None  # Exports open with a mark that parts nothing.
    spans = chain(
        (text.spans for _, _, texts in parts if isinstance(texts, list) for text in texts),
        (record.unsettled for record in columns if record.unsettled),
        other_texts,
    )
    overlap = choose_overlap(options.overlap, spans, sum(len(r.entities) for r in columns))
    records: dict[Path, list[Record]] = {file: [] for file in files}
    for file, findings, content in parts:
        record = content if isinstance(content, Record) else spans_to_record(content, overlap)
        if record.unsettled is not None:
            settle_columns(record, overlap, findings)
        if options.untyped:
            _remove_types(record)
        _note_similar_labels(record, findings)
        if record.words:
            records[file].append(record)
    logs = [findings for _, findings, _ in parts]
    _refuse_unusable(logs)
    for message in combined_messages(logs):
        notify(message)
    return records, overlap


def _count_sound(record: Record, findings: Findings) -> None:
    """In a file without entities, the sound annotations are the parts of speech."""
    findings.n_sound = len(record.unsettled or record.entities)
    if len(record.unknown) == len(record.words):
        findings.n_sound = sum(map(bool, record.tags or ()))
    findings.n_texts = len(record.sentence_starts or ())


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


def _remove_types(record: Record) -> None:
    record.entities = [entity._replace(label=UNTYPED_LABEL) for entity in record.entities]
    if record.inner:
        untyped = dict.fromkeys(span._replace(label=UNTYPED_LABEL) for span in record.inner)
        outermost = set(record.entities)
        record.inner = [span for span in untyped if span not in outermost]
    if record.unplaced:
        record.unplaced = [span._replace(label=UNTYPED_LABEL) for span in record.unplaced]


def _note_similar_labels(record: Record, findings: Findings) -> None:
    spellings = defaultdict(list)
    for label in sorted({entity.label for entity in [*record.entities, *(record.inner or ())]}):
        spellings[label_key(label)].append(label)
    for labels in spellings.values():
        if len(labels) > 1:
            names = " and ".join(map(repr, labels))
            findings.note(0, f"the labels {names} look alike, but are kept apart")
