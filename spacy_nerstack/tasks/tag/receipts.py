"""The record that `tag --output-dir` keeps of each output: what it holds and where it came from.

A rerun reads it to skip finished files, and to replace only what it wrote itself.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

from spacy_nerstack.files.outputs import atomic_output


class Fingerprint(NamedTuple):
    size: int
    modified: int  # In nanoseconds.
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(status.st_size, status.st_mtime_ns, digest)

    def fits(self, path: Path, *, trust_time: bool) -> bool:
        """With `trust_time`, a file of the same size and modification time is not read."""
        try:
            status = path.stat()
            return status.st_size == self.size and (
                (trust_time and status.st_mtime_ns == self.modified)
                or self.of(path).sha256 == self.sha256
            )
        except OSError:
            return False


class FileResult(NamedTuple):
    """What came of one input file."""

    n_records: int
    n_problems: int
    problems: list[str]  # The first of them.
    has_output: bool = True

    @classmethod
    def failure(cls, cause: object) -> Self:
        return cls(0, 1, [str(cause)], has_output=False)


@dataclass(frozen=True)
class Receipt:
    """It is saved just before its output is put in place, so no output is ever without one."""

    input_path: str
    input: Fingerprint
    settings: str  # The model's checksum and the reading options.
    output: Fingerprint
    replaced: Fingerprint | None  # The earlier output, which a crash may have left in place.
    result: FileResult

    def save(self, path: Path) -> None:
        # Its problems may quote the input.
        with atomic_output(path, [Path(self.input_path)], Path.is_file, tidy=False) as draft:
            draft.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if there is no receipt, or none that can be read."""
        try:
            saved = json.loads(path.read_bytes())
            for name in ("input", "output", "replaced"):
                saved[name] = saved[name] and Fingerprint(*saved[name])
            return cls(**{**saved, "result": FileResult(*saved["result"])})
        except OSError, ValueError, TypeError, KeyError:
            return None
