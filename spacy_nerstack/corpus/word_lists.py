"""Files of names or terms, one entry a line."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path


def read_word_lists(paths: Sequence[str | Path] | str | Path | None) -> dict[str, list[str]]:
    """Each file's entries, under the file's stem. Files with the same stem make one list."""
    lists: dict[str, list[str]] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths or ()):
        try:
            text = unicodedata.normalize("NFC", path.read_text("utf-8-sig"))
        except OSError as error:
            raise ValueError(f"Cannot read the word list {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise ValueError(f"The word list {path} is not UTF-8. Save it as UTF-8.") from error
        entries = [" ".join(words) for line in text.splitlines() if (words := line.split())]
        if not entries or "\0" in text:
            raise ValueError(f"The word list {path} must be UTF-8 text with one entry a line.")
        lists.setdefault(path.stem, []).extend(entries)
    return lists
