"""Finding annotation files, and reading one of any text format into a checked record."""

import gc
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from spacy_nerstack.corpus.formats.brat import read_brat
from spacy_nerstack.corpus.formats.columns import read_columns
from spacy_nerstack.corpus.formats.exports import JSON_START, PYTHON_START, read_export
from spacy_nerstack.corpus.formats.table import read_table
from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.corpus.record import Findings, Record
from spacy_nerstack.corpus.spans import Tokenizer, read_spans

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Notify = Callable[[str], None]

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying)(\.\w+)?|.*\.(md|conf)|thumbs\.db|desktop\.ini", re.I
)


def list_files(paths: Paths) -> list[Path]:
    """The files named and, in sorted order, those in the folders named; each file once."""
    files: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if not path.exists():
            raise ValueError(f"{path}: no such file or folder.")
        found = _files_under(path) if path.is_dir() else [path]
        if not found:
            raise ValueError(f"{path}: the folder has no annotation files.")
        for file in found:
            if file.suffix == ".txt" and file.with_suffix(".ann").is_file():
                file = file.with_suffix(".ann")  # a brat pair is listed once
            files.setdefault(file.resolve(), file)
    if not files:
        raise ValueError("No annotation files were named.")
    return list(files.values())


def _files_under(folder: Path) -> list[Path]:
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not _NOT_DATA.fullmatch(file.name)
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    data = path.read_bytes()
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Findings(path).error(
            line,
            f"byte {error.object[error.start]:#04x} is not {error.encoding.upper()}. Name the "
            "file's encoding with --encoding, such as cp1252, latin-1 or utf-16.",
        ) from None
    if "\0" in text:
        raise Findings(path).error(
            text.count("\n", 0, text.index("\0")) + 1,
            "a NUL character. This is not a text file, or it needs --encoding utf-16-le.",
        )
    return text.removeprefix("\ufeff")


def _near_duplicate_labels(record: Record, path: Path) -> list[str]:
    spellings = defaultdict(list)
    for label in sorted({entity.label for entity in record.entities}):
        spellings[re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", label).lower())].append(
            label
        )
    return [
        f"{path}: the labels {' and '.join(map(repr, labels))} look alike, but are kept apart"
        for labels in spellings.values()
        if len(labels) > 1
    ]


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
def read_record(path: Path, tokenize: Tokenizer, options: ReadOptions, notify: Notify) -> Record:
    """Read a file, whose content tells its format, and pass each repair and fault to `notify`."""
    findings = Findings(path, strict=options.strict)
    text = read_text(path, options.encoding)
    named_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if path.suffix == ".ann":
        raw = path.with_suffix(".txt").read_bytes().decode(options.encoding.removesuffix("-sig"))
        record = read_spans([read_brat(text, raw, findings)], tokenize, options, findings)
    elif named_json or JSON_START.match(text) or PYTHON_START.match(text):
        record = read_export(text, tokenize, options, findings)
    else:
        record = read_columns(read_table(text, options, findings), options, findings)
    if path.suffix != ".ann":  # one text of a folder says little about its faults
        findings.check(record)
    if options.untyped:
        record.entities = [entity._replace(label=UNTYPED_LABEL) for entity in record.entities]
        if record.unplaced:
            record.unplaced = [span._replace(label=UNTYPED_LABEL) for span in record.unplaced]
    for message in [*findings.messages(), *_near_duplicate_labels(record, path)]:
        notify(message)
    return record
