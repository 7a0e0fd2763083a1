"""Training a student on more teacher-labelled text than memory holds.

The text waits on disk in small parts. Two passes count its numbers and its words. Each later
pass joins parts in random order into batches, adds gold Docs to each, and learns from it. The
counts and the weights are cut back to fixed sizes on the way, so memory and the saved model stop
growing.
"""

import pickle
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import IO

import numpy as np

from spacy_nerstack.features.lexicon import CorpusCounts
from spacy_nerstack.features.numbers import NumberMask
from spacy_nerstack.features.resources import DocFolds, Resources, fit_case_model
from spacy_nerstack.features.word_vectors import WordVectors
from spacy_nerstack.joint.emissions import Inputs
from spacy_nerstack.joint.fit import FitSettings, TrainingBatch, fit
from spacy_nerstack.joint.model import Model
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.training.labelled_text import LabelledText
from spacy_nerstack.joint.training.nested import count_inner_levels
from spacy_nerstack.joint.training.trainer import SizeLimit
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.documents import number_documents

BATCH_TOKENS = 200_000  # Of the teacher's text.
PASSES = (2, 20)  # The fewest and the most. Between them, as many as make up so many tokens:
WANTED_TOKENS = 2_000_000
FOLD_TOKENS = 1_000_000  # The most of the teacher's text that a fold's student learns.
RATE_SCALE = 2.0  # Of the config's rate, which is set for more passes over less text.
GOLD_WEIGHT = 3.0
GOLD_SHARE = 0.25  # A larger gold corpus takes turns, so that it does not slow every batch.
MAX_WORDS = 150_000  # In the saved table of corpus counts. Twice as many are kept while counting.
MAX_FEATURES, MAX_WEIGHTS = 500_000, 24_000_000


