"""The annotation that a saved pipeline was trained on."""

from collections.abc import Sequence
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.pipeline.reader import print_warning, read_gold


def read_training_data(
    nlp: Language, given: Sequence[Path], options: ReadOptions, splits: Sequence[str] = ("train",)
) -> tuple[list[Path], list[Doc]]:
    """The files given or else, if they are still there, those of the config's `paths`."""
    if given:
        return list(given), read_gold(given, nlp, options)
    paths: list[Path] = []
    for split in splits:
        named = nlp.config.get("paths", {}).get(split) or []
        own = list(map(Path, named if isinstance(named, list) else [named]))
        paths += own if all(path.exists() for path in own) else []
    if paths:
        try:
            return paths, read_gold(paths, nlp, notify=lambda message: None)
        except (ValueError, OSError) as error:
            print_warning(f"going on without the model's training data. {error}")
    return [], []
