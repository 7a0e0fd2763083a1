"""Run pipelines on annotated Docs, and gather what the report shows."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.pipeline.stacker import TableStacker
from spacy_nerstack.tasks import out_of_fold
from spacy_nerstack.tasks.entities import Entities
from spacy_nerstack.tasks.loading import declared_labels
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.report.cutoffs import CutoffCurve, cutoff_curve
from spacy_nerstack.tasks.report.gold import GoldText
from spacy_nerstack.tasks.report.leaks import Trade, measure_trade
from spacy_nerstack.tasks.report.models import ReportedModel
from spacy_nerstack.tasks.tagger import Tagger, as_row
from spacy_nerstack.tasks.training_data import (
    LearntText,
    read_training_data,
    trained_taggers,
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
    curve: CutoffCurve | None
    training: TrainingData | None  # None if the data is not at hand.
    is_trained: bool  # False for rules.
    dev_paths: list[Path]
    members: Mapping[str, Outcome]
    is_out_of_fold: bool
    trade: Trade

    @property
    def name(self) -> str:
        return self.model.name


def measure_system(
    model: ReportedModel, nlp: Language, corpus: GoldCorpus, gold: Path, options: ReadOptions
) -> System:
    tagger, labels_given = Tagger(nlp), set[str]()

    def rename(label: str) -> str:
        labels_given.add(label)
        label = model.renames.get(label, label)
        return UNTYPED_LABEL if label and options.untyped else label

    predictions = out_of_fold.read_predictions(model.pipeline.folder(), gold, nlp.vocab)

    def run(cutoff: float | None) -> Outcome:
        if predictions:
            return out_of_fold.judge(tagger, corpus, predictions, cutoff, rename)
        return corpus.run(tagger, cutoff, rename)

    with tagger.cache_features():  # The curve runs the pipeline again.
        outcome = run(None)
        curve = cutoff_curve(tagger, run, outcome)
        trade = measure_trade(tagger, corpus, predictions)
    folds = [doc.user_data[out_of_fold.FOLD_KEY] for doc in predictions or ()]
    declared = declared_labels(nlp)
    dev = nlp.config.get("paths", {}).get("dev") or []
    return System(
        model,
        outcome,
        {*declared, *labels_given},
        curve,
        _compare_training(corpus, outcome, folds, *read_training_data(nlp, model.train, options)),
        bool(trained_taggers(nlp)),
        list(map(Path, dev if isinstance(dev, list) else [dev])),
        {} if predictions else _members(nlp, corpus),
        bool(predictions),
        trade,
    )


def _compare_training(
    corpus: GoldCorpus, outcome: Outcome, folds: list[int], paths: list[Path], docs: list[Doc]
) -> TrainingData | None:
    if not docs:
        return None
    training = GoldCorpus(docs)
    known = Counter(_texts(training, training.entities))
    entities, text = [*outcome.gold, *outcome.predicted], GoldText(corpus.reading)
    # A fold's model has not seen that fold's own entities.
    keys = [
        (words, folds[text.doc_number(entity)] if folds else None)
        for entity, words in zip(entities, _texts(corpus, entities), strict=True)
    ]
    held = Counter(keys[: len(outcome.gold)] if folds else ())
    seen = {e for e, key in zip(entities, keys, strict=True) if known[key[0]] > held[key]}
    n_copied = 0 if folds else LearntText(corpus.docs, training.docs).count(outcome)
    return TrainingData(paths, seen, n_copied)


def _texts(corpus: GoldCorpus, entities: Sequence[Entity]) -> list[str]:
    """The entities' words without spaces, so that two ways of tokenizing give the same text."""
    words = map(GoldText(corpus.reading).words, entities)
    return [unicodedata.normalize("NFC", "".join(text.split())) for text in words]


def _members(nlp: Language, corpus: GoldCorpus) -> dict[str, Outcome]:
    """Score each member of the last stacker: untyped, if it lacks the stacker's labels."""
    stackers = [name for name, pipe in nlp.pipeline if isinstance(pipe, TableStacker)]
    if not stackers:
        return {}
    stacker: Any = nlp.get_pipe(stackers[-1])
    later = nlp.pipe_names[nlp.pipe_names.index(stackers[-1]) :]
    docs, outcomes = list(nlp.pipe(corpus.unannotated(nlp), disable=later)), {}
    for name, found in stacker.member_entities(docs).items():
        is_typed = {entity.label for entities in found for entity in entities} <= {*stacker.labels}
        rows = (
            [as_row(Span(doc, start, end, label if is_typed else "")) for start, end, label in own]
            for doc, own in zip(docs, found, strict=True)
        )
        outcome = corpus.judge(Entities.of_rows(rows), docs)
        outcomes[name] = outcome if is_typed else outcome.untyped()
    return outcomes
