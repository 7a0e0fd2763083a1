"""The progress bar of `tag` and `suggest`, and the problems that they report on stderr."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tqdm import tqdm

from spacy_nerstack.files.outputs import printable
from spacy_nerstack.tasks.input_files import InputFile


@dataclass
class Progress:
    bar: tqdm
    n_problems: int = 0
    _readings: dict[str, dict[str, None]] = field(default_factory=dict)

    def note_reading(self, file: str, reading: str) -> None:
        """Keep how a file was read, to say at the end."""
        if reading:
            self._readings.setdefault(reading, {})[file] = None

    def say_readings(self) -> None:
        for reading, files in self._readings.items():
            names = list(files)
            more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
            self.say(f"Read {reading}: {', '.join(names[:3])}{more}.")

    def advance(self, n_bytes: int) -> None:
        self.bar.update(n_bytes)

    def say(self, message: object) -> None:
        self.bar.write(printable(message), file=sys.stderr)

    def report(self, problems: Iterable[object]) -> None:
        for problem in problems:
            self.n_problems += 1
            self.say(problem)


@contextmanager
def show_progress(files: Iterable[InputFile], *, say_readings: bool = True) -> Iterator[Progress]:
    """Show a bar that counts bytes of input, if there is a terminal."""
    total = sum(file.size() for file in files) or None
    with tqdm(total=total, unit="B", unit_scale=True, disable=None, leave=False) as bar:
        yield (progress := Progress(bar))
        if say_readings:
            progress.say_readings()
