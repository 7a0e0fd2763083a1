"""One model's course of training: new labels as they come, held-out data, and the lazy result."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.clusters import WordVectors
from spacy_nerstack.joint.graph import Graph, Structure
from spacy_nerstack.joint.training.trainer import Learner, Trainer
from spacy_nerstack.lattice.calibration import Calibration, fit_calibration
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold

_MIN_ENTITIES_FOR_SLICE = 500
_PASSES_WITHOUT_SLICE = 6


class HeldOut(NamedTuple):
    batch: Batch
    gold: Gold
    folds: np.ndarray | None = None  # Set if this is the corpus, and only a slice is held out.


class Course:
    def __init__(
        self,
        structure: Structure,
        learner: Learner,
        seed: int,
        result: tuple[Graph, Calibration] | None = None,
    ) -> None:
        self.structure = structure
        self.learner = learner
        self.seed = seed
        self.held_out: HeldOut | None = None
        self.has_learnt = result is not None
        self._graph = result[0] if result else None
        self._calibration = result[1] if result else Calibration()
        self._trainer: Trainer | None = None
        self._tokens_learnt = 0

    def hold_out_slice(self, batch: Batch, gold: Gold) -> None:
        """Without other held-out data, keep a tenth of the corpus out of the first passes.

        The calibration is fitted on it then, after which it is learnt like the rest.
        """
        in_slice = batch.spread(self._in_slice(batch))
        if len(gold.spans) >= _MIN_ENTITIES_FOR_SLICE and in_slice.any():
            spans, known = gold.spans[in_slice[gold.spans[:, 0]]], gold.known & in_slice
            folds = self.structure.attributes.resources.folds_of(batch)
            self.held_out = HeldOut(batch, replace(gold, spans=spans, known=known), folds)

    def _in_slice(self, batch: Batch) -> np.ndarray:
        """Ten stretches of Docs: spread, so that no file is lost whole, yet mostly new articles."""
        return self.structure.attributes.resources.parts_of(batch, 100) % 10 == 6

    def learn(self, batch: Batch, gold: Gold, vectors: WordVectors | None) -> float:
        if not len(batch):
            return 0.0
        old = self.structure
        pos_labels = gold.pos_labels if old.design.pos_features else ()
        if (gold.labels, pos_labels) != (old.labels, old.pos_labels):
            self.structure = Structure(
                old.design, old.attributes.resources, gold.labels, pos_labels
            )
            self._graph = self._trainer.freeze() if self._trainer else self._graph
            self._trainer = None
        if self._trainer is None:
            self._trainer = Trainer(self.structure, self.learner, self.seed, self._graph)
        attributes = self.structure.attributes
        attributes.resources.vocabulary.update(dict.fromkeys(batch.strings))
        folds = attributes.resources.folds_of(batch)
        sliced = self.held_out if self.held_out and self.held_out.folds is not None else None
        docs = ~self._in_slice(batch) if sliced else np.ones(len(folds), np.bool_)
        passes = self.learner.passes
        if len(folds) >= attributes.resources.docs.size:
            passes = min(max(passes, self.learner.min_tokens // len(batch)), 3 * passes)
        values = attributes.of_batch(batch, vectors, folds)
        loss = self._trainer.learn(batch, gold, values, docs, passes)
        self._graph, self.has_learnt = None, True
        self._tokens_learnt += passes * len(batch)
        if sliced and self._tokens_learnt >= _PASSES_WITHOUT_SLICE * len(sliced.batch):
            self.result(vectors)
            self.held_out = None
        return loss

    def result(self, vectors: WordVectors | None) -> tuple[Graph, Calibration]:
        """The graph and its calibration, made anew if anything was learnt since the last call."""
        if self._graph is None:
            assert self._trainer is not None
            graph = self._trainer.freeze()
            if self.held_out is not None:
                self._calibration = _calibrate(graph, self.held_out, vectors)
            self._graph = graph
        return self._graph, self._calibration

    def __getstate__(self) -> dict[str, Any]:
        """Pickles go to other processes for tagging; they go on training as a saved model does."""
        if self._graph is None:
            return vars(self)
        return {**vars(self), "_trainer": None, "held_out": None}


def _calibrate(graph: Graph, held_out: HeldOut, vectors: WordVectors | None) -> Calibration:
    batch, gold, folds = held_out
    allowed = bilou.allow_any(len(batch), graph.structure.layout.n_tags)
    spans = graph.tag(batch, allowed, vectors, folds).spans
    # A label that the held-out data lacks was added after it was read, and cannot be judged.
    return fit_calibration(spans.only(spans.bounds[:, 2] < len(gold.labels)), batch, gold)
