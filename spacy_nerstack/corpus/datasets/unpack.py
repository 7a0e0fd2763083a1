"""From each public corpus's published files to the files of its train, dev and test folders.

Column corpora and brat folders keep their published form. The others become JSON Lines of
`{"text": ..., "label": [[start, end, label], ...]}`, with `keep_copy` set, since published
scores count a repeated text each time.
"""

import gzip
import hashlib
import json
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

SPLITS = ("train", "dev", "test")
Files = dict[str, bytes]  # content by path, the first folder of which is the split


def _sentences(text: bytes) -> list[bytes]:
    return [sentence + b"\n\n" for sentence in text.strip(b"\n").split(b"\n\n")]


def _one_file_each(*contents: bytes, suffix: str = "conll") -> Files:
    pairs = zip(SPLITS, contents, strict=True)
    return {f"{split}/{split}.{suffix}": content for split, content in pairs}


def _verified_members(archive: Path, pattern: str, sha256: str) -> list[tuple[re.Match, bytes]]:
    """The members whose names match, in sorted order.

    GitHub does not promise that an archive's bytes stay the same, so these members are hashed.
    """
    with zipfile.ZipFile(archive) as files:
        matches = (re.fullmatch(pattern, name) for name in sorted(files.namelist()))
        members = [(match, files.read(match[0])) for match in matches if match]
    digest = hashlib.sha256()
    for match, content in members:
        digest.update(match[0].encode() + content)
    if digest.hexdigest() != sha256:
        raise zipfile.BadZipFile("its data is not that of the pinned commit")
    return members


def _joined(pieces: Iterable[tuple[str, str | None]], separator: str = "") -> dict:
    """The record of a text that is given as pieces, each with a label or None."""
    texts, spans, start = [], [], 0
    for piece, label in pieces:
        if label and piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            spans.append([first, start + len(piece.rstrip()), label])
        texts.append(piece)
        start += len(piece) + len(separator)
    return {"text": separator.join(texts), "label": spans}


def _every_tenth_as_dev(records: Sequence[dict], test: Sequence[dict]) -> Files:
    train = [record for number, record in enumerate(records, 1) if number % 10]
    contents = (
        "".join(
            json.dumps(record | {"keep_copy": True}, ensure_ascii=False) + "\n" for record in split
        ).encode()
        for split in (train, records[9::10], test)
    )
    return _one_file_each(*contents, suffix="jsonl")


def already_split(*files: Path) -> Files:
    return _one_file_each(*(file.read_bytes() for file in files))


def sample() -> Files:
    if not Path("sample/train.conll").is_file():
        raise ValueError("There is no sample/train.conll here. Run this in the project's folder.")
    return already_split(*(Path("sample", f"{split}.conll") for split in SPLITS))


def conll2002(language: str, archive: Path) -> Files:
    with zipfile.ZipFile(archive) as files:
        parts = ("train", "testa", "testb")
        return _one_file_each(*(files.read(f"conll2002/{language}.{part}") for part in parts))


def conll2000(archive: Path) -> Files:
    with zipfile.ZipFile(archive) as files:
        train = _sentences(files.read("conll2000/train.txt"))
        test = files.read("conll2000/test.txt")
    cut = len(train) - len(train) // 10
    return _one_file_each(b"".join(train[:cut]), b"".join(train[cut:]), test)


def szeged(archive: Path) -> Files:
    sentences = _sentences(gzip.decompress(archive.read_bytes()))
    return _one_file_each(
        *map(b"".join, (sentences[:8172], sentences[9072:], sentences[8172:9072]))
    )


def nerkor(archive: Path) -> Files:
    members = _verified_members(
        archive,
        r"[^/]+/data/(train|devel|test)/(.+\.conllup)",
        "827a44675c526f3f1ecc1e9103abb2e0dd1c4b084ef97c778b061503de05f759",
    )
    return {f"{name[1].replace('devel', 'dev')}/{name[2]}": content for name, content in members}


def meddocan(archive: Path) -> Files:
    members = _verified_members(
        archive,
        r"[^/]+/corpus/(train|dev|test)/brat/([^/]+\.(?:txt|ann))",
        "03edb97df15025286ffc0c2065d46359a011a60b616a330c99a92482149ca047",
    )
    return {f"{name[1]}/{name[2]}": content for name, content in members}


def litbank(archive: Path) -> Files:
    """Split the books, with each ninth of ten as dev and each tenth as test, and add raw novels."""
    members = _verified_members(
        archive,
        r"[^/]+/(entities/brat|original)/(([^/]+)\.(?:txt|ann))",
        "1a4023a8e04cb991ba297e7cd089ebf62b5a7ca83a4e3d00ea9b44282e97e2c1",
    )
    books = sorted({name[3] for name, _ in members if name[1] != "original"})
    split_of = {book: {8: "dev", 9: "test"}.get(i % 10, "train") for i, book in enumerate(books)}
    return {
        f"{'raw' if name[1] == 'original' else split_of[name[3]]}/{name[2]}": content
        for name, content in members
    }


def references(core: Path, gold: Path) -> Files:
    def records(path: Path) -> list[dict]:
        return [
            _joined(
                ((text, field.tag) for field in entry if (text := (field.text or "").strip())), " "
            )
            for entry in ElementTree.parse(path).getroot()
        ]

    train = records(core)
    seen = {record["text"] for record in train}
    return _every_tenth_as_dev(train, [r for r in records(gold) if r["text"] not in seen])


def snips(archive: Path) -> Files:
    members = _verified_members(
        archive,
        r"[^/]+/2017-06-custom-intent-engines/\w+/(train_\w+_full|validate_\w+)\.json",
        "08a6283aebf494875344328fd9b3c2b4b03bec36a510d5024b4c6c14ca3e1464",
    )
    train: list[dict] = []
    test: list[dict] = []
    for name, content in members:
        # One emoji is stored as two UTF-16 surrogates, each encoded on its own.
        halves = content.decode("utf-8", "surrogatepass")
        (queries,) = json.loads(halves.encode("utf-16", "surrogatepass").decode("utf-16")).values()
        (train if name[1].startswith("train") else test).extend(
            _joined((chunk["text"], chunk.get("entity")) for chunk in query["data"])
            for query in queries
        )
    return _every_tenth_as_dev(train, test)


def cluener(train: Path, test: Path) -> Files:
    def records(path: Path) -> list[dict]:
        return [
            {
                "text": record["text"],
                "label": sorted(
                    [start, last + 1, label]
                    for label, names in record["label"].items()
                    for places in names.values()
                    for start, last in places
                ),
            }
            for record in map(json.loads, path.read_bytes().splitlines())
        ]

    return _every_tenth_as_dev(records(train), records(test))
