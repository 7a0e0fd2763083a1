"""The user's raw files, rewritten as JSONL parts of one size for the teacher to label.

`tag` resumes, and shares out work, a file at a time. With parts it does both however the text
came: as one huge file, as a million small ones, or on stdin. A part is named by a hash of its
content, so a later run finds the labels of every part that has not changed.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.files.drafts import remove_dead_drafts
from spacy_nerstack.files.outputs import atomic_output
from spacy_nerstack.tasks.input_files import InputFile
from spacy_nerstack.tasks.progress import Progress, show_progress
from spacy_nerstack.tasks.raw_text import BadRecord, RecordReader

PART_CHARACTERS = 300_000
LONGEST_TEXT = 10_000  # Characters. Any teacher takes so many, and the student can mix them.
MAX_BAD_SHARE = 0.1
_MAX_BAD_LISTED = 20
# Where to cut a longer text, best first: a blank line, a sentence's end, a line's, any space.
_CUTS = [re.compile(rf"(?s).*{cut}") for cut in (r"\n\s*\n", r"(?:[.!?]\s|[。！？])", r"\n", r"\s")]
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def write_parts(
    sources: Sequence[InputFile], reader: RecordReader, folder: Path, warn: Notify
) -> list[Path]:
    """The parts in order. Each record has its `text`, and the `file` and `line` that it is from.

    One from JSONL also has the number of its `record`, which is a document of its own.
    """
    paths: dict[Path, None] = {}
    remove_dead_drafts(folder)
    with show_progress(sources) as progress:
        for lines in _in_parts(_json_lines(sources, reader, warn, progress)):
            data = "".join(lines).encode(errors="backslashreplace")
            path = folder / f"{hashlib.sha256(data).hexdigest()[:20]}.jsonl"
            with atomic_output(path, is_ours=Path.exists, private=True, tidy=False) as draft:
                draft.write_bytes(data)
            paths[path] = None
    if not paths:
        raise ValueError("The raw files hold no text.")
    return list(paths)


def _in_parts(lines: Iterable[str]) -> Iterator[list[str]]:
    part, size = [], 0
    for line in lines:
        part.append(line)
        if (size := size + len(line)) >= PART_CHARACTERS:
            yield part
            part, size = [], 0
    if part:
        yield part


def _json_lines(
    sources: Sequence[InputFile], reader: RecordReader, warn: Notify, progress: Progress
) -> Iterator[str]:
    n_records, n_bad, first_bad = 0, 0, None
    for chunk in (chunk for source in sources for chunk in reader.chunks(source)):
        records, name = [], _to_json(chunk.file)
        for record in reader.parse(chunk):
            if isinstance(record, BadRecord):
                n_bad, first_bad = n_bad + 1, first_bad or record
                if n_bad <= _MAX_BAD_LISTED:
                    warn(f"left out {record}")
            elif record.text.strip():
                records.append(record)
        n_records += len(chunk.records)
        progress.advance(chunk.n_bytes)
        progress.note_reading(chunk.file, chunk.reading)
        for record in records:
            source = f'"file": {name}, "line": {record.line}'
            source += f', "record": {record.line}' if chunk.is_json else ""
            for text in _cut(chunk.unwrapped(record.text)):
                yield f'{{{source}, "text": {_to_json(text)}}}\n'
    # With a wrong encoding, the rest would be just the text that has no accents.
    if n_bad > MAX_BAD_SHARE * n_records:
        raise ValueError(f"{n_bad:,} of {n_records:,} raw records are bad. The first: {first_bad}")
    if n_bad > _MAX_BAD_LISTED:
        warn(f"left out {n_bad - _MAX_BAD_LISTED:,} more bad records.")


def _cut(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > LONGEST_TEXT:
        end = start + LONGEST_TEXT
        matches = (cut.match(text, end - LONGEST_TEXT // 2, end) for cut in _CUTS)
        end = next((match.end() for match in matches if match), end)
        yield text[start:end]
        start = end
    yield text[start:]
