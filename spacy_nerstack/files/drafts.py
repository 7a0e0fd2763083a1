"""Private folders for work in progress. They hold users' text, so none may outlast its run.

A run locks its folder, and the system frees the lock however the run ends. So the next run can
tell a dead run's folder from a live one's, and removes it.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

DRAFT_PREFIX = ".partial-"
_SCRATCH_PREFIX = "nerstack-partial-"  # Other programs share the folder of temporary files.
_LOCK = ".nerstack-lock"


@contextmanager
def draft_folder(parent: Path, prefix: str = DRAFT_PREFIX) -> Iterator[Path]:
    """Yield a new folder in `parent` that only its owner can enter, and remove it afterwards."""
    with tempfile.TemporaryDirectory(dir=parent, prefix=prefix) as name, _lock(Path(name)):
        yield Path(name)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A draft folder among the system's temporary files."""
    parent = Path(tempfile.gettempdir())
    remove_dead_drafts(parent, _SCRATCH_PREFIX)
    with draft_folder(parent, _SCRATCH_PREFIX) as folder:
        yield folder


def remove_dead_drafts(parent: Path, prefix: str = DRAFT_PREFIX) -> None:
    for folder in list(parent.glob(prefix + "[a-z0-9_]" * 8)):
        with suppress(OSError):  # It is locked, is another user's, or has just gone.
            # An empty one may be so new that its run has yet to lock it.
            if not folder.is_symlink() and any(path.name != _LOCK for path in folder.iterdir()):
                with _lock(folder, timeout=0):
                    pass
                shutil.rmtree(folder)


def _lock(folder: Path, timeout: float = -1) -> Any:
    from filelock import FileLock  # Every spaCy command imports this module.

    return FileLock(folder / _LOCK, timeout=timeout)
