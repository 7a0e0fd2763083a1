"""The log of what reading one file turned up, and the rule for refusing the file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from spacy_nerstack.corpus.record import SourceLine
from spacy_nerstack.files.outputs import printable

LINES_SHOWN = 10
CUTS_SHOWN = 3


class NotAnnotationError(ValueError):
    """The file is something else, such as plain text; it is not annotation with an error in it."""


class Findings:
    """A note tells of a repair or a choice. A fault is an annotation that cannot be used, whose
    tokens become unknown. An error stops the reading. Line 0 stands for the whole file.

    A reader also logs all that it did not use, of which `account` tells the user.
    """

    def __init__(self, path: Path | str, *, strict: bool = False, unit: str = "line") -> None:
        self.path = str(path)
        self.strict = strict
        self.unit = unit  # what the numbers count: lines, rows or records
        self.notes: dict[str, list[int]] = {}
        self.faults: list[tuple[int, str]] = []
        self.span_faults: list[tuple[int, str]] = []  # those that may show a misread file
        self.cuts: set[tuple[int, str]] = set()  # those of spans that cut a token
        self.unread: dict[tuple[str, str], None] = {}  # by kind, such as "key", and name
        self.rivals: dict[tuple[str, str], tuple[int, str]] = {}
        self.quotes: Counter[str] = Counter()  # what came of looking entities up by their words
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

    def pass_over(self, kind: str, names: Iterable[str]) -> None:
        self.unread |= {(kind, name): None for name in names}

    def rival(self, kind: str, name: str, line: int, used: str) -> None:
        """Log an unread field that holds annotation too, as the field `used` does."""
        self.rivals.setdefault((kind, name), (line, used))

    def cut_token(self, line: int, cause: str) -> None:
        self.fault(line, cause)
        self.cuts.add(self.faults[-1])

    def add_new(self, other: Findings) -> None:
        """Take over what another reading of the same file found, and this one did not."""
        self.notes = {**other.notes, **self.notes}
        known = set(self.faults)
        self.faults += [fault for fault in other.faults if fault not in known]
        self.span_faults += [fault for fault in other.span_faults if fault not in known]

    def empty_error(self) -> ValueError:
        return self.error(0, "; ".join(["no sentences found", *self.notes]) + ".")

    def messages(self) -> list[str]:
        return combined_messages([self])

    def _at_lines(self, lines: list[int], message: str) -> str:
        if len(lines) > 1:
            shown = ", ".join(map(str, dict.fromkeys(lines[:LINES_SHOWN])))
            more = ", ..." if len(lines) > LINES_SHOWN else ""
            message += f" ({len(lines)} times: {self.unit}s {shown}{more})"
        return self._at(lines[0], message)

    def _at(self, line: int, message: str) -> str:
        return printable(f"{self.source(line)}: {message}")


def combined_messages(files: Sequence[Findings]) -> list[str]:
    """One line for each kind of note, and for each of the first faults, however many the files."""
    noting = defaultdict(list)
    for file in files:
        for note in file.notes:
            noting[note].append(file)
    lines = [
        first._at_lines(first.notes[note], note) + other_files(others)
        for note, (first, *others) in noting.items()
    ]
    faults = [(file, fault) for file in files for fault in sorted(file.faults)]
    cuts = [(file, fault) for file, fault in faults if fault in file.cuts]
    rest = [(file, fault) for file, fault in faults if fault not in file.cuts]
    lines += _fault_messages(rest, LINES_SHOWN, "more faults")
    return lines + _fault_messages(cuts, CUTS_SHOWN, "more spans that cut a token")


def _fault_messages(
    faults: Sequence[tuple[Findings, tuple[int, str]]], n_shown: int, rest_name: str
) -> list[str]:
    lines = [file._at(line, f"{cause}; left unknown") for file, (line, cause) in faults[:n_shown]]
    if rest := faults[n_shown:]:
        first, *others = dict.fromkeys(file for file, _ in rest)
        if others:
            message = f"{len(rest):,} {rest_name}, left unknown{other_files(others)}"
            lines.append(first._at(rest[0][1][0], message))
        else:
            numbers = [line for _, (line, _) in rest]
            lines.append(first._at_lines(numbers, f"{rest_name}, left unknown"))
    return lines


def other_files(files: Sequence[Findings]) -> str:
    if not files:
        return ""
    names = [Path(file.path).name for file in files[:3]] + (["..."] if len(files) > 3 else [])
    noun = "files" if len(files) > 1 else "file"
    return printable(f" (also in {len(files):,} more {noun}: {', '.join(names)})")


def refuse_if_mostly_faults(files: Sequence[Findings]) -> None:
    """Raise ValueError if faults outnumber sound annotations, unless there is just one slip."""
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
