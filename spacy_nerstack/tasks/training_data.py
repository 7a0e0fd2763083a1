"""The annotation that a saved pipeline was trained on, and which of a test's sentences it holds."""

from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.reader import print_warning, read_gold
from spacy_nerstack.sequences.copies import KnownText

# Form letters repeat a few sentences in any two samples, and will in use too.
_MIN_LEARNT_SHARE = 0.05


def read_training_data(
    nlp: Language, given: Sequence[Path], options: ReadOptions, splits: Sequence[str] = ("train",)
) -> tuple[list[Path], list[Doc]]:
    """The files given or else, if they are still there, those of the config's `paths`."""
    if given:
        return list(given), read_gold(given, nlp, options)
    return read_configured_data(nlp.config, nlp.path, nlp, splits)


def read_configured_data(
    config: Mapping[str, Any], folder: Path | None, nlp: Language, splits: Sequence[str]
) -> tuple[list[Path], list[Doc]]:
    """The data that a pipeline's config names, and its Docs. Both are empty if it is gone."""
    paths: list[Path] = []
    for split in splits:
        named = config.get("paths", {}).get(split) or []
        own = list(map(Path, named if isinstance(named, list) else [named]))
        if folder and [path.name for path in own] == [f"{split}.spacy"] and not own[0].exists():
            own = [folder.resolve().with_name(own[0].name)]  # The output of `train` was moved.
        paths += own if all(path.exists() for path in own) else []
    if paths:
        try:
            return paths, read_gold(paths, nlp, notify=lambda message: None)
        except (ValueError, OSError) as error:
            print_warning(f"going on without the model's training data. {error}")
    return [], []


def trained_taggers(nlp: Language) -> dict[str, Any]:
    """The components that have learnt their entities from some corpus, by name."""
    return {
        name: pipe
        for name, pipe in nlp.components
        if isinstance(pipe, Component)
        or (
            getattr(pipe, "is_trainable", False)
            and {"doc.ents", "doc.spans"} & set(nlp.get_pipe_meta(name).assigns)
        )
    }


class LearntText:
    """The sentences of some gold Docs that are in a model's training data too."""

    def __init__(self, gold: Sequence[Doc], training: Sequence[Doc]) -> None:
        self._batch = batch = read_docs(gold).batch
        self._known = KnownText(read_docs(training).batch) if training else None
        self._tokens = self._known.copies_in(batch) if self._known else np.zeros(len(batch), "?")

    def describe_overlap(self, *, by_sentence: bool) -> str:
        assert self._known is not None
        offsets = self._batch.sentences if by_sentence else self._batch.docs
        found, unit = self._known.has(self._batch, offsets), "sentences" if by_sentence else "texts"
        return f"Overlap: {found.sum():,} of {len(found):,} dev {unit} are also in train."

    def new_docs(self, gold: Sequence[Doc]) -> list[Doc]:
        """Those of the same Docs of which less than half is in the training data."""
        n_learnt = np.diff(np.append(0, self._tokens.cumsum())[self._batch.docs])
        return list(compress(gold, 2 * n_learnt < np.diff(self._batch.docs)))

    def count(self, outcome: Outcome) -> int:
        """How many gold entities lie in them, or 0 if those are too few to sway a score."""
        count = sum(map(self._holds, outcome.gold))
        return count if count >= _MIN_LEARNT_SHARE * len(outcome.gold) else 0

    def left_out(self, outcome: Outcome) -> Outcome:
        """The outcome of the other sentences, if these would sway it."""
        return outcome.only(lambda e: not self._holds(e)) if self.count(outcome) else outcome

    def _holds(self, entity: Entity) -> bool:
        return self._tokens.item(entity.start)
