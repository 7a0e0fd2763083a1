"""The annotation that a saved pipeline was trained on."""

from collections.abc import Sequence
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.pipeline.reader import print_warning, read_gold


def read_training_data(
    nlp: Language, given: Sequence[Path], options: ReadOptions
) -> tuple[list[Path], list[Doc]]:
    """The files given or else, if they are still there, those of the config's `paths.train`."""
    if given:
        return list(given), read_gold(given, nlp, options)
    named = nlp.config.get("paths", {}).get("train") or []
    paths = list(map(Path, named if isinstance(named, list) else [named]))
    if paths and all(path.exists() for path in paths):
        try:
            return paths, read_gold(paths, nlp, notify=lambda message: None)
        except (ValueError, OSError) as error:
            print_warning(f"going on without the model's training data. {error}")
    return [], []
