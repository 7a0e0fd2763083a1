"""The progress bar of `tag` and `suggest`, and the problems that they report on stderr."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm

from spacy_nerstack.files.outputs import printable
from spacy_nerstack.tasks.input_files import InputFile


@dataclass
class Progress:
    bar: tqdm
    n_problems: int = 0

    def advance(self, n_bytes: int) -> None:
        self.bar.update(n_bytes)

    def say(self, message: object) -> None:
        self.bar.write(printable(message), file=sys.stderr)

    def report(self, problems: Iterable[object]) -> None:
        for problem in problems:
            self.n_problems += 1
            self.say(problem)


@contextmanager
def show_progress(files: Iterable[InputFile]) -> Iterator[Progress]:
    """Show a bar that counts bytes of input, if there is a terminal."""
    total = sum(file.size() for file in files) or None
    with tqdm(total=total, unit="B", unit_scale=True, disable=None, leave=False) as bar:
        yield Progress(bar)
