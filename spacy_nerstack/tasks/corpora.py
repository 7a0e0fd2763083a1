"""A public corpus as .spacy files, in one call."""

from pathlib import Path

from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.pipeline.reader import DEFAULT_OPTIONS, convert_files


def prepare_corpus(
    name: str,
    folder: str | Path,
    mirror: str | Path | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> dict[str, Path]:
    """Fetch and convert a corpus. Returns the paths of its train, dev and test files, by split."""
    corpus = fetch_corpus(name, Path(folder), mirror)
    paths = {split: Path(folder, f"{split}.spacy") for split in SPLITS}
    for split, path in paths.items():
        convert_files(Path(folder, split), path, corpus.lang, options)
    return paths
