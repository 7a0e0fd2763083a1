"""A public corpus as .spacy files, on the tokens that `train` would choose for it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spacy_nerstack.corpus.datasets.fetch import RECEIPT, fetch_corpus
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.corpus.files import Notify, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER
from spacy_nerstack.files.outputs import atomic_output, is_unedited
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS, tokenizer_only
from spacy_nerstack.tasks.summary import describe
from spacy_nerstack.tasks.train.config import Plan
from spacy_nerstack.tasks.train.data import read_data


def _quietly(message: str) -> None:
    pass


def prepare_corpus(
    name: str,
    folder: str | Path,
    mirror: str | Path | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> dict[str, Path]:
    """Fetch and convert a corpus. Returns the paths of its train, dev and test files, by split."""
    fetch_corpus(name, Path(folder), mirror)
    convert_corpus(Path(folder), options)
    return {split: Path(folder, f"{split}.spacy") for split in SPLITS}


def convert_corpus(
    folder: Path, options: ReadOptions = DEFAULT_OPTIONS, show: Notify = _quietly
) -> None:
    """Convert what `fetch` wrote. If it needs the fine tokenizer, name that in its configs."""
    lang = json.loads((folder / RECEIPT).read_text())["lang"]
    sources = {split: folder / split for split in SPLITS}
    tokenizer = convert_splits(sources, folder, lang, options, show)
    if tokenizer["@tokenizers"] == FINE_TOKENIZER and (configs := folder / "configs").is_dir():
        setting = rf"\1tokenizer = {json.dumps(tokenizer)}\n".encode()
        with atomic_output(configs, is_ours=is_unedited) as draft:
            for config in configs.copy(draft).glob("*.cfg"):
                text = re.sub(
                    rb"(?m)^(lang = .*\n)(tokenizer = .*\n)?", setting, config.read_bytes()
                )
                config.write_bytes(text)


def convert_splits(
    sources: Mapping[str, Path],
    folder: Path,
    lang: str,
    options: ReadOptions = DEFAULT_OPTIONS,
    show: Notify = _quietly,
) -> dict[str, Any]:
    """Write SPLIT.spacy for each source. Returns the config of the tokenizer that suits `train`."""
    nlp = tokenizer_only(lang)
    train, _ = read_data(
        list_files(sources["train"]), [], Plan(nlp.config, nlp, True), options, show
    )
    for split, source in sources.items():
        data = train if split == "train" else train.alike(list_files(source), options)
        with atomic_output(folder / f"{split}.spacy", is_ours=is_unedited) as draft:
            save_docs(data.docs(), draft)
        show(f"{split}: {describe(data.texts)}")
    return train.choice.block or dict(nlp.config["nlp"]["tokenizer"])
