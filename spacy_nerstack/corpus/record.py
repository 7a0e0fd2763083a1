"""What every reader of a format with tokens and tags yields."""

from dataclasses import dataclass, field
from typing import NamedTuple


class LabelledRange(NamedTuple):
    """A range of tokens or of characters."""

    start: int
    end: int  # exclusive
    label: str


class SourceLine(NamedTuple):
    file: str
    unit: str  # "line", "row" or "record"
    number: int  # from 1; 0 for the whole file

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}" if self.number else self.file


@dataclass
class Record:
    """The annotation of one file. Every position counts tokens from the start of the file."""

    words: list[str] = field(default_factory=list)
    spaces: list[bool] | None = None  # None: the file does not say
    tags: list[str] | None = None  # parts of speech, "" where missing
    entities: list[LabelledRange] = field(default_factory=list)  # in order
    unknown_inside: list[LabelledRange] = field(default_factory=list)  # where inner spans may lie
    # The spans of several entity columns, each with its line, in place of `entities`.
    layered: dict[LabelledRange, int] | None = None
    unknown: list[int] = field(default_factory=list)  # not annotated, which is not O
    sentence_starts: list[int] = field(default_factory=list)
    document_starts: list[int] = field(default_factory=list)
    # One name for each document. Texts that were cut from one letter share theirs.
    document_names: list[str] | None = None  # None: a file of tokens that marks no documents
    sources: list[SourceLine] = field(default_factory=list)  # by sentence
