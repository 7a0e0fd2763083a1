"""The files that `tag` and `suggest` are given, and the names by which their output cites them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from spacy_nerstack.corpus.archives import unpacked_name
from spacy_nerstack.files.folders import files_under
from spacy_nerstack.files.outputs import refuse_url

STDIN = Path("-")
_ANNOTATION_SUFFIXES = (".spacy", ".conll", ".conllu", ".conllup", ".iob", ".bio")


class InputFile(NamedTuple):
    path: Path
    name: str  # Short, for the output: the file's name, or its path inside a folder.

    @property
    def suffix(self) -> str:
        """The ending in lower case, from before any `.gz` or `.zst`."""
        return Path(unpacked_name(self.path.name.lower())).suffix

    @property
    def is_annotation(self) -> bool:
        return self.suffix in _ANNOTATION_SUFFIXES

    def size(self) -> int:
        """Its bytes, or 0 for a stream and for a file that has vanished."""
        try:
            return 0 if self.path == STDIN else self.path.stat().st_size
        except OSError:
            return 0


def find_input_files(
    paths: Iterable[Path], patterns: Sequence[str] = (), *, output: Path | None = None
) -> list[InputFile]:
    """The files named and, in order of name, those under the folders named.

    With `patterns`, a file in a folder is taken only if the end of its path matches one. The
    `output` may not lie where a later run would take it for input.
    """
    files = []
    for path in paths:
        if path != STDIN and path.is_dir():
            files += _in_folder(path, patterns, output)
        elif path == STDIN or path.exists():
            files.append(InputFile(path, path.name))
        else:
            refuse_url(path)
            raise ValueError(f"{path} does not exist. Give a file, a folder, or - for stdin.")
    return files


def with_distinct_names(files: Sequence[InputFile]) -> list[InputFile]:
    """The files, with those that share a name cited by their paths instead."""
    counts = Counter(file.name for file in files)
    return [f._replace(name=f.path.as_posix()) if counts[f.name] > 1 else f for f in files]


def _in_folder(folder: Path, patterns: Sequence[str], output: Path | None) -> list[InputFile]:
    names = [path.relative_to(folder) for path in files_under(folder)]
    if output and output != STDIN:
        # A linked subfolder may lead anywhere, so each subfolder is looked at.
        written = output.resolve()
        for parent in {Path(), *(name.parent for name in names)}:
            real = (folder / parent).resolve()
            if written.is_relative_to(real):
                raise ValueError(f"{output} lies in the input folder {folder}. Write elsewhere.")
    # Beside its texts, brat has their annotation and its settings. Office has its lock files.
    beside = (".ann", ".conf") if any(name.suffix.lower() == ".ann" for name in names) else ()
    names = [n for n in names if n.suffix.lower() not in beside and not n.name.startswith("~$")]
    if patterns:
        names = [name for name in names if any(name.full_match(Path("**", p)) for p in patterns)]
    if not names:
        matching = f" that match {' or '.join(patterns)}" if patterns else ""
        raise ValueError(f"The folder {folder} holds no files{matching}.")
    return [InputFile(folder / name, name.as_posix()) for name in names]
