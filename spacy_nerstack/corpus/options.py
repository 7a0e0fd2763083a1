"""What a user can say about how annotation files are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

UNTYPED_LABEL = "ENT"
EVERY_FILE = "*"
OVERLAPS = ("auto", "nested", "longest", "unknown")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read files. Columns are numbered from 1 or named, and column 0 means none.

    `ner_column` may list several columns, outermost first, as in "3,4".
    `labels` maps a file, a folder or "*" to the only labels that it was annotated for.
    """

    encoding: str = "utf-8-sig"
    token_column: int | str | None = None
    pos_column: int | str | None = None
    ner_column: int | str | None = None
    tag_names: Sequence[str] = ()
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    overlap: str = "auto"
    skip_ragged: bool = False
    untyped: bool = False
    strict: bool = False
    accept_suggestions: bool = False
    keep_empty: bool = False
    sentences_per_doc: int = 10

    def __post_init__(self) -> None:
        if self.overlap not in OVERLAPS:
            raise ValueError(f"--overlap is {self.overlap!r}. Use one of {', '.join(OVERLAPS)}.")
        if self.sentences_per_doc < 1:
            raise ValueError(f"--sentences-per-doc is {self.sentences_per_doc}. Use 1 or more.")
        if self.untyped and self.labels:
            raise ValueError("--untyped leaves one label, so --labels cannot be used with it.")
        for name, labels in self.labels.items():
            if isinstance(labels, str) or not labels or not all(labels):
                raise ValueError(f"--labels for {name} is {labels!r}. List labels, as in PER,LOC.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(
                f"--encoding {self.encoding!r} is not an encoding. Try utf-16, cp1252 or latin-1."
            ) from None

    @property
    def ner_columns(self) -> list[str]:
        if self.ner_column is None:
            return []
        return [name.strip() for name in str(self.ner_column).split(",")]

    def covered_labels(self, file: object) -> list[str] | None:
        """The labels declared for a file, by its own name before its folder's; None for all."""
        if not self.labels:
            return None
        declared = {Path(name).resolve(): labels for name, labels in self.labels.items()}
        for place in _places(file) if isinstance(file, Path) else ():
            if place in declared:
                return sorted(set(declared[place]))
        return sorted(set(self.labels[EVERY_FILE])) if EVERY_FILE in self.labels else None

    def check_declared(self, files: Sequence[Path]) -> None:
        """Refuse --labels for a path that is not read, whose missing labels would become O."""
        for name in self.labels.keys() - {EVERY_FILE}:
            if not any(Path(name).resolve() in _places(file) for file in files):
                raise ValueError(f"--labels names {name}, which is not among the files to read.")


def _places(file: Path) -> list[Path]:
    return [place.resolve() for place in (file, *file.absolute().parents)]
