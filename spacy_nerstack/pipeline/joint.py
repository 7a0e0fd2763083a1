"""The `nerstack_joint` component: spaCy's contract around a `joint.model.Model`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import thinc.api
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab

from spacy_nerstack.doc_io.doc_reader import Reading, read_examples
from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.doc_io.non_words import kinds_outside
from spacy_nerstack.doc_io.spacy_internals import require_extra_of_saved
from spacy_nerstack.encoder.settings import embeddings_class
from spacy_nerstack.joint.attribution import describe_model
from spacy_nerstack.joint.cross_validation import CrossValidation
from spacy_nerstack.joint.emissions import Inputs
from spacy_nerstack.joint.fit import FitSettings, Fitting, Recipe, with_pos_in_order
from spacy_nerstack.joint.graph import Tagging
from spacy_nerstack.joint.model import Model
from spacy_nerstack.joint.nested_attribution import weigh_pairs
from spacy_nerstack.joint.parts import EmissionPart, PartSettings
from spacy_nerstack.joint.schema import GraphConfig, GraphSchema
from spacy_nerstack.joint.training.problem import Learner
from spacy_nerstack.joint.tune import DevSet
from spacy_nerstack.joint.updates import Updates
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.defaults import Scorer
from spacy_nerstack.pipeline.explanation import (
    EXPLAINED_FLOOR,
    ComparisonSelector,
    Evidence,
    Explanation,
    comparisons,
)
from spacy_nerstack.pipeline.word_resources import load_analyser, load_word_lists, vectors_of
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import allow_gold
from spacy_nerstack.sequences.document_folds import DocumentFolds
from spacy_nerstack.sequences.line_starts import LineStarts
from spacy_nerstack.storage import factor_graph

_MANY_STEPS = 20  # A config with more takes small batches, which say nothing of its passes.


class JointTagger(Component, TrainablePipe):
    """Tags entities and parts of speech. Its thinc model has the config, and runs `predict`."""

    kind = "joint tagger"
    has_probabilities = True

    def __init__(
        self,
        vocab: Vocab,
        model: thinc.api.Model,
        name: str,
        *,
        learner: Learner,
        parts: Mapping[str, PartSettings | None],
        writer: DocWriter,
        scorer: Scorer | None,
    ) -> None:
        TrainablePipe.__init__(self, vocab, model, name)
        Component.__init__(self, name, writer=writer, scorer=scorer)
        self.learner, self.parts = learner, parts
        self.fitted: Model | None = None
        self.updates: Updates | None = None
        model.attrs["predict"] = self.predict

    @property
    def config(self) -> GraphConfig:
        return self.model.attrs["config"]

    @property
    def schema(self) -> GraphSchema | None:
        """That of the model in training, or else of the fitted one."""
        if self.updates:
            return self.updates.fitting.schema
        return self.fitted.schema if self.fitted else None

    @property
    def fitted_labels(self) -> tuple[str, ...]:
        return self.schema.labels if self.schema else ()

    @property
    def pos_labels(self) -> tuple[str, ...]:
        return self.schema.pos_labels if self.schema else ()

    @property
    def n_inner_levels(self) -> int:
        return self.schema.n_inner_levels if self.schema else 0

    @property
    def reads_across_sentences(self) -> bool:
        return self.schema is not None and self.schema.resources.window != "sentences"

    @property
    def upstream(self) -> Sequence[str]:
        return self.schema.attributes.upstream if self.schema else self.config.upstream

    @property
    def line_starts(self) -> LineStarts:  # type: ignore[override]
        return self.require_fit().schema.resources.line_starts

    @property
    def emission_parts(self) -> Sequence[EmissionPart]:
        return [own.part for own in self.fitted.parts] if self.fitted else ()

    @property
    def label_data(self) -> list[str]:
        """What `spacy init labels` writes, and `initialize` takes as `labels`."""
        return list(self.labels)

    def initialize(  # type: ignore[override]
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
        held_out: Callable[[Language], Iterable[Example]] | None = None,
        word_lists: list[str] | None = None,
        pos_lexicon: str | None = None,
        embeddings: str | None = None,
    ) -> None:
        """Count the corpus and start from zero weights. `update` does the learning.

        Confidence is calibrated on `held_out`. Without that, or if it is mostly part of the corpus,
        it is calibrated by cross-validation.
        """
        for label in labels or ():
            self.add_label(label)
        examples = self._with_upstream(get_examples(), nlp)
        if not (
            corpus := self.read_corpus(examples, nlp, self.config.upstream, self._added_labels)
        ):
            return
        batch, gold = corpus[0], with_pos_in_order(corpus[1], self.config)
        training = nlp.config.interpolate()["training"] if nlp else {}
        parts = [settings.untrained() for settings in self.parts.values() if settings]
        settings = FitSettings(self.learner, training.get("seed") or 0, parts)
        recipe = Recipe(self.config, settings, vectors_of(self.vocab)).with_corpus(
            batch,
            gold,
            partial(embeddings_class().read, embeddings) if embeddings else None,
            word_lists=load_word_lists(word_lists, nlp),
            analyser=load_analyser(pos_lexicon),
        )
        if 0 < training.get("max_steps", 0) < _MANY_STEPS:
            recipe = replace(recipe, n_updates=training["max_steps"] + 1)
        schema = recipe.count(batch, gold)
        self.fitted, self.updates = None, Updates(Fitting(schema, settings))
        if held_out is not None and nlp is not None:
            if not (dev := self._with_upstream(held_out(nlp), nlp)):
                return
            self.updates.held_out = dev_set = DevSet(*self._read(dev))
            if 2 * np.count_nonzero(schema.resources.folds_of(dev_set.batch)) <= len(dev):
                return
        split = DocumentFolds.of(batch, gold, settings.seed)
        self.updates.held_out = (
            CrossValidation(batch, gold, split, recipe.fit) if split.n_held else None
        )
        for part in parts:
            part.prepare(schema.resources.line_starts.apply(batch, allow_gold(batch, gold)))

    def having_learnt(self, docs: np.ndarray) -> AbstractContextManager[None]:
        assert self.updates and isinstance(self.updates.held_out, CrossValidation)
        return self._tagging_with(self.updates.held_out.start(docs))

    @contextmanager
    def _tagging_with(self, wait: Callable[[], Model]) -> Iterator[None]:
        self.refit()
        usual, updates = self.require_fit(), self.updates
        self.fitted, self.updates = wait().tuned_as(usual), None
        try:
            yield
        finally:
            self.fitted, self.updates = usual, updates

    def update(  # type: ignore[override]
        self, examples: Iterable[Example], *, losses: dict[str, float] | None = None, **unused: Any
    ) -> dict[str, float]:
        """Learn from the examples. spaCy's optimizer and dropout are not used."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        if self.updates is None:
            start = self.require_fit()
            self.updates = Updates(
                Fitting(start.schema, FitSettings(self.learner), start), latest=start
            )
        if (examples := list(examples)) and len((corpus := self._read(examples))[0]):
            self.kept_outside &= kinds_outside(*corpus)
            losses[self.name] += self.updates.learn(*corpus, vectors_of(self.vocab))
            self.fitted = self.fitted or self.updates.untuned_model()
        return losses

    def refit(self) -> None:
        if self.updates:
            self.fitted = self.updates.model(vectors_of(self.vocab))
            self.recall_record = self.fitted.recall_record if self.fitted else None

    def predict_reading(self, reading: Reading, floor: float) -> Prediction:
        model: Model = self.require_fit()
        schema = model.schema
        allowed = self.constrain(reading, schema.labels)
        inputs = Inputs(reading.batch, vectors_of(self.vocab))
        spans, pos, levels = model.tag(inputs, allowed, floor)
        return Prediction(
            reading, schema.labels, spans, model.calibration, schema.pos_labels, pos, levels
        )

    def explain(self, doc: Doc, select: ComparisonSelector | None = None) -> list[Explanation]:
        """Weigh each entity that `self(doc)` would add against its runner-up."""
        self.refit()
        prediction = self.predict([doc], EXPLAINED_FLOOR)
        found = list(comparisons(prediction, self.writer))
        answer = np.array([own.winner for own in found], np.int64).reshape(-1, 3)
        if self.writer.keeps_entities:
            presets = prediction.reading.entities(prediction.labels)
            answer = np.concatenate([presets[presets[:, 2] >= 0], answer])
        found = select(prediction) if select else found
        assert prediction.spans is not None
        tagging = Tagging(prediction.spans, prediction.pos, prediction.nesting)
        inputs = Inputs(prediction.reading.batch, vectors_of(self.vocab))
        pairs = [(own.winner, own.rival) for own in found]
        weighed = weigh_pairs(self.require_fit().graph, inputs, tagging, answer, pairs)
        for (*_, explanation), terms in zip(found, weighed, strict=True):
            explanation.evidence = [Evidence(*term) for term in terms]
            explanation.score_difference = sum(weight for _, weight in terms)
        return [own.explanation for own in found]

    def describe(self, count: int = 15) -> str:
        """The weight of each part, and the strongest features for each label."""
        self.refit()
        return describe_model(self.require_fit(), count)

    def get_state(self, folder: Path | None = None) -> dict[str, Any]:
        return factor_graph.dump(self.require_fit(), folder)

    def set_state(self, state: dict[str, Any], version: int, folder: Path | None = None) -> None:
        self.fitted = factor_graph.load(state, version, self.config, self.parts, folder)
        self.updates = None

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        super().to_disk(path)
        for key in filter(self.parts.get, self.parts):
            require_extra_of_saved(Path(path).parent, key)
        if self.fitted and self.fitted.schema.resources.embeddings:
            require_extra_of_saved(Path(path).parent, "embeddings")

    def _with_upstream(self, examples: Iterable[Example], nlp: Language | None) -> list[Example]:
        """The examples after the earlier components, which spaCy does not run in `initialize`."""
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

    def _read(self, examples: Iterable[Example]) -> tuple[Batch, Gold]:
        return read_examples(
            examples, labels=self.labels, pos_labels=self.pos_labels, upstream=self.upstream
        )
