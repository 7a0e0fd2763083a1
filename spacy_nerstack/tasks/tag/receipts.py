"""The record that `--output-dir` keeps of each output: what it holds and where it came from.

A rerun reads it to skip finished files, and to replace only what it wrote itself.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from operator import add
from pathlib import Path
from typing import NamedTuple, Self

from spacy_nerstack.files.outputs import atomic_output, checksum


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


class Fingerprint(NamedTuple):
    size: int
    modified: int  # In nanoseconds.
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, checksum(path))

    @classmethod
    def opaque(cls, path: Path) -> Self:
        """One that changes whenever the file is written, and says nothing of its content."""
        status = path.stat()
        return cls(-1, -1, digest(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"))

    def fits(self, path: Path, *, trust_time: bool) -> bool:
        """Whether it is the file's. With `trust_time`, the same size and time are enough."""
        try:
            if self.size < 0:
                return self == self.opaque(path)
            status = path.stat()
            is_untouched = trust_time and status.st_mtime_ns == self.modified
            return status.st_size == self.size and (is_untouched or checksum(path) == self.sha256)
        except OSError:
            return False


class Counts(NamedTuple):
    n_records: int = 0
    n_problems: int = 0
    n_characters: int = 0
    n_masked: int = 0

    def plus(self, other: Counts) -> Counts:
        return Counts(*map(add, self, other, strict=True))


class FileResult(NamedTuple):
    """What came of one input file."""

    n_records: int
    n_problems: int
    problems: list[str]  # The first of them.
    has_output: bool = True
    readings: Sequence[tuple[str, str]] = ()  # How the file, or each sheet, was read.
    n_characters: int = 0
    n_masked: int = 0

    @classmethod
    def failure(cls, cause: object) -> Self:
        return cls(0, 1, [str(cause)], has_output=False)

    @property
    def counts(self) -> Counts:
        return Counts(self.n_records, self.n_problems, self.n_characters, self.n_masked)


@dataclass(frozen=True)
class Receipt:
    """An output's record. It is saved just before the output, so none is ever without one."""

    input_path: str
    input: Fingerprint
    settings: str  # The model's checksum and the reading options.
    output: Fingerprint
    replaced: Fingerprint | None  # The earlier output, which a crash may have left in place.
    result: FileResult

    def save(self, path: Path, source: Path) -> None:
        # Its problems may quote the input.
        with atomic_output(path, [source], Path.exists, tidy=False) as draft:
            draft.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """The saved receipt, or None if there is none that can be read."""
        try:
            saved = json.loads(path.read_bytes())
            for name in ("input", "output", "replaced"):
                saved[name] = saved[name] and Fingerprint(*saved[name])
            return cls(**{**saved, "result": FileResult(*saved["result"])})
        except OSError, ValueError, TypeError, KeyError:
            return None
