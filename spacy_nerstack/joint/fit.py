"""From annotated batches to a `Model`: count the corpus, then learn.

    schema = count_corpus(config, batch, gold, settings)
    corpus = training_batch(schema, batch, gold, settings.learner)
    model = fit(schema, [corpus] * 3, settings)

For cross-validation, extract the features once with `corpus.with_features(schema)`, and fit each
fold on `corpus._replace(learnt=its_tokens)`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import CLUSTER_ATTRIBUTES
from spacy_nerstack.features.clusters import Clusters, WordVectors
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.joint.emissions import Inputs
from spacy_nerstack.joint.model import Model, WeightedPart
from spacy_nerstack.joint.parts import EmissionPart
from spacy_nerstack.joint.schema import GraphConfig, GraphSchema
from spacy_nerstack.joint.training.nested import NestedTrainer, count_inner_levels, right_inner_tags
from spacy_nerstack.joint.training.problem import Learner
from spacy_nerstack.joint.training.trainer import SizeLimit, Trainer, right_tags, token_weights
from spacy_nerstack.joint.weighting import USUAL_WEIGHTS
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.line_starts import LineStarts


@dataclass(frozen=True)
class FitSettings:
    learner: Learner
    seed: int = 0
    parts: Sequence[EmissionPart] = ()  # Untrained ones.
    size_limit: SizeLimit | None = None  # Of the model. Training keeps twice as many features.


class TrainingBatch(NamedTuple):
    inputs: Inputs
    gold: Gold
    passes: int = 1
    learnt: np.ndarray | None = None  # For each token, whether to learn from it. None is all.
    vocabulary: frozenset[str] = frozenset()  # The words that may be saved as text.

    def with_features(self, schema: GraphSchema) -> TrainingBatch:
        return self._replace(inputs=self.inputs.with_values(schema.attributes))


def with_pos_in_order(gold: Gold, config: GraphConfig) -> Gold:
    """The gold without POS, or with the commonest tags first, which get weights of their own."""
    if not config.pos_features or not gold.pos_labels:
        return replace(gold, pos_labels=(), pos=np.full_like(gold.pos, -1))
    order = np.argsort(-np.bincount(gold.pos[gold.pos >= 0]), kind="stable")
    numbers = np.append(order.argsort(), -1).astype(np.int32)
    return replace(gold, pos_labels=tuple(gold.pos_labels[i] for i in order), pos=numbers[gold.pos])


def count_corpus(
    config: GraphConfig,
    batch: Batch,
    gold: Gold,
    settings: FitSettings,
    vectors: WordVectors | None = None,
    **tables: Any,
) -> GraphSchema:
    """The schema for a corpus: its labels, and the counts that features read.

    `tables` are the user's `word_lists` and `analyser`, as `Resources` has them.
    """
    line_starts = LineStarts.learn(batch, gold)
    lined = line_starts.apply(batch, bilou.allow_gold(batch, gold))
    resources = Resources.count(lined, gold, line_starts=line_starts, **tables)
    if vectors and config.attributes & set(CLUSTER_ATTRIBUTES):
        resources.clusters = Clusters.fit(vectors, resources.masked(batch).words, settings.seed)
    if not settings.learner.caseless_share:  # Its features for such text would stay untrained.
        resources.case_model = None
    return GraphSchema(config, resources, gold.labels, gold.pos_labels)


def training_batch(
    schema: GraphSchema,
    batch: Batch,
    gold: Gold,
    learner: Learner,
    vectors: WordVectors | None = None,
) -> TrainingBatch:
    """Some or all of the corpus, ready to be learnt. `gold` numbers its labels as `schema` does."""
    resources = schema.resources
    batch = resources.line_starts.apply(batch, bilou.allow_gold(batch, gold))
    folds, passes = resources.folds_of(batch), learner.passes
    if len(folds) >= resources.n_docs:
        passes = min(max(passes, learner.min_tokens // len(batch)), 3 * passes)
    vocabulary = frozenset(resources.common_strings(batch, gold.documents))
    return TrainingBatch(Inputs(batch, vectors, folds), gold, passes, None, vocabulary)


def fit(schema: GraphSchema, batches: Iterable[TrainingBatch], settings: FitSettings) -> Model:
    """A model that has learnt from the batches in turn, and is yet to be tuned."""
    fitting = Fitting(schema, settings)
    for batch in batches:
        fitting.learn(batch)
    return fitting.model()


class Fitting:
    """The weights while they change, for a caller whose batches come one at a time."""

    def __init__(
        self, schema: GraphSchema, settings: FitSettings, start: Model | None = None
    ) -> None:
        self.schema, self.settings, self._start = schema, settings, start
        parts = [own.part for own in start.parts] if start else settings.parts
        self._part_learners = [part.learner(settings.seed) for part in parts]
        self._vocabulary = set(start.vocabulary if start else ())
        self._trainer: Trainer | None = None

    def learn(self, batch: TrainingBatch) -> float:
        """Learn from a batch, which may bring new labels. Returns the loss."""
        inputs, gold, passes, learnt, vocabulary = batch
        trainer = self._trainer_for(gold)
        loss = trainer.learn(inputs, gold, passes, learnt)
        if limit := self.settings.size_limit:
            trainer.limit_size(limit, slack=2)
        for learner in self._part_learners:
            right = right_tags(self.schema, inputs.batch, gold)
            right |= right_inner_tags(inputs.batch, gold, self.schema.n_inner_levels)
            weights = token_weights(inputs.batch, gold) * (True if learnt is None else learnt)
            learner.learn(inputs.batch, right, weights)
        self._vocabulary |= vocabulary
        return loss

    def model(self, previous: Model | None = None) -> Model:
        """The model of all that has been learnt, tuned as `previous` was."""
        assert self._trainer is not None
        if limit := self.settings.size_limit:
            self._trainer.limit_size(limit, slack=1)
        trained = self._trainer.freeze()
        if previous is None:
            untrained = tuple(map(WeightedPart, self.settings.parts))
            previous = Model(trained, untrained, USUAL_WEIGHTS.sparse if untrained else 1.0)
        parts = tuple(
            own._replace(part=learner.fitted(own.part, self.schema))
            for own, learner in zip(previous.parts, self._part_learners, strict=True)
        )
        return replace(
            previous, trained=trained, parts=parts, vocabulary=frozenset(self._vocabulary)
        )

    def _trainer_for(self, gold: Gold) -> Trainer:
        """The trainer, or for new labels or levels a wider one that starts from its average."""
        old, start = self.schema, self._start.trained if self._start else None
        pos_labels = gold.pos_labels if old.config.pos_features else ()
        shape = gold.labels, pos_labels, max(old.n_inner_levels, count_inner_levels(gold))
        if shape != (old.labels, old.pos_labels, old.n_inner_levels):
            self.schema = GraphSchema(old.config, old.resources, *shape, old.inner_features)
            start, self._trainer = self._trainer.freeze() if self._trainer else start, None
        if self._trainer is None:
            kind = NestedTrainer if self.schema.n_inner_levels else Trainer
            self._trainer = kind(self.schema, self.settings.learner, self.settings.seed, start)
        return self._trainer
