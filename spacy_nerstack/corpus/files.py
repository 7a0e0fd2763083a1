"""Finding annotation files, and turning a file's bytes into text."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from spacy_nerstack.corpus.archives import LoadedFile, NotData, is_data
from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.corpus.formats import brat
from spacy_nerstack.corpus.formats.unsupported import describe_binary
from spacy_nerstack.files.folders import files_under

PathName = str | PathLike[str]
Paths = PathName | Iterable[PathName]
Notify = Callable[[str], None]


def as_paths(paths: Paths) -> list[Path]:
    return list(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))


def list_files(paths: Paths) -> list[Path]:
    """The files named and, in sorted order, those in the folders named; each file once."""
    files: dict[Path, Path] = {}
    for path in as_paths(paths):
        if not path.exists():
            raise ValueError(f"{path}: no such file or folder.")
        found = [path]
        if path.is_dir():
            found = [f if is_data(f.relative_to(path)) else NotData(f) for f in files_under(path)]
        if all(isinstance(file, NotData) for file in found):
            raise ValueError(f"{path}: the folder has no annotation files.")
        for file in found:
            if not file.exists() and isinstance(file, NotData):
                continue
            if not file.exists():
                raise ValueError(f"{file} is a link that leads nowhere.")
            if file.suffix.lower() == ".txt" and brat.partner(file).is_file():
                file = brat.partner(file)  # a brat pair is listed once
            if (real := file.resolve()) not in files or isinstance(files[real], NotData):
                files[real] = file
    if not files:
        raise ValueError("No annotation files were named.")
    return list(files.values())


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    return decode(LoadedFile(path, path.read_bytes()), encoding).removeprefix("\ufeff")


def decode(file: LoadedFile, encoding: str) -> str:
    """The file's text. An error advises --encoding only if the bytes can be text at all."""
    try:
        text = file.data.decode(encoding)
        if "\0" not in text:
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
        cause = "a NUL character. This is not a text file, or it needs --encoding utf-16-le."
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        cause = (
            f"byte {error.object[error.start]:#04x} is not {error.encoding.upper()}. Name the "
            "file's encoding with --encoding, such as cp1252, latin-1 or utf-16."
        )
    if kind := describe_binary(file.data):
        raise Findings(file.path).not_annotation(0, kind)
    raise Findings(file.path).error(line, cause)
