"""The one record that every annotation file becomes, whatever its format."""

from dataclasses import dataclass, field
from typing import NamedTuple


class LabelledRange(NamedTuple):
    """Tokens in a record; characters in a text that is not yet placed on its tokens."""

    start: int
    end: int  # exclusive
    label: str


class SourceLine(NamedTuple):
    file: str
    unit: str  # "line", "row" or "record"
    number: int  # from 1; 0 for the whole file

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}" if self.number else self.file


class Unplaced(NamedTuple):
    """A sound span that is no entity, because it cuts a token or overlaps another span."""

    start: int  # The tokens that it touches.
    end: int
    label: str
    inset: tuple[int, int]  # Characters of the first and of the last token that are outside it.


@dataclass
class Record:
    """The annotation of one file. Every position counts tokens from the start of the file."""

    words: list[str] = field(default_factory=list)
    spaces: list[bool] | None = None  # None: the file does not say
    tags: list[str] | None = None  # parts of speech, "" where missing
    entities: list[LabelledRange] = field(default_factory=list)  # the outermost, in order
    inner: list[LabelledRange] | None = None  # spans inside those; None: not read as nested
    unknown_inside: list[LabelledRange] = field(default_factory=list)  # where more may lie
    # The spans of several entity columns, each with its line, until `--overlap` is applied.
    unsettled: dict[LabelledRange, int] | None = None
    unknown: list[int] = field(default_factory=list)  # not annotated, which is not O
    sentence_starts: list[int] | None = None  # None: the file does not say
    document_starts: list[int] = field(default_factory=list)
    # One name for each document. Texts that were cut from one letter share theirs.
    document_names: list[str] | None = None  # None: a file of tokens that marks no documents
    unplaced: list[Unplaced] | None = None  # None: the file has tokens only, and no raw text
    has_gold_tokens: bool = False  # so only the Docs with an unplaced span count as raw text
    sources: list[SourceLine] = field(default_factory=list)  # by sentence, else by document
