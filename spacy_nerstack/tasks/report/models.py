"""The models that a report is asked for: their names, training data and label mappings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spacy_nerstack.tasks.loading import SavedPipeline


@dataclass
class ReportedModel:
    name: str  # On the page.
    pipeline: SavedPipeline
    train: list[Path] = field(default_factory=list)  # If empty, its config may name the data.
    renames: dict[str, str] = field(default_factory=dict)  # The empty label drops an entity.

    def own_dev_set(self) -> Path:
        if not (path := self.pipeline.folder().with_name("dev.spacy")).is_file():
            raise ValueError(
                f"{self.name} has no dev.spacy from `train` beside it. Name an annotation file "
                "after it, to score on."
            )
        return path


def name_models(
    paths: Sequence[str], code: Path | None, train: Sequence[str], mappings: Sequence[str]
) -> list[ReportedModel]:
    """From the command's `[MODEL=]FILE` and `[MODEL:]FROM=TO,...`.

    What is given for one model takes the place of what is given for all.
    """
    names = short_names(paths)
    models = [
        ReportedModel(n, SavedPipeline(path, code)) for n, path in zip(names, paths, strict=True)
    ]
    shared_train: list[Path] = []
    for given in train:
        model, file = (None, given) if Path(given).exists() else _split(given, "=", models)
        if model is None and "=" in given and not Path(given).exists():
            raise ValueError(
                f"--train {given} is no file, and names none of the models: {', '.join(names)}."
            )
        (model.train if model else shared_train).append(Path(file))
    shared_renames: dict[str, str] = {}
    for given in mappings:
        model, pairs = _split(given, ":", models)
        for pair in pairs.split(","):
            old, equals, new = map(str.strip, pair.partition("="))
            if not old or not equals:
                raise ValueError(f"--map-labels has {pair!r}. Write FROM=TO, as in PERSON=PER.")
            if (model.renames if model else shared_renames).setdefault(old, new) != new:
                raise ValueError(f"--map-labels gives {old} two names. Keep one.")
    for model in models:
        model.train = model.train or shared_train
        model.renames = shared_renames | model.renames
        model.pipeline = model.pipeline.absolute()
    return models


def short_names(paths: Sequence[str]) -> list[str]:
    """Just enough of each path to tell them apart, since the page may be passed on."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100
    parts = [part[:-1] if part[-1] == "model-best" else part for part in parts]
    depth = 1
    while len({part[-depth:] for part in parts}) < len(set(parts)):
        depth += 1
    return [Path(*part[-depth:]).as_posix() for part in parts]


def _split(
    given: str, separator: str, models: Sequence[ReportedModel]
) -> tuple[ReportedModel | None, str]:
    """The model that `given` begins with, by its path or its name on the page, and the rest."""
    for place in (i for i, character in enumerate(given) if character == separator):
        for model in models:
            if Path(given[:place]) in (Path(model.name), Path(model.pipeline.name)):
                return model, given[place + 1 :]
    return None, given
