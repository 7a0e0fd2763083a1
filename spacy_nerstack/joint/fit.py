"""From annotated batches to a `Model`: count the corpus, then learn. `Recipe.fit` does both."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import CLUSTER_ATTRIBUTES
from spacy_nerstack.features.clusters import Clusters
from spacy_nerstack.features.numbers import NumberMask
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.features.word_vectors import DenseWords, ProjectedVectors, WordVectors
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
from spacy_nerstack.sequences.documents import number_documents
from spacy_nerstack.sequences.line_starts import LineStarts

USUAL_UPDATES = 3  # The shipped configs' steps, each over the whole corpus.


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
    vocabulary: frozenset[str] = frozenset()  # The words that may be saved as text.


def with_pos_in_order(gold: Gold, config: GraphConfig) -> Gold:
    """The gold without POS, or with the commonest tags first, which get weights of their own."""
    if not config.pos_features or not gold.pos_labels:
        return replace(gold, pos_labels=(), pos=np.full_like(gold.pos, -1))
    order = np.argsort(-np.bincount(gold.pos[gold.pos >= 0]), kind="stable")
    numbers = np.append(order.argsort(), -1).astype(np.int32)
    return replace(gold, pos_labels=tuple(gold.pos_labels[i] for i in order), pos=numbers[gold.pos])


@dataclass(frozen=True)
class Recipe:
    """All that it takes to make a model of a corpus, or of a part of it."""

    config: GraphConfig
    settings: FitSettings
    vectors: WordVectors | None = None
    tables: Mapping[str, Any] = field(default_factory=dict)  # See `with_corpus`.
    n_updates: int = USUAL_UPDATES
    n_inner_levels: int = 0

    def with_corpus(
        self,
        batch: Batch,
        gold: Gold,
        embeddings: Callable[[list[str]], DenseWords] | None,
        **tables: Any,
    ) -> Recipe:
        """A copy with what the models of all parts of this corpus share. No label informs that.

        `tables` are the user's `word_lists` and `analyser`, as `Resources` has them.
        """
        mask = NumberMask.fit(batch, number_documents(batch, gold.documents))
        words, vectors = mask.apply(batch).words, self.vectors
        if vectors:
            tables["vectors"] = ProjectedVectors.fit(vectors, words)
        if vectors and self.config.attributes & set(CLUSTER_ATTRIBUTES):
            tables["clusters"] = Clusters.fit(vectors, words, self.settings.seed)
        if embeddings:
            tables["embeddings"] = embeddings(words)
        return replace(self, tables=tables, n_inner_levels=count_inner_levels(gold))

    def count(self, batch: Batch, gold: Gold) -> GraphSchema:
        """The schema for a corpus: its labels, and the counts that features read."""
        line_starts = LineStarts.learn(batch, gold)
        lined = line_starts.apply(batch, bilou.allow_gold(batch, gold))
        resources = Resources.count(lined, gold, line_starts=line_starts, **self.tables)
        if not self.settings.learner.caseless_share:  # Its features would stay untrained.
            resources.case_model = None
        shape = gold.labels, gold.pos_labels, self.n_inner_levels
        return GraphSchema(self.config, resources, *shape)

    def fit(self, batch: Batch, gold: Gold) -> Model:
        schema = self.count(batch, gold)
        corpus = training_batch(schema, batch, gold, self.settings.learner, self.vectors)
        return fit(schema, [corpus] * self.n_updates, self.settings)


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
    return TrainingBatch(Inputs(batch, vectors, folds), gold, passes, vocabulary)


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
        inputs, gold, passes, vocabulary = batch
        trainer = self._trainer_for(gold)
        loss = trainer.learn(inputs, gold, passes)
        if limit := self.settings.size_limit:
            trainer.limit_size(limit, slack=2)
        for learner in self._part_learners:
            right = right_tags(self.schema, inputs.batch, gold)
            right |= right_inner_tags(inputs.batch, gold, self.schema.n_inner_levels)
            learner.learn(inputs.batch, right, token_weights(inputs.batch, gold))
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
