"""The output folder of a run. It changes only once training has ended well."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spacy.util import load_config
from thinc.api import Config

from spacy_nerstack.files import drafts
from spacy_nerstack.files.outputs import atomic_output, check_output, file_checksum

MODELS = ("model-best", "model-last")
_CONFIG, _DATA = "config.cfg", ("train.spacy", "dev.spacy")
_CHECKSUM_FILE = "checksum"
_CONFIG_HEADING = "# Written by spacy nerstack train."
_CONFIG_ENDING = b"\n# Checksum, by which the command tells that this file was edited: "


def data_paths(folder: Path | None) -> dict[str, str | None]:
    """The config's `paths` for the data in a folder."""
    names = ("train", "dev")
    return {name: str(folder.resolve() / f"{name}.spacy") if folder else None for name in names}


def check_folder(output: Path, inputs: Sequence[Path]) -> None:
    """Training replaces things in its folder, so they must be those of an earlier run."""
    check_output(output / _CONFIG, is_ours=Path.exists)
    if output.is_file():
        raise ValueError(f"--output {output} is a file. Name a folder.")
    replaced = [output / name for name in (_CONFIG, *_DATA, *MODELS)]
    for path in inputs:
        if output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"--output {output} lies in the input {path}. Choose another folder.")
        if any(path.resolve().is_relative_to(place.resolve()) for place in replaced):
            raise ValueError(f"{path} is an input and would be replaced. Choose another --output.")
    for path in replaced:
        if path.exists() and not _is_ours(path):
            raise ValueError(
                f"{path} is not from this command, or was changed since. Move it, or choose "
                "another --output."
            )
        check_output(path, is_ours=Path.exists)


@contextmanager
def draft_folder(output: Path, config: Config, note: str = "") -> Iterator[Path]:
    """Yield a folder to fill with the data and the models, which then take their places.

    `note` ends the first line of the config. Data that only an earlier run had is removed.
    """
    output.mkdir(parents=True, exist_ok=True)
    drafts.remove_dead_drafts(output)
    with drafts.draft_folder(output) as draft:
        yield draft
        data = [name for name in _DATA if (draft / name).exists()]
        heading = f"{_CONFIG_HEADING}{note}\n#   spacy train config.cfg --output DIR\n\n"
        text = _pointing_to(output, config).to_str(interpolate=False)
        body = f"{heading}{text}\n".encode() + b"".join(_data_line(draft / name) for name in data)
        (draft / _CONFIG).write_bytes(_with_checksum(body))
        for model in (draft / name for name in MODELS):
            saved = _pointing_to(output, load_config(model / "config.cfg"))
            saved.to_disk(model / "config.cfg", interpolate=False)
            (model / _CHECKSUM_FILE).write_text(_checksum(model))
        unused = [output / name for name in _DATA if name not in data]
        # All are checked before any is replaced. The last to be entered is the first to move, so
        # the old config, which vouches for the old data, goes last.
        with ExitStack() as stack:
            for name in (_CONFIG, *data, *MODELS):
                replacing = atomic_output(output / name, is_ours=_is_ours, private=name in data)
                shutil.move(draft / name, stack.enter_context(replacing))
            for path in unused:
                check_output(path, is_ours=_is_ours)
            for path in unused:
                path.unlink(missing_ok=True)


def _pointing_to(folder: Path, config: Config) -> Config:
    config["paths"].update(data_paths(folder))
    return config


def _with_checksum(config: bytes) -> bytes:
    return config + _CONFIG_ENDING + hashlib.sha256(config).hexdigest()[:16].encode() + b"\n"


def _data_line(path: Path) -> bytes:
    """The comment by which the config vouches for a file of data."""
    return b"\n# Checksum of %s: %s" % (path.name.encode(), file_checksum(path)[:16])


def _is_ours(path: Path) -> bool:
    if path.name not in MODELS:
        config = path.with_name(_CONFIG)
        text = config.read_bytes() if config.is_file() else b""
        if path.name in _DATA:
            return path.is_file() and _data_line(path) in text
        return text == _with_checksum(text.rpartition(_CONFIG_ENDING)[0])
    stamp = path / _CHECKSUM_FILE
    return stamp.is_file() and stamp.read_bytes() == _checksum(path).encode()


def _checksum(model: Path) -> str:
    """Tells a model as we saved it from one that was trained, added to or saved over since."""
    digest = hashlib.sha256()
    for file in sorted(model.rglob("*")):
        if file.is_file() and file != model / _CHECKSUM_FILE and not file.name.startswith("."):
            with file.open("rb") as data:
                digest.update(hashlib.file_digest(data, "sha256").digest())
    return digest.hexdigest()
