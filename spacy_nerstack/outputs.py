"""Write an output whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_output(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path to write to; it replaces `path` if the block ends without an error.

    A folder made at the scratch path replaces a folder. `path` may not be one of `inputs`.
    """
    path = Path(path)
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise ValueError(f"{path} is also an input. Choose another name for the output.")
    if path.exists() and not path.is_file() and not path.is_dir():
        yield path  # a device or pipe, such as /dev/stdout, cannot be replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        draft = Path(scratch, path.name)
        yield draft
        if path.is_dir():
            if not draft.is_dir():
                raise ValueError(f"{path} is a folder. Name a file for the output.")
            shutil.rmtree(path)
        draft.replace(path)
