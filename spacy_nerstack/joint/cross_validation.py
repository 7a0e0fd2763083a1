"""Models of parts of one corpus, fitted on spare cores, and the tuning that their folds give."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spacy_nerstack.features.word_vectors import WordVectors
from spacy_nerstack.joint.held_out import Fold, HeldOut
from spacy_nerstack.joint.model import Model
from spacy_nerstack.joint.tune import tune
from spacy_nerstack.kernels.cores import in_background
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.document_folds import DocumentFolds, select_docs


@dataclass
class CrossValidation:
    """Each model counts and learns its own Docs only, so nothing of its fold can reach it."""

    batch: Batch
    gold: Gold
    split: DocumentFolds
    fit_on: Callable[[Batch, Gold], Model]
    _started: dict[tuple[int, bytes], Callable[[], Model]] = field(default_factory=dict)
    _tuned: Model | None = None

    def start(self, learnt: np.ndarray) -> Callable[[], Model]:
        """Start to fit on the Docs that are marked. Returns a function that waits for the model."""
        if (key := (os.getpid(), learnt.tobytes())) not in self._started:
            corpus = select_docs(self.batch, self.gold, learnt.nonzero()[0])
            self._started[key] = in_background(lambda: self.fit_on(*corpus))
        return self._started[key]

    def start_folds(self) -> list[Callable[[], Model]]:
        return [self.start(self.split.folds != fold) for fold in range(self.split.n_held)]

    def tuned(self, model: Model, vectors: WordVectors | None) -> Model:
        """The model, with the weights and the calibration that suit the folds' predictions."""
        if self._tuned is None:
            models, corpus = [wait() for wait in self.start_folds()], (self.batch, self.gold)
            docs = [np.flatnonzero(self.split.folds == fold) for fold in range(len(models))]
            folds = [
                Fold.of(select_docs(*corpus, held)[0], own.schema, vectors)
                for own, held in zip(models, docs, strict=True)
            ]
            self._tuned = tune(models, HeldOut(*select_docs(*corpus, np.concatenate(docs)), folds))
        return model.tuned_as(self._tuned)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_started": {}}
