"""The `nerstack_joint` component: spaCy's contract around the factor graph."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model

from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.features.attributes import CLUSTER_ATTRIBUTES
from spacy_nerstack.features.clusters import Clusters
from spacy_nerstack.features.families import SHIPPED_TEMPLATES
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.joint.attribution import FeatureAttribution, Term, strongest_features
from spacy_nerstack.joint.emissions import Inputs
from spacy_nerstack.joint.graph import FactorGraph, Tagging
from spacy_nerstack.joint.nested import NestedGraph
from spacy_nerstack.joint.nested_attribution import NestedAttribution
from spacy_nerstack.joint.schema import GraphConfig, GraphSchema
from spacy_nerstack.joint.training.problem import Learner
from spacy_nerstack.joint.training.state import Encoder, JointModel, TrainingState
from spacy_nerstack.lattice.nested_spans import corrected
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.defaults import Scorer
from spacy_nerstack.pipeline.explanation import (
    EXPLAINED_FLOOR,
    ComparisonSelector,
    Evidence,
    Explanation,
    SpanComparison,
    comparisons,
)
from spacy_nerstack.pipeline.word_resources import load_analyser, load_word_lists, vectors_of
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.line_starts import LineStarts
from spacy_nerstack.storage import factor_graph

Reader = Callable[[Language], Iterable[Example]]


class JointTagger(Component, TrainablePipe):
    """Its thinc model carries the graph's config, and its forward pass is `predict`."""

    kind = "joint tagger"

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        learner: Learner,
        writer: DocWriter,
        scorer: Scorer | None,
    ) -> None:
        TrainablePipe.__init__(self, vocab, model, name)
        Component.__init__(self, name, writer=writer, scorer=scorer)
        self.learner = learner
        self.training: TrainingState | None = None
        model.attrs["predict"] = self.predict

    @property
    def config(self) -> GraphConfig:
        return self.model.attrs["config"]

    @property
    def is_fitted(self) -> bool:
        return self.training is not None and self.training.has_learnt

    @property
    def fitted_labels(self) -> tuple[str, ...]:
        return self.training.schema.labels if self.training else ()

    @property
    def pos_labels(self) -> tuple[str, ...]:
        return self.training.schema.pos_labels if self.training else ()

    @property
    def n_inner_levels(self) -> int:
        return self.training.schema.n_inner_levels if self.training else 0

    @property
    def reads_across_sentences(self) -> bool:
        return self.training is not None and self.training.schema.resources.window != "sentences"

    @property
    def upstream(self) -> list[str]:
        """The token attributes and span groups that its features read."""
        return (self.training.schema.config if self.training else self.config).upstream

    @property
    def label_data(self) -> list[str]:
        """What `spacy init labels` writes, and `initialize` takes as `labels`."""
        return list(self.labels)

    @property
    def fitted(self) -> JointModel:
        self.require_fit()
        assert self.training is not None
        return self.training.model(vectors_of(self.vocab))

    @property
    def graph(self) -> FactorGraph:
        """The graph that tags: the fitted one, with the encoder if there is one."""
        self.require_fit()
        assert self.training is not None
        return self.training.graph(vectors_of(self.vocab))

    def initialize(  # type: ignore[override]
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
        held_out: Reader | None = None,
        word_lists: list[str] | None = None,
        pos_lexicon: str | None = None,
    ) -> None:
        """Count the corpus and start from zero weights. `update` does the learning."""
        config = self.config
        for label in labels or ():
            self.add_label(label)
        examples = self._with_upstream(get_examples(), nlp)
        corpus = self.read_corpus(examples, nlp, config.upstream, self._added_labels)
        if corpus is None:
            return
        batch, gold = corpus[0], _with_pos_in_order(corpus[1], bool(config.pos_features))
        seed = (nlp.config.interpolate()["training"].get("seed") or 0) if nlp else 0
        vectors = vectors_of(self.vocab) if config.attributes & set(CLUSTER_ATTRIBUTES) else None
        self.line_starts = line_starts = LineStarts.learn(batch, gold)
        resources = Resources.count(
            line_starts.apply(batch, bilou.allow_gold(batch, gold)),
            gold,
            line_starts=line_starts,
            word_lists=load_word_lists(word_lists, nlp),
            analyser=load_analyser(pos_lexicon),
        )
        resources.clusters = vectors and Clusters.fit(vectors, resources.masked(batch).words, seed)
        if not self.learner.caseless_share:  # Its features for such text would stay untrained.
            resources.case_model = None
        schema = GraphSchema(config, resources, gold.labels, gold.pos_labels)
        self.training = TrainingState(schema, self.learner, seed, None, self.start_encoder(seed))
        if held_out is None or nlp is None:
            self.training.hold_out_slice(batch, gold)
        elif examples := self._with_upstream(held_out(nlp), nlp):
            self.training.held_out = self._read(examples, schema)

    def update(  # type: ignore[override]
        self, examples: Iterable[Example], *, losses: dict[str, float] | None = None, **unused: Any
    ) -> dict[str, float]:
        """Learn from the examples. spaCy's optimizer and dropout are not used."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        if self.training is None:
            self.require_fit()
        elif examples := list(examples):
            batch, gold = self._read(examples, self.training.schema)
            losses[self.name] += self.training.learn(batch, gold, vectors_of(self.vocab))
        return losses

    def predict(self, docs: Sequence[Doc], floor: float | None = None) -> Prediction:
        graph, calibration = self.graph, self.fitted.calibration
        schema = graph.schema
        reading, allowed = self.read(docs, schema.labels, schema.attributes.upstream)
        inputs = Inputs(reading.batch, vectors_of(self.vocab))
        spans, pos, levels = graph.tag(inputs, allowed, floor or self.writer.floor)
        if levels is not None:
            spans = corrected(spans, levels, self.fitted.inner_correction)
        return Prediction(
            reading, schema.labels, spans, calibration, schema.pos_labels, pos, levels
        )

    def explain(self, doc: Doc, select: ComparisonSelector | None = None) -> list[Explanation]:
        """Weigh each entity that `self(doc)` would add against its runner-up."""
        prediction = self.predict([doc], EXPLAINED_FLOOR)
        found = list(comparisons(prediction, self.writer))
        answer = np.array([comparison.winner for comparison in found], np.int64).reshape(-1, 3)
        if self.writer.keeps_entities:
            presets = prediction.reading.entities(prediction.labels)
            answer = np.concatenate([presets[presets[:, 2] >= 0], answer])
        found = select(prediction) if select else found
        for comparison, terms in zip(found, self._terms(prediction, answer, found), strict=True):
            comparison.explanation.evidence = [Evidence(*term) for term in terms]
            comparison.explanation.score_difference = sum(weight for _, weight in terms)
        return [comparison.explanation for comparison in found]

    def _terms(
        self, prediction: Prediction, answer: np.ndarray, found: Sequence[SpanComparison]
    ) -> list[list[Term]]:
        graph, inputs = self.graph, Inputs(prediction.reading.batch, vectors_of(self.vocab))
        pairs = [(comparison.winner, comparison.rival) for comparison in found]
        if isinstance(graph, NestedGraph):
            assert prediction.spans is not None
            tagging = Tagging(prediction.spans, prediction.pos, prediction.nesting)
            return NestedAttribution(graph, inputs, tagging, answer).terms(pairs)
        attribution = FeatureAttribution(graph, inputs, answer, prediction.pos)
        return [attribution.terms(*pair) for pair in pairs]

    def describe(self, count: int = 15) -> str:
        """The strongest features for each label."""
        return "\n\n".join(
            "\n".join([label, *(f"  {weight:+6.2f}  {name}" for name, weight in features)])
            for label, features in strongest_features(self.fitted.trained.graph, count).items()
        )

    def get_state(self) -> dict[str, Any]:
        return factor_graph.dump(self.fitted)

    def set_state(self, state: dict[str, Any], version: int) -> None:
        model = factor_graph.load(state, version)
        schema = model.trained.graph.schema
        _check_agrees(self.config, schema.config)
        encoder = self.load_encoder(state.get("encoder"), schema)
        self.training = TrainingState(schema, self.learner, 0, model, encoder)
        self.line_starts = schema.resources.line_starts

    def start_encoder(self, seed: int) -> Encoder | None:
        """This and the next are for `EncoderTagger`, which needs an extra to import."""
        return None

    def load_encoder(self, state: dict[str, Any] | None, schema: GraphSchema) -> Encoder | None:
        if state is not None:
            raise ValueError(f"it was trained with the encoder {state['name']}, which is now null")
        return None

    def _with_upstream(self, examples: Iterable[Example], nlp: Language | None) -> list[Example]:
        """Nothing has run at `initialize`, yet calibration must see what tagging will."""
        examples = list(examples)
        if nlp is None or not self.config.upstream:
            return examples
        annotating = nlp.config.interpolate()["training"].get("annotating_components", ())
        docs = [example.predicted.copy() for example in examples]
        for name, pipe in takewhile(lambda pair: pair[1] is not self, nlp.components):
            if (name in nlp.pipe_names or name in annotating) and getattr(pipe, "is_fitted", True):
                docs = list(map(pipe, docs))
        return [
            Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)
        ]

    def _read(self, examples: Iterable[Example], schema: GraphSchema) -> tuple[Batch, Gold]:
        return read_examples(
            examples,
            labels=self.labels,
            pos_labels=schema.pos_labels,
            upstream=schema.attributes.upstream,
        )


def _check_agrees(asked: GraphConfig, saved: GraphConfig) -> None:
    """A setting that the weights were not trained for cannot be honoured.

    The shipped templates change between versions, so a saved model may lack some of those.
    """
    advice = "Load it without that setting, or train it again"
    if asked.coupling != saved.coupling:
        raise ValueError(
            f"it was trained with coupling {saved.coupling!r}, not {asked.coupling!r}. {advice}"
        )
    if saved.pos_features and not asked.pos_features:
        raise ValueError(f"it was trained with pos_features, which are now null. {advice}")
    known = {*SHIPPED_TEMPLATES, *saved.entity_features, *saved.pos_features}
    if new := {*asked.entity_features, *asked.pos_features} - known:
        raise ValueError(f"it was trained without the feature {min(new)!r}. {advice}")


def _with_pos_in_order(gold: Gold, has_pos: bool) -> Gold:
    """Without POS, or with the commonest tags first, since those get weights of their own."""
    if not has_pos or not gold.pos_labels:
        return replace(gold, pos_labels=(), pos=np.full_like(gold.pos, -1))
    order = np.argsort(-np.bincount(gold.pos[gold.pos >= 0]), kind="stable")
    numbers = np.append(order.argsort(), -1).astype(np.int32)
    return replace(gold, pos_labels=tuple(gold.pos_labels[i] for i in order), pos=numbers[gold.pos])
