"""The log of what reading one file turned up, and the rule for refusing the file."""

from collections.abc import Sequence
from pathlib import Path

from spacy_nerstack.corpus.record import SourceLine
from spacy_nerstack.outputs import printable

LINES_SHOWN = 10


class NotAnnotationError(ValueError):
    """The file is something else, such as plain text; it is not annotation with an error in it."""


class Findings:
    """A note tells of a repair or a choice. A fault is an annotation that cannot be used, whose
    tokens become unknown. An error stops the reading. Line 0 stands for the whole file.
    """

    def __init__(self, path: Path | str, *, strict: bool = False, unit: str = "line") -> None:
        self.path = str(path)
        self.strict = strict
        self.unit = unit  # what the numbers count: lines, rows or records
        self.notes: dict[str, list[int]] = {}
        self.faults: list[tuple[int, str]] = []
        self.span_faults: list[tuple[int, str]] = []  # those that may show a misread file
        self.n_sound = 0  # annotations that could be used
        self.n_texts = 0  # sentences or texts

    def source(self, line: int) -> SourceLine:
        return SourceLine(self.path, self.unit, line)

    def error(self, line: int, cause: str) -> ValueError:
        return ValueError(self._at(line, cause))

    def not_annotation(self, line: int, cause: str) -> NotAnnotationError:
        return NotAnnotationError(self._at(line, cause))

    def note(self, line: int, message: str) -> None:
        self.notes.setdefault(message, []).append(int(line))

    def fault(self, line: int, cause: str, *, counts_against_file: bool = True) -> None:
        if self.strict:
            raise self.error(line, f"{cause}. Correct it, or leave out --strict.")
        self.faults.append((int(line), cause))
        if counts_against_file:
            self.span_faults.append(self.faults[-1])

    def add_new(self, other: "Findings") -> None:
        """Take over what another reading of the same file found, and this one did not."""
        self.notes = {**other.notes, **self.notes}
        known = set(self.faults)
        self.faults += [fault for fault in other.faults if fault not in known]
        self.span_faults += [fault for fault in other.span_faults if fault not in known]

    def empty_error(self) -> ValueError:
        return self.error(0, "; ".join(["no sentences found", *self.notes]) + ".")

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
            more = ", ..." * (len(lines) > LINES_SHOWN)
            message += f" ({len(lines)} times: {self.unit}s {shown}{more})"
        return self._at(lines[0], message)

    def _at(self, line: int, message: str) -> str:
        return printable(f"{self.source(line)}: {message}")


def refuse_if_mostly_faults(files: Sequence[Findings]) -> None:
    """More faults than sound annotations mean a misreading, unless there is just one slip."""
    n_faults = sum(len(file.span_faults) for file in files)
    n_sound = sum(file.n_sound for file in files)
    is_lone_slip = n_faults == 1 and sum(file.n_texts for file in files) > 1
    if n_faults > n_sound and not is_lone_slip:
        first = next(file for file in files if file.span_faults)
        line, cause = min(first.span_faults, key=lambda fault: fault[0])
        which, verdict = ("this file", "it is") if len(files) == 1 else ("these files", "they are")
        raise first.error(
            line,
            f"{cause}. Faults are the rule in {which} (faulty annotations: {n_faults}, sound "
            f"ones: {n_sound}), so {verdict} not used.",
        )
