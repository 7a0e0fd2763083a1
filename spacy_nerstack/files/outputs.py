"""The one rule by which every command writes files, and prints its users' words.

An output appears whole or not at all. It never replaces an input, a read-only file, or anything
that the command does not recognise as its own work. What it replaces keeps its mode and owner, and
a new output is closed to those who cannot read its inputs.
Streams such as /dev/stdout are added to, and a URL is never taken for a local path.
"""

import hashlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from spacy_nerstack.files.drafts import draft_folder, remove_dead_drafts, scratch_folder
from spacy_nerstack.files.folders import files_under

STDOUT = Path("-")

IsOurs = Callable[[Path], bool]

# Control codes, line separators, lone surrogates, and the marks that reorder text on the screen.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_URL_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")  # One letter would be a Windows drive.
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


def printable(text: object, *, keep: str = "") -> str:
    r"""The text with its control codes spelt out, as in `\x1b`, except for those in `keep`."""
    return _UNPRINTABLE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], str(text))


def is_unedited(path: Path, record: Path | None = None) -> bool:
    """Whether a file or folder is as we wrote it: the one way in which we know our own output.

    As `is_ours`, it has `atomic_output` keep the output's checksum in a hidden file beside it.
    A caller that keeps the checksum in a `record` of its own names that.
    """
    try:
        recorded = (record or _checksum_file(path)).read_text(errors="replace")
        return checksum(path) in recorded
    except OSError:
        return False


def refuse_url(path: Path) -> None:
    if len(path.parts) > 1 and _URL_SCHEME.fullmatch(path.parts[0]):
        url = f"{path.parts[0]}//{'/'.join(path.parts[1:])}"
        raise ValueError(f"{url} is a URL. Name a local or mounted path.")


def check_output(path: Path, inputs: Iterable[Path] = (), is_ours: IsOurs | None = None) -> None:
    """Raise ValueError if `path` may not be written. Call it before slow work, to fail early.

    `is_ours` is `is_unedited`, or `Path.exists` for a working file that no user edits. Without it,
    only an empty file or folder is replaced.
    """
    refuse_url(path)
    if not path.exists():
        return
    for source in filter(Path.exists, map(Path, inputs)):
        if path.is_file() and path.samefile(source):
            raise ValueError(f"{path} is also an input. Choose another name for the output.")
        if path.is_dir() and source.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"{path} holds the input {source}. Choose another output.")
    if _is_stream(path):
        return
    if not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        raise ValueError(f"{path} is read-only. Choose another name for the output.")
    if is_ours and is_ours(path):
        return
    for folder in path.resolve().parents:
        if (folder / "config.cfg").is_file() and (folder / "meta.json").is_file():
            raise ValueError(f"{path} is part of the pipeline {folder}. Choose another output.")
    if any(path.iterdir()) if path.is_dir() else path.stat().st_size:
        reason = "is not as this command wrote it" if is_ours else "may hold corrections"
        raise ValueError(f"{path} exists, and {reason}. Move it, or write elsewhere.")


@contextmanager
def atomic_output(
    path: Path,
    inputs: Collection[Path] = (),
    is_ours: IsOurs | None = None,
    *,
    private: bool = False,
    tidy: bool = True,
) -> Iterator[Path]:
    """Yield a path at which to make a file or a folder. It becomes `path` if no error is raised.

    See `check_output` for what may be replaced. A `private` output is its owner's alone. `tidy`
    removes dead runs' drafts beside it, which a writer of many files should do once instead.
    """
    path = Path(path)
    check_output(path, inputs, is_ours)
    if _is_stream(path):
        with scratch_folder() as scratch:
            yield (draft := scratch / path.name)
            with draft.open("rb") as data, _open_stream(path) as stream:
                shutil.copyfileobj(data, stream)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if tidy:
        remove_dead_drafts(target.parent)
    with draft_folder(target.parent) as scratch:
        yield (draft := scratch / target.name)
        check_output(path, (), is_ours)  # It may have been made or edited during a long run.
        if is_ours is is_unedited:
            _keep_checksum(target, draft)
        if target.exists():
            _take_over_access(target, draft)
        else:
            _close_like_inputs(target, draft, inputs)
        if private:
            draft.chmod(draft.stat().st_mode & stat.S_IRWXU)
        _replace(target, draft)


