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
    `keep_empty` and `skip_empty` are true for every file, or list files and folders.
    """

    encoding: str = "utf-8-sig"
    token_column: int | str | None = None
    pos_column: int | str | None = None
    ner_column: int | str | None = None
    text_key: str | None = None
    spans_key: str | None = None
    ignore: Sequence[str] = ()
    tag_names: Sequence[str] = ()
    keep_labels: Sequence[str] = ()
    rename_labels: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    overlap: str = "auto"
    skip_ragged: bool = False
    untyped: bool = False
    strict: bool = False
    accept_suggestions: bool = False
    keep_empty: bool | Sequence[str] = False
    skip_empty: bool | Sequence[str] = False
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
        for name in ("ignore", "keep_labels", "keep_empty", "skip_empty"):
            if isinstance(value := getattr(self, name), str | Path):
                raise ValueError(f"{name} is {value!r}. Give a list, as in [{str(value)!r}].")
        if both := _named(self.keep_empty) & _named(self.skip_empty):
            files = "" if EVERY_FILE in both else f" for {min(map(str, both))}"
            raise ValueError(f"Give --keep-empty or --skip-empty{files}, not both.")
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

    @property
    def spans_keys(self) -> list[str]:
        return [name.strip() for name in self.spans_key.split(",")] if self.spans_key else []

    def ignores(self, name: str) -> bool:
        """Whether `ignore` names this key, column or sheet, or a key that it lies under."""
        return any(f"{plain_name(name)}.".startswith(f"{plain_name(n)}.") for n in self.ignore)

    def ignores_file(self, file: Path) -> bool:
        """Whether the end of its path matches a name or pattern in `ignore`."""
        return any(file.absolute().match(name) for name in self.ignore if name.strip("./"))

    @property
    def relabels(self) -> bool:
        return bool(self.keep_labels or self.rename_labels)

    def relabel(self, label: str) -> str:
        """The label after renaming, or "" if its entities are not to be read."""
        new = self.rename_labels.get(label, label)
        is_kept = not self.keep_labels or new in self.keep_labels or label in self.keep_labels
        return new if is_kept else ""

    def keeps_empty(self, file: object) -> bool | None:
        """What the user says of a file's empty texts, by its own name first. None is nothing."""
        for place in (*(_places(file) if isinstance(file, Path) else ()), EVERY_FILE):
            if (keeps := place in _named(self.keep_empty)) or place in _named(self.skip_empty):
                return keeps
        return None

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
        """Refuse an option for a path that is not read, since it would silently do nothing."""
        declared = {
            "--labels": _named(list(self.labels)),
            "--keep-empty-in": _named(self.keep_empty),
            "--skip-empty-in": _named(self.skip_empty),
        }
        for option, paths in declared.items():
            for path in paths - {EVERY_FILE}:
                if not any(path in _places(file) for file in files):
                    raise ValueError(
                        f"{option} names {path}, which is not among the files to read."
                    )


def plain_name(name: str) -> str:
    """A key or a column's name as we compare it: in lower case, with _ for a space."""
    return name.strip().lower().replace(" ", "_")


def _named(files: bool | Sequence[str]) -> set[Path | str]:
    names = files if not isinstance(files, bool) else [EVERY_FILE] if files else []
    return {name if name == EVERY_FILE else Path(name).resolve() for name in names}


def _places(file: Path) -> list[Path]:
    return [place.resolve() for place in (file, *file.absolute().parents)]
