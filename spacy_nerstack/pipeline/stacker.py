"""The component `nerstack_stacker`: a `stacking.stacker.Stacker` in a spaCy pipeline."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import Reading, read_examples
from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.lattice.calibration import Calibration, fit_calibration
from spacy_nerstack.lattice.recall_record import EMPTY_RECORD, RecallRecord
from spacy_nerstack.lattice.spans import FLOOR, Spans
from spacy_nerstack.pipeline.batch_fitted import BatchFittedPipe
from spacy_nerstack.pipeline.defaults import Scorer
from spacy_nerstack.pipeline.explanation import (
    EXPLAINED_FLOOR,
    ComparisonSelector,
    Explanation,
    comparisons,
)
from spacy_nerstack.pipeline.stacker_explanation import explain_entities
from spacy_nerstack.pipeline.stacker_members import MemberPipes
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.copies import KnownText, is_later_copy
from spacy_nerstack.sequences.folds import hide_gold
from spacy_nerstack.stacking.arff import write_arff
from spacy_nerstack.stacking.blend import blend, fit_weights
from spacy_nerstack.stacking.description import describe_table
from spacy_nerstack.stacking.stacker import Stacker, StackerConfig
from spacy_nerstack.storage.line_starts import dump_line_starts, load_line_starts
from spacy_nerstack.storage.stacker import SavedStacker, dump_stacker, load_stacker


class MemberEntity(NamedTuple):
    start: int
    end: int
    label: str | None  # None if the member finds an entity but cannot say of which type.


class TableStacker(BatchFittedPipe):
    """Sets entities by a decision table over the votes of its members."""

    kind = "decision-table stacker"
    has_probabilities = True

    def __init__(
        self,
        name: str,
        members: MemberPipes,
        config: StackerConfig,
        *,
        writer: DocWriter,
        scorer: Scorer | None,
    ) -> None:
        super().__init__(name, writer=writer, scorer=scorer)
        self.members, self.config = members, config

    @property
    def fit(self) -> SavedStacker:
        return self.require_fit()

    @property
    def fitted_labels(self) -> tuple[str, ...]:
        return self.fit.stacker.labels if self.fitted else ()

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
        held_out: Callable[[Language], Iterable[Example]] | None = None,
        arff: str | None = None,
    ) -> None:
        """Fit the table, and calibrate on `held_out` or else on folds of the training corpus.

        `arff` names a file to which the stacking database is written.
        """

        def fit(examples: list[Example], batch: Batch, gold: Gold) -> None:
            self.members.nlp = nlp or self.members.nlp
            fitted, votes, tags = self.members.training_votes(self.config, examples, batch, gold)
            voters = self.members.voters(fitted)
            if arff is not None and not self.is_trial:
                classes, names = self.config.classes(tags), self.config.class_names(gold.labels)
                write_arff(Path(arff), voters, votes, batch.sentences, classes, names)
            sizes = [len(voter.tags) for voter in voters]
            stacker = Stacker.fit(self.config, gold.labels, sizes, votes, batch.sentences, tags)
            saved = SavedStacker(stacker, fitted, Calibration())
            unseen = stacker.spans_out_of_fold(votes, batch, tags)
            originals = hide_gold(gold, is_later_copy(batch, tags))
            if self.config.legal_paths and self.config.rows == "out_of_fold":
                found = self.members.entities(fitted, votes, batch, gold.labels)
                saved = saved._replace(
                    weights=(weights := fit_weights(unseen, found, batch, originals))
                )
                unseen = blend(unseen, found, weights, _allow_any(batch, gold.labels))
            dev = list(held_out(self.members.nlp)) if held_out else []
            on_dev = self._tag_held_out(saved, dev, batch)
            evidence = on_dev or (unseen, batch, originals)
            calibration = fit_calibration(*evidence, _usual(saved))
            if not self.is_trial:
                is_unseen = on_dev or self.config.rows == "out_of_fold"
                self.recall_record = RecallRecord.of_gold(*evidence) if is_unseen else EMPTY_RECORD
            if not self.config.legal_paths:  # The paper's system keeps every entity.
                calibration = calibration._replace(cutoff=0.0)
            self.fitted = saved._replace(calibration=calibration)

        self.fit_corpus(get_examples, nlp, labels, fit)

    def _tag_held_out(
        self, saved: SavedStacker, examples: list[Example], training: Batch
    ) -> tuple[Spans, Batch, Gold] | None:
        """The gold leaves out what is copied from `training`. None if most entities are."""
        if not examples:
            return None
        batch, gold = read_examples(examples, labels=saved.stacker.labels)
        batch = self.line_starts.apply(batch, allowed := _allow_any(batch, saved.stacker.labels))
        unseen = hide_gold(gold, KnownText(training).copies_in(batch))
        if 2 * len(unseen.spans) < len(gold.spans):
            return None
        votes = self.members.vote(saved.members, [example.predicted for example in examples], batch)
        return self._spans(saved, votes, batch, allowed, FLOOR), batch, unseen

    def _spans(
        self,
        saved: SavedStacker,
        votes: np.ndarray,
        batch: Batch,
        allowed: bilou.Allowed,
        floor: float,
    ) -> Spans:
        spans = saved.stacker.spans(votes, batch, allowed, floor)
        if saved.weights is None:
            return spans
        found = self.members.entities(saved.members, votes, batch, saved.stacker.labels)
        return blend(spans, found, saved.weights, allowed)

    @property
    def needs_docs(self) -> bool:
        return bool(self.members.fixed_names)

    def predict_reading(self, reading: Reading, floor: float) -> Prediction:
        return self._predict(reading, floor)[0]

    def _predict(self, reading: Reading, floor: float) -> tuple[Prediction, np.ndarray]:
        stacker, fitted, calibration, _ = self.fit
        allowed = self.constrain(reading, stacker.labels)
        votes = self.members.vote(fitted, reading.docs, reading.batch)
        spans = self._spans(self.fit, votes, reading.batch, allowed, floor)
        return Prediction(reading, stacker.labels, spans, calibration), votes

    def explain(self, doc: Doc, select: ComparisonSelector | None = None) -> list[Explanation]:
        """The reasons for each entity that this component would set on the Doc."""
        self.refit()
        voters = self.members.voters(self.fit.members)
        prediction, votes = self._predict(self.read([doc]), EXPLAINED_FLOOR)
        found = select(prediction) if select else comparisons(prediction, self.writer)
        return explain_entities(self.fit.stacker, voters, found, prediction.reading.batch, votes)

    def describe(self, n_rules: int = 30) -> str:
        """The table's columns and its commonest rules."""
        self.refit()
        voters, weights = self.members.voters(self.fit.members), self.fit.weights
        table = describe_table(self.fit.stacker, voters, n_rules)
        if weights is None:
            return table
        names = "the table", *(voter.name for voter in voters)
        shares = ", ".join(
            f"{name} {share:.2f}" for name, share in zip(names, weights, strict=True)
        )
        return f"{table}\n\nShares in a span's probability: {shares}."

    @property
    def member_labels(self) -> dict[str, tuple[str, ...]]:
        """The labels that each member can name. A fixed member has its own."""
        self.refit()
        return {
            name: tuple(labels[k] for k in np.unique(tagset.labels) if k >= 0)
            for name, tagset, labels in self.members.tagsets(self.fit.members)
        }

    def member_spans(self, reading: Reading) -> dict[str, list[MemberEntity]]:
        """What each member finds, in the tokens of a batch that has this model's line starts."""
        fitted, batch, found = self.fit.members, reading.batch, {}
        votes = self.members.vote(fitted, reading.docs, batch)
        for (name, tagset, labels), tags in zip(self.members.tagsets(fitted), votes, strict=True):
            # Only a TnT member starts afresh at each sentence.
            bounds = tagset.entities(
                tags, batch.docs if name in fitted.fixed_labels else batch.sentences
            )
            found[name] = [
                MemberEntity(a, b, labels[k] if k >= 0 else None) for a, b, k in bounds.tolist()
            ]
        return found

    def member_entities(self, docs: Sequence[Doc]) -> dict[str, list[list[MemberEntity]]]:
        """What each member finds in each Doc, in token offsets."""
        found = {name: [list[MemberEntity]() for _ in docs] for name in self.member_labels}
        if not docs:
            return found
        self.constrain(reading := self.read(docs), self.fitted_labels)
        owners = reading.batch.spread(np.arange(len(docs)))
        places = (reading.token_indices - reading.offsets[owners]).tolist()
        for name, entities in self.member_spans(reading).items():
            for start, end, label in entities:
                own = MemberEntity(places[start], places[end - 1] + 1, label)
                found[name][owners[start]].append(own)
        return found

    def get_state(self, folder: Path | None = None) -> dict[str, Any]:
        return dump_stacker(self.fit) | dump_line_starts(self.line_starts)

    def set_state(self, state: dict[str, Any], version: int, folder: Path | None = None) -> None:
        self.fitted = load_stacker(state, version, self.config, self.members.fixed_names)
        self.line_starts = load_line_starts(state, version)


def _usual(saved: SavedStacker) -> Calibration:
    """For want of evidence. The members then miss most entities, so one's vote is enough."""
    return Calibration() if saved.weights is None else Calibration(cutoff=0.1)


def _allow_any(batch: Batch, labels: Sequence[str]) -> bilou.Allowed:
    return bilou.allow_any(len(batch), bilou.count_tags(len(labels)))