@dataclass
class StudentCorpus:
    """The teacher's text, in a scratch file that only this process reads, and any gold."""

    file: IO[bytes]
    labels: tuple[str, ...]
    taught: np.ndarray  # Marks the labels that the teacher looks for.
    gold: tuple[Batch, Gold] | None
    n_tokens: int = 0  # Of the teacher's text.
    _places: list[int] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)  # The folds share the file.

    @property
    def passes(self) -> int:
        return int(np.clip(WANTED_TOKENS // self.n_tokens, *PASSES))

    def append(self, part: LabelledText) -> None:
        if len(part.batch):
            self._places.append(self.file.seek(0, 2))
            pickle.dump(part, self.file)
            self.n_tokens += len(part.batch)

    def for_fold(self, batch: Batch, gold: Gold) -> StudentCorpus:
        """A copy with other gold, and with a sample of the teacher's text if there is much."""
        stride = min(-(-self.n_tokens // FOLD_TOKENS), len(self._places))
        sample = {"_places": self._places[::stride], "n_tokens": self.n_tokens // stride}
        return replace(self, gold=(batch, gold), **sample)  # type: ignore[arg-type]

    def batches(self, random: np.random.Generator) -> Iterator[LabelledText]:
        """All the teacher's text once, in batches of about the same size."""
        n_batches = min(-(-self.n_tokens // BATCH_TOKENS), len(self._places))
        for places in np.array_split(random.permutation(self._places), n_batches):
            yield LabelledText.joined(list(map(self._read, places.tolist())))

    def as_gold(self, text: LabelledText) -> Gold:
        return text.as_gold(self.labels, np.tile(self.taught, (len(text.folds), 1)))

    def with_gold(
        self, text: LabelledText, resources: Resources, random: np.random.Generator
    ) -> tuple[LabelledText, Gold]:
        """The text and then gold Docs: all of them, or enough to be seen once in a pass."""
        if self.gold is None:
            return text, self.as_gold(text)
        batch, gold = self.gold
        batch = resources.line_starts.apply(batch, bilou.allow_gold(batch, gold))
        share = len(text.batch) * max(GOLD_SHARE / len(batch), 1 / self.n_tokens)
        drawn = batch.spread(random.random(len(gold.covered)) < share)
        annotated = LabelledText.of_gold(batch, gold, resources.folds_of(batch)).only(drawn)
        mixed, n_docs = LabelledText.joined([text, annotated]), len(text.folds)
        covered = np.concatenate([np.tile(self.taught, (n_docs, 1)), gold.covered])
        own_weights = np.ones(len(gold.covered)) if gold.weights is None else gold.weights
        weights = np.append(np.ones(n_docs), GOLD_WEIGHT * own_weights)
        return mixed, replace(mixed.as_gold(self.labels, covered), weights=weights)

    def _read(self, place: int) -> LabelledText:
        with self._lock:
            self.file.seek(place)
            return pickle.load(self.file)


def fit_student(
    corpus: StudentCorpus,
    of_sample: GraphSchema,
    settings: FitSettings,
    vectors: WordVectors | None,
    advance: Callable[[int], object] = int,
) -> Model:
    """Fit a model to the corpus. `advance` is told of the teacher's tokens in each batch."""
    random = np.random.default_rng(settings.seed)
    schema, vocabulary = _count(corpus, of_sample, random)

    def batches() -> Iterator[TrainingBatch]:
        for _ in range(corpus.passes):
            for text in corpus.batches(random):
                mixed, gold = corpus.with_gold(text, schema.resources, random)
                yield TrainingBatch(Inputs(mixed.batch, vectors, mixed.folds), gold)
                advance(len(text.batch))

    learner = replace(settings.learner, rate=RATE_SCALE * settings.learner.rate)
    settings = FitSettings(learner, settings.seed, size_limit=SizeLimit(MAX_FEATURES, MAX_WEIGHTS))
    return replace(fit(schema, batches(), settings), vocabulary=frozenset(vocabulary))


def _count(
    corpus: StudentCorpus, of_sample: GraphSchema, random: np.random.Generator
) -> tuple[GraphSchema, set[str]]:
    """The sample's schema with the counts of all the text, and the words that may be saved."""
    resources = replace(of_sample.resources, number_mask=_fit_number_mask(corpus, random), n_docs=0)
    counts, vocabulary, n_levels = CorpusCounts(), set[str](), of_sample.n_inner_levels
    for text in corpus.batches(random):
        taught, masked = corpus.as_gold(text), resources.masked(text.batch)
        n_levels = max(n_levels, count_inner_levels(taught))
        counts.merge(CorpusCounts.of(masked, taught, text.folds))
        counts.keep_commonest(2 * MAX_WORDS)
        if len(vocabulary) < MAX_WORDS:
            vocabulary |= resources.common_strings(text.batch, text.documents)
    counts.keep_commonest(MAX_WORDS)
    if corpus.gold:
        batch, gold = corpus.gold
        resources.doc_folds = doc_folds = DocFolds(batch)
        resources.n_docs = doc_folds.index.size
        counts.merge(CorpusCounts.of(resources.masked(batch), gold, doc_folds.of(batch)))
        vocabulary |= resources.common_strings(batch, gold.documents)
        n_levels = max(n_levels, count_inner_levels(gold))
    resources.corpus_words = table = counts.table(corpus.labels, ())
    resources.case_model = resources.case_model and fit_case_model(masked, table, text.folds)
    return GraphSchema(of_sample.config, resources, corpus.labels, (), n_levels), vocabulary


def _fit_number_mask(corpus: StudentCorpus, random: np.random.Generator) -> NumberMask:
    """A mask that shows the numbers which are common in the gold or in some batch of the text."""
    common: set[str] = set()
    gold = [(corpus.gold[0], corpus.gold[1].documents)] if corpus.gold else []
    raw = ((text.batch, text.documents) for text in corpus.batches(random))
    for batch, ids in chain(gold, raw):
        if len(common) < MAX_WORDS:
            common |= NumberMask.fit(batch, number_documents(batch, ids)).common
    return NumberMask(common)
