"""Files as bytes, with .zip, .gz and .zst archives unpacked in memory, within fixed limits."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

MOST_UNPACKED_BYTES = 256 * 2**20  # for an archive, with the archives inside it
MOST_LINES = 10_000_000  # Reading takes about 500 bytes of memory for each.
MOST_MEMBERS = 100_000
MOST_LEVELS = 3
# By ending: a compressed file's first bytes, and what opens it.
COMPRESSED: dict[str, tuple[bytes, Any]] = {
    ".gz": (b"\x1f\x8b", gzip.open),
    ".zst": (b"\x28\xb5\x2f\xfd", zstd.open),
}

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying)(\.\w+)?|.*\.(md|conf)|thumbs\.db|desktop\.ini|~\$.*"
    # What Spark and Hugging Face leave beside their data.
    r"|_success|_(committed|started)_\d+|_(common_)?metadata|dataset_(infos?|dict)\.json",
    re.I,
)
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype"}  # zips that are one document
DAMAGED = zlib.error, gzip.BadGzipFile, zstd.ZstdError, EOFError


class NotData(Path):
    """A file such as a README, which lies among the annotation and is only listed as unread."""


class LoadedFile(NamedTuple):
    path: Path  # for a member, the archive's path and then its own: export.zip/ana.jsonl
    data: bytes

    @property
    def suffix(self) -> str:
        """The ending in lower case, without .gz or .zst."""
        return Path(unpacked_name(self.path.name.lower())).suffix


def unpacked_name(name: str) -> str:
    suffix = Path(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in COMPRESSED else name


def is_data(relative_path: Path | PurePosixPath) -> bool:
    """Whether a file in a folder or archive may be annotation, unlike READMEs and hidden files."""
    return not _is_hidden(relative_path) and not _NOT_DATA.fullmatch(relative_path.name)


def _is_hidden(relative_path: Path | PurePosixPath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in relative_path.parts)


def check_unpacked_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MOST_UNPACKED_BYTES:
        raise ValueError(
            f"{path} unpacks to more than {MOST_UNPACKED_BYTES // 2**20} MB, which is the limit. "
            "Unpack it yourself, or save it as several files."
        )


def open_inputs(path: Path) -> list[LoadedFile]:
    """The file itself or, if it is an archive, its data files in sorted order."""
    try:
        inputs = list(_Unpacker(path).unpack(LoadedFile(path, path.read_bytes()), 0))
    except (*DAMAGED, zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError(f"{path}: the archive is damaged or cut short ({error}).") from None
    if all(isinstance(file.path, NotData) for file in inputs):
        raise ValueError(f"{path}: the archive has no annotation files.")
    return inputs


class _Unpacker:
    """Counts what has come out of one file on disk, through all levels of archives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.n_bytes = self.n_members = self.n_lines = 0

    def unpack(self, file: LoadedFile, level: int) -> Iterator[LoadedFile]:
        if level > MOST_LEVELS:
            raise ValueError(f"{self.path}: archives are nested more than {MOST_LEVELS} deep.")
        if opener := next(
            (o for sign, o in COMPRESSED.values() if file.data.startswith(sign)), None
        ):
            with opener(io.BytesIO(file.data)) as stream:
                data = stream.read(MOST_UNPACKED_BYTES - self.n_bytes + 1)
            self._count(len(data), 1)
            yield from self.unpack(file._replace(data=data), level + 1)
        elif file.data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._unzip(file, level)
        else:
            self.n_lines += max(map(file.data.count, (b"\n", b"\r"))) if level else 0
            if self.n_lines > MOST_LINES:
                raise ValueError(
                    f"{self.path} unpacks to more than {MOST_LINES:,} lines, which is the limit. "
                    "Unpack it yourself, or save it as several files."
                )
            yield file

    def _unzip(self, file: LoadedFile, level: int) -> Iterator[LoadedFile]:
        with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
            members = {m.filename.replace("\\", "/").lstrip("/"): m for m in archive.infolist()}
            contents = {(member.filename, member.CRC) for member in archive.infolist()}
            if len(contents) > len(set(archive.namelist())):
                raise ValueError(
                    f"{file.path}: the archive has two different files of one name. Unpack it, "
                    "and keep the right one."
                )
            self._count(sum(member.file_size for member in members.values()), len(members))
            for member in members.values():
                # The other methods' decoders would not stop at the size that a member declares.
                if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
                    raise ValueError(
                        f"{file.path}: the archive is encrypted, or compressed by a method other "
                        "than Deflate. Unpack it first."
                    )
            if _OFFICE_PARTS & members.keys():
                yield file
                return
            for name in sorted(members, key=PurePosixPath):
                if name.endswith("/") or _is_hidden(PurePosixPath(name)):
                    continue
                if not is_data(PurePosixPath(name)):
                    yield LoadedFile(NotData(file.path, name), b"")
                    continue
                with archive.open(members[name]) as stream:
                    data = stream.read(members[name].file_size)
                yield from self.unpack(LoadedFile(file.path / name, data), level + 1)

    def _count(self, n_bytes: int, n_members: int) -> None:
        self.n_bytes += n_bytes
        self.n_members += n_members
        check_unpacked_size(self.path, self.n_bytes)
        if self.n_members > MOST_MEMBERS:
            raise ValueError(f"{self.path} has more than {MOST_MEMBERS:,} files. Unpack it first.")
