"""The `nerstack_joint` component."""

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
from spacy_nerstack.features.attributes import CLUSTER_ATTRIBUTES, Resources
from spacy_nerstack.features.clusters import Clusters
from spacy_nerstack.joint.attribution import Comparer, strongest_features
from spacy_nerstack.joint.graph import Graph, Structure
from spacy_nerstack.joint.training.state import Course, HeldOut
from spacy_nerstack.joint.training.trainer import Learner
from spacy_nerstack.lattice.calibration import Calibration
from spacy_nerstack.lattice.spans import FLOOR
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.defaults import Scorer
from spacy_nerstack.pipeline.explanation import Evidence, Explanation, contests
from spacy_nerstack.pipeline.word_resources import load_analyser, load_word_lists, vectors_of
from spacy_nerstack.sequences.batch import Batch, Gold

_RUNNER_UP_FLOOR = 1e-5  # A sure entity's runner-up is too unlikely to be listed in tagging.
Reader = Callable[[Language], Iterable[Example]]


class JointTagger(Component, TrainablePipe):
    """The thinc model carries the design from the config, and runs the graph once it is trained."""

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
        self.course: Course | None = None

    @property
    def is_fitted(self) -> bool:
        return self.course is not None and self.course.has_learnt

    @property
    def labels(self) -> tuple[str, ...]:
        return self.course.structure.labels if self.course else ()

    @property
    def pos_labels(self) -> tuple[str, ...]:
        return self.course.structure.pos_labels if self.course else ()

    def initialize(  # type: ignore[override]
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        held_out: Reader | None = None,
        word_lists: list[str] | None = None,
        pos_lexicon: str | None = None,
    ) -> None:
        """Count the corpus and start from zero weights. `update` does the learning."""
        design = self.model.attrs["design"]
        corpus = self.read_corpus(self._with_upstream(get_examples(), nlp), nlp, design.upstream)
        if corpus is None:
            return
        batch, gold = corpus[0], _for_design(corpus[1], bool(design.pos_features))
        seed = (nlp.config.interpolate()["training"].get("seed") or 0) if nlp else 0
        vectors = vectors_of(self.vocab) if design.attributes & set(CLUSTER_ATTRIBUTES) else None
        resources = Resources.count(
            batch,
            gold,
            word_lists=load_word_lists(word_lists, nlp),
            analyser=load_analyser(pos_lexicon),
            clusters=vectors and Clusters.fit(vectors, batch.words, seed),
        )
        structure = Structure(design, resources, gold.labels, gold.pos_labels)
        self.course = Course(structure, self.learner, seed)
        if held_out is None or nlp is None:
            self.course.hold_out_slice(batch, gold)
        elif examples := self._with_upstream(held_out(nlp), nlp):
            self.course.held_out = HeldOut(*self._read(examples, structure))

    def update(  # type: ignore[override]
        self, examples: Iterable[Example], *, losses: dict[str, float] | None = None, **unused: Any
    ) -> dict[str, float]:
        """Learn from the examples. spaCy's optimizer and dropout are not used."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        if self.course is None:
            self.require_fit()
        elif examples := list(examples):
            batch, gold = self._read(examples, self.course.structure)
            losses[self.name] += self.course.learn(batch, gold, vectors_of(self.vocab))
        return losses

    def predict(self, docs: Sequence[Doc], floor: float = FLOOR) -> Prediction:
        graph, calibration = self._result()
        structure = graph.structure
        reading, allowed = self.read(docs, structure.labels, structure.attributes.upstream)
        spans, pos = self.model.predict(
            (graph, reading.batch, allowed, vectors_of(self.vocab), None, floor)
        )
        return Prediction(reading, structure.labels, spans, calibration, structure.pos_labels, pos)

    def explain(self, doc: Doc) -> list[Explanation]:
        """Weigh each entity that `self(doc)` would add against its runner-up."""
        prediction, (graph, _) = self.predict([doc], _RUNNER_UP_FLOOR), self._result()
        reading, found = prediction.reading, list(contests(prediction, self.writer))
        spans = np.array([contest.winner for contest in found], np.int64).reshape(-1, 3)
        if self.writer.keeps_entities:
            presets = reading.entities(self.labels)
            spans = np.concatenate([spans, presets[presets[:, 2] >= 0]])
        comparer = Comparer(graph, reading.batch, vectors_of(self.vocab), spans, prediction.pos)
        for contest in found:
            reasons = comparer.reasons(contest.winner, contest.rival)
            contest.explanation.evidence = [Evidence(*reason) for reason in reasons]
            contest.explanation.score_difference = sum(weight for _, weight in reasons)
        return [contest.explanation for contest in found]

    def describe(self, count: int = 15) -> str:
        """The strongest features for each label."""
        return "\n\n".join(
            "\n".join([label, *(f"  {weight:+6.2f}  {name}" for name, weight in features)])
            for label, features in strongest_features(self._result()[0], count).items()
        )

    def _result(self) -> tuple[Graph, Calibration]:
        self.require_fit()
        assert self.course is not None
        return self.course.result(vectors_of(self.vocab))

    def get_state(self) -> dict[str, Any]:
        graph, calibration = self._result()
        return {"graph": graph.state, "calibration": calibration._asdict()}

    def set_state(self, state: dict[str, Any], version: int) -> None:
        graph, calibration = Graph(state["graph"]), Calibration.from_state(state["calibration"])
        self.course = Course(graph.structure, self.learner, 0, (graph, calibration))

    def _with_upstream(self, examples: Iterable[Example], nlp: Language | None) -> list[Example]:
        """Nothing has run at `initialize`, yet calibration must see what tagging will."""
        examples = list(examples)
        if nlp is None or not self.model.attrs["design"].upstream:
            return examples
        annotating = nlp.config.interpolate()["training"].get("annotating_components", ())
        docs = [example.predicted.copy() for example in examples]
        for name, pipe in takewhile(lambda pair: pair[1] is not self, nlp.components):
            if (name in nlp.pipe_names or name in annotating) and getattr(pipe, "is_fitted", True):
                docs = list(map(pipe, docs))
        return [
            Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)
        ]

    def _read(self, examples: Iterable[Example], structure: Structure) -> tuple[Batch, Gold]:
        return read_examples(
            examples,
            labels=structure.labels,
            pos_labels=structure.pos_labels,
            upstream=structure.attributes.upstream,
        )


def _for_design(gold: Gold, has_pos: bool) -> Gold:
    """Without POS, or with the commonest tags first, since those get weights of their own."""
    if not has_pos or not gold.pos_labels:
        return replace(gold, pos_labels=(), pos=np.full_like(gold.pos, -1))
    order = np.argsort(-np.bincount(gold.pos[gold.pos >= 0]), kind="stable")
    numbers = np.append(order.argsort(), -1).astype(np.int32)
    return replace(gold, pos_labels=tuple(gold.pos_labels[i] for i in order), pos=numbers[gold.pos])
