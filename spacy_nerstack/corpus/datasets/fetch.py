"""Getting a public corpus, verified, into train, dev and test folders."""

import json
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pooch

from spacy_nerstack.corpus.datasets.catalogue import CORPORA, Download, PublicCorpus
from spacy_nerstack.corpus.datasets.unpack import Files
from spacy_nerstack.files.outputs import atomic_output, is_unedited

RECEIPT = "fetched.json"


def fetch_corpus(
    name: str, folder: Path, mirror: str | Path | None = None, configs: Sequence[Path] = ()
) -> PublicCorpus:
    """Fill `folder` with train/, dev/ and test/, and configs/ with the corpus's language set."""
    if name not in CORPORA:
        raise ValueError(f"There is no corpus {name!r}. Choose from {', '.join(CORPORA)}.")
    corpus = CORPORA[name]
    paths = [_obtain(download, folder / "downloads", mirror) for download in corpus.downloads]
    try:
        files = corpus.unpack(*paths)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{paths[0]} is damaged ({error}). Delete or replace it.") from None
    for config in configs:
        lang = f'lang = "{corpus.lang}"'.encode()
        files[f"configs/{config.name}"] = re.sub(rb"(?m)^lang = .*", lang, config.read_bytes())
    _write(files, folder)
    (folder / RECEIPT).write_text(json.dumps({"corpus": name, "lang": corpus.lang}) + "\n")
    return corpus


def _obtain(download: Download, cache: Path, mirror: str | Path | None) -> Path:
    if mirror:
        path = Path(mirror, download.name)
        if not path.is_file():
            raise ValueError(f"The mirror has no {path}. Its source is {download.url}")
        if download.sha256 and pooch.file_hash(str(path)) != download.sha256:
            raise ValueError(f"{path} is damaged: its SHA-256 is wrong. Replace it: {download.url}")
        return path
    try:
        return Path(pooch.retrieve(download.url, download.sha256, Path(download.name).name, cache))
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Could not download {download.url}: {error}\nTry again, or put the file at "
            f"DIR/{download.name} and pass --mirror DIR."
        ) from None


def _write(files: Files, folder: Path) -> None:
    parts = {name.split("/")[0] for name in files}
    with ExitStack() as stack:
        drafts = {
            part: stack.enter_context(atomic_output(folder / part, is_ours=is_unedited))
            for part in parts
        }
        for name, content in files.items():
            part, rest = name.split("/", 1)
            (drafts[part] / rest).parent.mkdir(parents=True, exist_ok=True)
            (drafts[part] / rest).write_bytes(content)