@contextmanager
def open_output(
    path: Path, inputs: Collection[Path] = (), is_ours: IsOurs | None = None
) -> Iterator[IO[bytes]]:
    """Like `atomic_output`, but yield an open file. Streams, and `-`, get bytes as they come."""
    if path == STDOUT:
        check_output(Path("/dev/stdout"), inputs)  # With `>> input`, the run would never end.
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif _is_stream(path):
        check_output(path, inputs)
        with _open_stream(path) as stream:
            yield stream
    elif path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file for the output.")
    else:
        with atomic_output(path, inputs, is_ours) as draft, draft.open("wb") as file:
            yield file


def write_words(file: IO[bytes], lines: bytes) -> None:
    """Write and flush UTF-8 that quotes users' words. A terminal gets no control codes."""
    file.write(
        printable(lines.decode(errors="replace"), keep="\n\t").encode() if file.isatty() else lines
    )
    file.flush()


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of the names and checksums of the files under a folder."""
    if path.is_dir():
        files = (file for file in files_under(path) if file.suffix != ".pyc" and file.exists())
        listing = repr([(file.relative_to(path).parts, checksum(file)) for file in files])
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()


def _checksum_file(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.nerstack")


def _keep_checksum(target: Path, draft: Path) -> None:
    """Record the draft's checksum and the earlier output's, which a crash may leave in place."""
    files = [draft, target] if target.exists() else [draft]
    with suppress(OSError):  # As with a name that is too long. A rerun then keeps the output.
        _checksum_file(draft).write_text("".join(f"{checksum(file)}\n" for file in files))
        _checksum_file(draft).replace(_checksum_file(target))


def _take_over_access(target: Path, draft: Path) -> None:
    if target.is_dir() != draft.is_dir():
        found, wanted = ("folder", "file") if target.is_dir() else ("file", "folder")
        raise ValueError(f"{target} is a {found}. Name a {wanted} for the output.")
    old = target.stat()
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # Only root may give a file away.
                os.chown(draft, owner, group)
    draft.chmod(stat.S_IMODE(old.st_mode))


def _close_like_inputs(target: Path, draft: Path, inputs: Iterable[Path]) -> None:
    """Shut out the group and others where an input does, or a folder that is around it alone."""
    files = {source.resolve() for source in map(Path, inputs) if source.is_file()}
    folders = {folder for file in files for folder in file.parents}.difference(target.parents)
    own = draft.stat()
    mode = stat.S_IMODE(own.st_mode)
    for path in files | folders:
        status, needed = path.stat(), stat.S_IXOTH if path in folders else stat.S_IROTH
        if not status.st_mode & needed:
            is_for_group = status.st_gid == own.st_gid and status.st_mode & needed << 3
            mode &= ~(stat.S_IRWXO if is_for_group else stat.S_IRWXO | stat.S_IRWXG)
    if mode != stat.S_IMODE(own.st_mode):
        draft.chmod(mode)


def _replace(target: Path, draft: Path) -> None:
    if not target.is_dir():
        draft.replace(target)
        return
    # No system call replaces a full folder. The old one moves aside, and back on any failure.
    aside = draft.with_name(f"{draft.name}.old")
    try:
        target.rename(aside)
        draft.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)


def _descriptor(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout stands for."""
    name = str(path.absolute())
    if match := _DESCRIPTOR.fullmatch(name):
        return int(match[1])
    if name not in _STANDARD_STREAMS and path.is_symlink() and path.exists():
        return _descriptor(path.parent / path.readlink())
    return _STANDARD_STREAMS.get(name)


def _is_stream(path: Path) -> bool:
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or _descriptor(path) is not None


def _open_stream(path: Path) -> IO[bytes]:
    # Opening /dev/stdout by name would lose the shell's place in a redirected file.
    descriptor = _descriptor(path)
    return path.open("ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
