"""Training a student on more teacher-labelled text than memory holds.

The text waits on disk in small parts. Two passes count its numbers and its words. Each later
pass joins parts in random order into batches, adds gold Docs to each, and learns from it. The
counts and the weights are cut back to fixed sizes on the way, so memory and the saved model stop
growing.
"""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import numpy as np

from spacy_nerstack.features.clusters import WordVectors
from spacy_nerstack.features.lexicon import CorpusCounts
from spacy_nerstack.features.numbers import NumberMask
from spacy_nerstack.features.resources import DocFolds, fit_case_model
from spacy_nerstack.joint.emissions import ENTITIES, Inputs
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.training.labelled_text import LabelledText
from spacy_nerstack.joint.training.nested import NestedTrainer, count_inner_levels
from spacy_nerstack.joint.training.state import TrainingState
from spacy_nerstack.joint.training.trainer import Trainer
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.documents import number_documents

BATCH_TOKENS = 200_000  # Of the teacher's text.
PASSES = (2, 20)  # The fewest and the most. Between them, as many as make up so many tokens:
WANTED_TOKENS = 2_000_000
RATE_SCALE = 2.0  # Of the config's rate, which is set for more passes over less text.
GOLD_WEIGHT = 3.0
GOLD_SHARE = 0.25  # A larger gold corpus takes turns, so that it does not slow every batch.
MAX_WORDS = 150_000  # In the saved table of corpus counts. Twice as many are kept while counting.
MAX_FEATURES, MAX_WEIGHTS = 500_000, 24_000_000  # Saved. Training keeps twice as many.


class TextOnDisk:
    """Parts of teacher-labelled text in a scratch file, which only this process reads."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.n_tokens = file, 0
        self._places: list[int] = []

    def append(self, part: LabelledText) -> None:
        if len(part.batch):
            self._places.append(self._file.seek(0, 2))
            pickle.dump(part, self._file)
            self.n_tokens += len(part.batch)

    def batches(self, random: np.random.Generator) -> Iterator[LabelledText]:
        """All the text once, in batches of about the same size."""
        n_batches = min(-(-self.n_tokens // BATCH_TOKENS), len(self._places))
        for places in np.array_split(random.permutation(self._places), n_batches):
            yield LabelledText.joined(list(map(self._read, places.tolist())))

    def _read(self, place: int) -> LabelledText:
        self._file.seek(place)
        return pickle.load(self._file)


class StudentTraining(TrainingState):
    """Takes over from a state that `initialize` made from a sample, and that has learnt nothing."""

    def __init__(
        self,
        fresh: TrainingState,
        text: TextOnDisk,
        taught: np.ndarray,
        gold: tuple[Batch, Gold] | None,
    ) -> None:
        """`taught` marks the schema's labels that the teacher looks for."""
        learner = replace(fresh.learner, rate=RATE_SCALE * fresh.learner.rate)
        super().__init__(fresh.schema, learner, fresh.seed)
        self.held_out, self._text, self._taught, self._gold = fresh.held_out, text, taught, gold
        self._random = np.random.default_rng(self.seed)
        self.passes = int(np.clip(WANTED_TOKENS // text.n_tokens, *PASSES))

    def run(self, vectors: WordVectors | None, advance: Callable[[int], object]) -> None:
        """`advance` is told of each batch's tokens, which come to `passes` times the text's."""
        self._count()
        for _ in range(self.passes):
            for text in self._text.batches(self._random):
                mixed, gold = self._with_gold(text.redrawn(self._random))
                trainer = self._trainer_for(gold)
                trainer.learn(Inputs(mixed.batch, vectors, mixed.folds), gold, 1)
                _limit_features(trainer, 2)
                advance(len(text.batch))
        _limit_features(trainer, 1)
        self.has_learnt = True

    def _count(self) -> None:
        """Replace what was counted in the sample by the counts of all the text."""
        resources = replace(self.schema.resources, number_mask=self._fit_number_mask(), n_docs=0)
        labels, counts = self.schema.labels, CorpusCounts()
        vocabulary, n_levels = set[str](), self.schema.n_inner_levels
        for text in self._text.batches(self._random):
            taught, masked = self._as_gold(text), resources.masked(text.batch)
            n_levels = max(n_levels, count_inner_levels(taught))
            counts.merge(CorpusCounts.of(masked, taught, text.folds))
            counts.keep_commonest(2 * MAX_WORDS)
            if len(vocabulary) < MAX_WORDS:
                vocabulary |= resources.common_strings(text.batch, text.documents)
        counts.keep_commonest(MAX_WORDS)
        if self._gold:
            batch, gold = self._gold
            resources.doc_folds = doc_folds = DocFolds(batch)
            resources.n_docs = doc_folds.index.size
            counts.merge(CorpusCounts.of(resources.masked(batch), gold, doc_folds.of(batch)))
            vocabulary |= resources.common_strings(batch, gold.documents)
            n_levels = max(n_levels, count_inner_levels(gold))
        table = counts.table(labels, ())
        resources.corpus_words, resources.vocabulary = table, vocabulary
        resources.case_model = resources.case_model and fit_case_model(masked, table, text.folds)
        self.schema = GraphSchema(self.schema.config, resources, labels, (), n_levels)

    def _fit_number_mask(self) -> NumberMask:
        """Shows the numbers that are common in the gold or in some batch of the text."""
        common: set[str] = set()
        gold = [(self._gold[0], self._gold[1].documents)] if self._gold else []
        raw = ((text.batch, text.documents) for text in self._text.batches(self._random))
        for batch, ids in chain(gold, raw):
            if len(common) < MAX_WORDS:
                common |= NumberMask.fit(batch, number_documents(batch, ids)).common
        return NumberMask(common)

    def _as_gold(self, text: LabelledText) -> Gold:
        return text.as_gold(self.schema.labels, np.tile(self._taught, (len(text.folds), 1)))

    def _with_gold(self, text: LabelledText) -> tuple[LabelledText, Gold]:
        """The text and then gold Docs: all of them, or enough to be seen once in a pass."""
        if self._gold is None:
            return text, self._as_gold(text)
        (batch, gold), resources = self._gold, self.schema.resources
        batch = resources.line_starts.apply(batch, bilou.allow_gold(batch, gold))
        share = len(text.batch) * max(GOLD_SHARE / len(batch), 1 / self._text.n_tokens)
        drawn = batch.spread(self._random.random(len(gold.covered)) < share)
        annotated = LabelledText.of_gold(batch, gold, resources.folds_of(batch)).only(drawn)
        mixed, n_docs = LabelledText.joined([text, annotated]), len(text.folds)
        covered = np.concatenate([np.tile(self._taught, (n_docs, 1)), gold.covered])
        own_weights = np.ones(len(gold.covered)) if gold.weights is None else gold.weights
        weights = np.append(np.ones(n_docs), GOLD_WEIGHT * own_weights)
        return mixed, replace(mixed.as_gold(self.schema.labels, covered), weights=weights)


def _limit_features(trainer: Trainer, times_saved: int) -> None:
    """When there are over so many times the features that are saved, keep the saved number."""
    layers = [trainer, trainer.inner] if isinstance(trainer, NestedTrainer) else [trainer]
    for layer in layers:
        optimizer = layer.optimizers[ENTITIES]
        limit = min(MAX_FEATURES, MAX_WEIGHTS // (optimizer.weights.rows.shape[1] * len(layers)))
        if optimizer.weights.index.size > times_saved * limit:
            optimizer.keep_strongest(limit)
