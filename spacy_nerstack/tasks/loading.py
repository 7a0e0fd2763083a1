"""A saved pipeline, as the commands name and load it."""

from dataclasses import dataclass
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.util import get_package_path, import_file, is_package, load_config
from thinc.api import Config

from spacy_nerstack.files.outputs import checksum


@dataclass(frozen=True)
class SavedPipeline:
    name: str  # An installed package, a pipeline's folder, or the folder around a model-best.
    code: Path | None = None  # A Python file that registers the user's own functions.

    def load(self) -> Language:
        folder = self.folder()
        if self.code is not None:
            import_file("python_code", self.code)
        return spacy.load(self.name if is_package(self.name) else folder)

    def config(self) -> Config:
        # A package has its config in a subfolder.
        return load_config(min(self.folder().rglob("config.cfg"), key=lambda path: len(path.parts)))

    def absolute(self) -> SavedPipeline:
        """A copy with absolute paths, for processes that start in another folder."""
        name = self.name if is_package(self.name) else str(self.folder().resolve())
        return SavedPipeline(name, self.code and self.code.resolve())

    def checksum(self) -> str:
        """A hash that changes with any file of the pipeline, and with the user's code."""
        return "".join(
            checksum(path) for path in (self.folder(), self.code) if path and path.exists()
        )

    def folder(self) -> Path:
        """Where the pipeline's files are. Raises ValueError if the name stands for none."""
        if is_package(self.name):
            return get_package_path(self.name)
        for folder in (Path(self.name), Path(self.name, "model-best")):
            if (folder / "config.cfg").is_file() and (folder / "meta.json").is_file():
                return folder
        raise ValueError(
            f"{self.name} is not a pipeline's folder or an installed package. Give one that "
            "training has saved."
        )


def declared_labels(nlp: Language) -> list[str]:
    """Those of every component, in the pipeline's order."""
    return [label for labels in nlp.pipe_labels.values() for label in labels]
