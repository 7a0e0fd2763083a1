"""A model across calls to `update`: new labels as they come, held-out data, and the lazy result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from spacy_nerstack.features.clusters import WordVectors
from spacy_nerstack.joint.emissions import HeldOut, Inputs
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.training.held_out import HeldOutSlice
from spacy_nerstack.joint.training.nested import (
    NestedTrainer,
    count_inner_levels,
    fit_nested_calibration,
    right_inner_tags,
)
from spacy_nerstack.joint.training.problem import Learner
from spacy_nerstack.joint.training.trainer import TrainedGraph, Trainer, right_tags, token_weights
from spacy_nerstack.joint.tune import choose_scale
from spacy_nerstack.lattice.calibration import Calibration, fit_calibration
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold

_MIN_ENTITIES_FOR_SLICE = 500
_PASSES_WITHOUT_SLICE = 6
# For want of held-out data: about the middle of the curves fitted on news and applied tasks.
_USUAL_CALIBRATION = Calibration(slope=0.6, intercept=-0.3, cutoff=0.33)


class JointModel(NamedTuple):
    """All that is saved of a joint tagger."""

    trained: TrainedGraph
    calibration: Calibration
    inner_correction: Calibration = Calibration()  # See `fit_nested_calibration`.
    scale: float = 1.0  # Of all weights, unless there is an encoder: see `choose_scale`.


class Encoder(Protocol):
    """A model that learns beside the sparse one, and adds to its scores in tagging."""

    def learn(self, batch: Batch, right: Mapping[str, bilou.Allowed], weights: np.ndarray) -> None:
        """From each chain's right tags, and how much each token counts."""

    def added_to(self, graph: FactorGraph, held_out: HeldOut | None) -> FactorGraph:
        """The graph that tags."""


class TrainingState:
    def __init__(
        self,
        schema: GraphSchema,
        learner: Learner,
        seed: int,
        start: JointModel | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self.schema, self.learner, self.seed = schema, learner, seed
        self.held_out: tuple[Batch, Gold] | None = None  # What confidence is calibrated on.
        self.slice: HeldOutSlice | None = None  # Set while that is a part of the corpus.
        self.has_learnt = start is not None
        self._trained = start.trained if start else None
        self._calibration = start.calibration if start else _USUAL_CALIBRATION
        self._inner_correction = start.inner_correction if start else Calibration()
        self._scale = start.scale if start else 1.0
        self.encoder = encoder
        self._graph: FactorGraph | None = None
        self._trainer: Trainer | None = None
        self._tokens_learnt = 0

    def hold_out_slice(self, batch: Batch, gold: Gold) -> None:
        """Without other held-out data, keep a tenth of the corpus out of the first passes.

        The calibration is fitted on it then, after which it is learnt like the rest.
        """
        if len(gold.spans) >= _MIN_ENTITIES_FOR_SLICE:
            held = HeldOutSlice(batch, gold)
            if (tokens := held.tokens(batch, gold)).any():
                spans, known = gold.spans[tokens[gold.spans[:, 0]]], gold.known & tokens
                inner = gold.inner[tokens[gold.inner[:, 0]]]
                self.slice = held
                self.held_out = batch, replace(gold, spans=spans, known=known, inner=inner)

    def learn(self, batch: Batch, gold: Gold, vectors: WordVectors | None) -> float:
        """Returns the loss."""
        if not len(batch):
            return 0.0
        trainer, resources = self._trainer_for(gold), self.schema.resources
        learnt = ~self.slice.tokens(batch, gold) if self.slice else None
        batch = resources.line_starts.apply(batch, bilou.allow_gold(batch, gold))
        resources.vocabulary |= resources.common_strings(batch, gold.documents)
        folds, passes = resources.folds_of(batch), self.learner.passes
        if len(folds) >= resources.n_docs:
            passes = min(max(passes, self.learner.min_tokens // len(batch)), 3 * passes)
        loss = trainer.learn(Inputs(batch, vectors, folds), gold, passes, learnt)
        if self.encoder:
            weights = token_weights(batch, gold) * (True if learnt is None else learnt)
            inner = right_inner_tags(batch, gold, self.schema.n_inner_levels)
            self.encoder.learn(batch, right_tags(self.schema, batch, gold) | inner, weights)
        self._trained, self._graph, self.has_learnt = None, None, True
        self._tokens_learnt += passes * len(batch)
        if self.slice and self._tokens_learnt >= _PASSES_WITHOUT_SLICE * self.slice.corpus_size:
            self.model(vectors)
            self.held_out = self.slice = None
        return loss

    def model(self, vectors: WordVectors | None) -> JointModel:
        """The graph and its calibration, made anew if anything was learnt since the last call."""
        if self._trained is None:
            assert self._trainer is not None
            self._trained = self._trainer.freeze()
        if self._graph is None:
            graph = self._trained.graph
            held_out = self._ready_for_tagging(*self.held_out, vectors) if self.held_out else None
            if self.encoder:
                graph = self.encoder.added_to(graph, held_out)
            else:
                if held_out:
                    self._scale = choose_scale(graph, held_out, self._scale)
                graph = graph.scaled(self._scale)
            if held_out:
                self._calibrate(graph, *held_out)
            self._graph = graph
        return JointModel(self._trained, self._calibration, self._inner_correction, self._scale)

    def graph(self, vectors: WordVectors | None) -> FactorGraph:
        """The graph that tags: the model's, with the encoder if there is one."""
        self.model(vectors)
        assert self._graph is not None
        return self._graph

    def _trainer_for(self, gold: Gold) -> Trainer:
        """New labels or levels need more weights, so training goes on from the averaged ones."""
        old, start = self.schema, self._trained
        pos_labels = gold.pos_labels if old.config.pos_features else ()
        shape = gold.labels, pos_labels, max(old.n_inner_levels, count_inner_levels(gold))
        if shape != (old.labels, old.pos_labels, old.n_inner_levels):
            self.schema = GraphSchema(old.config, old.resources, *shape, old.inner_features)
            start, self._trainer = self._trainer.freeze() if self._trainer else start, None
        if self._trainer is None:
            kind = NestedTrainer if self.schema.n_inner_levels else Trainer
            self._trainer = kind(self.schema, self.learner, self.seed, start)
        return self._trainer

    def _ready_for_tagging(self, batch: Batch, gold: Gold, vectors: WordVectors | None) -> HeldOut:
        resources = self.schema.resources
        allowed = bilou.allow_any(len(batch), self.schema.layout.n_tags)
        batch = resources.line_starts.apply(batch, allowed)
        folds = resources.folds_of(batch) if self.slice else None
        inputs = Inputs(batch, vectors, folds).with_values(self.schema.attributes)
        return HeldOut(inputs, allowed, gold)

    def _calibrate(
        self, graph: FactorGraph, inputs: Inputs, allowed: bilou.Allowed, gold: Gold
    ) -> None:
        tagging, rest = graph.tag(inputs, allowed), (inputs.batch, gold, _USUAL_CALIBRATION)
        if tagging.levels is None:
            self._calibration = fit_calibration(tagging.spans, *rest)
        else:
            self._calibration, self._inner_correction = fit_nested_calibration(tagging, *rest)

    def __getstate__(self) -> dict[str, Any]:
        """Pickles go to other processes for tagging; they go on training as a saved model does."""
        if self._trained is None:
            return vars(self)
        return {**vars(self), "_trainer": None, "held_out": None, "slice": None}
