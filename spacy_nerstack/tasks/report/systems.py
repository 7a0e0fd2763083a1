"""Run pipelines on annotated Docs, and gather what the report shows."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.pipeline.component import Component
from spacy_nerstack.pipeline.stacker import TableStacker
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.report.cutoffs import CutoffCurve, cutoff_curve
from spacy_nerstack.tasks.report.gold import GoldText, fine_reader
from spacy_nerstack.tasks.report.models import ReportedModel
from spacy_nerstack.tasks.training_data import (
    LearntText,
    read_training_data,
    trained_taggers,
    with_tokens,
)


class TrainingData(NamedTuple):
    paths: list[Path]
    seen: Collection[Entity]  # Those, gold or predicted, whose text is an entity there.
    n_copied: int  # Gold entities in sentences that are there too, unless they are very few.


@dataclass(frozen=True)
class System:
    model: ReportedModel
    outcome: Outcome
    own_labels: Collection[str]  # Those that it declares or predicts, before any renaming.
    n_unjudged: int  # Predictions that the annotation calls neither right nor wrong.
    curve: CutoffCurve | None
    training: TrainingData | None  # None if the data is not at hand.
    is_trained: bool  # False for rules.
    dev_paths: list[Path]
    members: Mapping[str, Outcome]

    @property
    def name(self) -> str:
        return self.model.name


class RenamingCorpus(GoldCorpus):
    """It gives predictions the gold's labels before it judges them, which labels may decide."""

    def __init__(self, docs: Iterable[Doc], renames: Mapping[str, str], untyped: bool) -> None:
        super().__init__(docs)
        self._renames, self._untyped = renames, untyped
        self.labels_given: set[str] = set()
        self.n_given = 0  # In the last call of `judge`.

    def judge(self, spans: Sequence[Iterable[Span]], tagged: Sequence[Doc] = ()) -> Outcome:
        renamed = [list(self._rename(found)) for found in spans]
        self.n_given = sum(map(len, renamed))
        return super().judge(renamed, tagged)

    def _rename(self, spans: Iterable[Span]) -> Iterable[Span]:
        taken = set()
        for span in spans:
            self.labels_given.add(span.label_)
            label = self._renames.get(span.label_, span.label_)
            label = UNTYPED_LABEL if label and self._untyped else label
            if (span.start, span.end, label) in taken:
                continue
            taken.add((span.start, span.end, label))
            if label == span.label_:
                yield span
            elif label:
                renamed = Span(span.doc, span.start, span.end, label, span_id="renamed")
                renamed._.confidence = span._.confidence
                yield renamed


def measure_system(
    model: ReportedModel, nlp: Language, docs: list[Doc], options: ReadOptions
) -> System:
    corpus = RenamingCorpus(docs, model.renames, options.untyped)
    with ExitStack() as stack:  # The curve runs the pipeline again.
        for _, pipe in nlp.pipeline:
            if isinstance(pipe, Component) and pipe.is_fitted:
                stack.enter_context(pipe.cache_features())
        outcome = corpus.run(nlp)
        n_unjudged = corpus.n_given - len(outcome.predicted)
        curve = cutoff_curve(nlp, corpus, outcome)
    declared = [label for labels in nlp.pipe_labels.values() for label in labels]
    dev = nlp.config.get("paths", {}).get("dev") or []
    return System(
        model,
        outcome,
        {*declared, *corpus.labels_given},
        n_unjudged,
        curve,
        _compare_training(nlp, corpus, outcome, *read_training_data(nlp, model.train, options)),
        bool(trained_taggers(nlp)),
        list(map(Path, dev if isinstance(dev, list) else [dev])),
        _members(nlp, corpus),
    )


def _compare_training(
    nlp: Language, corpus: GoldCorpus, outcome: Outcome, paths: list[Path], docs: list[Doc]
) -> TrainingData | None:
    if not docs:
        return None
    training = GoldCorpus(docs)
    known = set(_texts(training, training.entities))
    entities = [*outcome.gold, *outcome.predicted]
    seen = {e for e, text in zip(entities, _texts(corpus, entities), strict=True) if text in known}
    learnt = LearntText(corpus.docs, with_tokens(training.docs, fine_reader(nlp).tokenizer))
    return TrainingData(paths, seen, learnt.count(outcome))


def _texts(corpus: GoldCorpus, entities: Sequence[Entity]) -> list[str]:
    """Without spaces, so that two ways of tokenizing a name give the same text."""
    words = map(GoldText(corpus.reading).words, entities)
    return [unicodedata.normalize("NFC", "".join(text.split())) for text in words]


def _members(nlp: Language, corpus: GoldCorpus) -> dict[str, Outcome]:
    """A member that names no labels, or other labels than the stacker's, is scored untyped."""
    stackers = [name for name, pipe in nlp.pipeline if isinstance(pipe, TableStacker)]
    if not stackers:
        return {}
    stacker: Any = nlp.get_pipe(stackers[-1])
    later = nlp.pipe_names[nlp.pipe_names.index(stackers[-1]) :]
    docs, outcomes = list(nlp.pipe(corpus.unannotated(nlp), disable=later)), {}
    for name, found in stacker.member_entities(docs).items():
        is_typed = {entity.label for entities in found for entity in entities} <= {*stacker.labels}
        outcome = corpus.judge(
            [
                [Span(doc, start, end, label if is_typed else "") for start, end, label in entities]
                for doc, entities in zip(docs, found, strict=True)
            ]
        )
        outcomes[name] = outcome if is_typed else outcome.untyped()
    return outcomes
