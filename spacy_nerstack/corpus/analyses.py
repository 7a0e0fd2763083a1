"""A morphological analyser's candidate tags for each word."""

import re
import unicodedata
from pathlib import Path

from spacy_nerstack.corpus.files import read_text

_QUOTED = re.compile(r'^"(.+)"$')  # As spreadsheets save it. A lone quotation mark is a word.


def read_analyses(path: Path) -> dict[str, list[str]]:
    """Each word's tags, from lines of a word and its tags. A word may have several lines."""
    analyses: dict[str, list[str]] = {}
    for number, line in enumerate(unicodedata.normalize("NFC", read_text(path)).splitlines(), 1):
        fields = list(filter(None, map(str.strip, line.split("\t" if "\t" in line else None))))
        fields = [_QUOTED.sub(r"\1", field) for field in fields]
        if len(fields) == 1:
            raise ValueError(f"{path}:{number}: {fields[0]!r} has no tags. Write them after a tab.")
        if fields:
            analyses.setdefault(fields[0], []).extend(fields[1:])
    if not analyses:
        raise ValueError(f"{path}: the lexicon is empty. Write a word and its tags on each line.")
    return analyses
