"""The files under a folder, for every command that takes a folder as input."""

from collections import deque
from pathlib import Path


def files_under(folder: Path) -> list[Path]:
    """Every file that is not hidden, in order of name. Linked subfolders are followed.

    Each real folder is listed once, under its own name if it has one here. A link to a folder
    above itself is a loop, and is not followed. A broken link is listed, so that whoever reads
    it reports it.
    """
    files, seen = [], set()
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        if (real := current.resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(current.iterdir()):
            if path.name.startswith("."):
                continue
            if not path.is_dir():
                if path.is_file() or not path.exists():
                    files.append(path)
            elif not path.is_symlink():
                waiting.appendleft(path)
            elif not any(p.is_relative_to(path.resolve()) for p in (real, folder.resolve())):
                waiting.append(path)
    return sorted(files)
