"""The one record that every reader yields, and the log of what was wrong with its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

LINES_SHOWN = 10


class Entity(NamedTuple):
    start: int
    end: int  # exclusive
    label: str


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
    entities: list[Entity] = field(default_factory=list)
    unknown: list[int] = field(default_factory=list)  # not annotated, which is not O
    sentence_starts: list[int] | None = None  # None: the file does not say
    document_starts: list[int] = field(default_factory=list)
    unplaced: list[Unplaced] | None = None  # None: the file has tokens only, and no raw text


class Findings:
    """What reading one file turned up.

    A note tells of a repair or a choice. A fault is an annotation that cannot be used, whose
    tokens become unknown. An error stops the reading.
    """

    def __init__(self, path: Path, *, strict: bool = False) -> None:
        self.path = path
        self.strict = strict
        self.notes: dict[str, list[int]] = {}
        self.faults: list[tuple[int, str]] = []
        self._entity_faults = 0

    def error(self, line: int | None, cause: str) -> ValueError:
        return ValueError(self._at(line, cause))

    def note(self, line: int, message: str) -> None:
        self.notes.setdefault(message, []).append(int(line))

    def fault(self, line: int, cause: str, *, in_entities: bool = True) -> None:
        if self.strict:
            raise self.error(line, f"{cause}. Correct it, or leave out --strict.")
        self.faults.append((int(line), cause))
        self._entity_faults += in_entities

    def check(self, record: Record) -> None:
        """Refuse a file that is empty, or whose faults outnumber its sound annotations."""
        sound = len(record.entities)
        if len(record.unknown) == len(record.words):
            sound = sum(map(bool, record.tags or ()))
        units = len(record.sentence_starts or record.document_starts)
        lone_slip = self._entity_faults == 1 and units > 1
        if self._entity_faults > sound and not lone_slip:
            line, cause = min(self.faults, key=lambda fault: fault[0])
            raise self.error(
                line,
                f"{cause}. Faults are the rule in this file (faulty annotations: "
                f"{len(self.faults)}, sound ones: {sound}), so it is not used.",
            )
        if not record.words:
            raise self.error(None, "; ".join(["no sentences found", *self.notes]) + ".")

    def messages(self) -> list[str]:
        """One line for each kind of note, and for each of the first faults."""
        faults = sorted(self.faults)
        messages = [self._at_lines(lines, message) for message, lines in self.notes.items()]
        messages += [self._at(n, f"{cause}; left unknown") for n, cause in faults[:LINES_SHOWN]]
        if rest := [line for line, _ in faults[LINES_SHOWN:]]:
            messages.append(self._at_lines(rest, "more faults, left unknown"))
        return messages

    def _at_lines(self, lines: list[int], message: str) -> str:
        if len(lines) > 1:
            shown = ", ".join(map(str, dict.fromkeys(lines[:LINES_SHOWN])))
            message += f" ({len(lines)} times: lines {shown}{', ...' * (len(lines) > LINES_SHOWN)})"
        return self._at(lines[0], message)

    def _at(self, line: int | None, message: str) -> str:
        return f"{self.path}, line {line}: {message}" if line else f"{self.path}: {message}"
