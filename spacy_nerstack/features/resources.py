"""Everything but weights that a model's features are made from."""

import hashlib
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from spacy_nerstack.features import lexicon, spelling
from spacy_nerstack.features.casing import CaseModel
from spacy_nerstack.features.clusters import Clusters
from spacy_nerstack.features.tables import LookupTable
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences.batch import LINE_BREAK, Batch, Gold
from spacy_nerstack.sequences.line_starts import LineStarts

MIN_SENTENCES = 3  # A word in fewer training sentences is never saved in readable form.
WINDOWS = ("sentences", "segments", "docs")
_MIN_LINE_BREAKS = 20  # With fewer, a corpus cannot teach what lies across one.


class DocFolds:
    """The fold of each training Doc, by a hash of its words. Other Docs are in fold 0."""

    def __init__(self, fingerprints: np.ndarray, folds: np.ndarray) -> None:
        order = fingerprints.argsort()
        self.index = KeyIndex(fingerprints[order].astype(np.int64))
        if len(folds) != self.index.size or not np.isin(folds, range(lexicon.N_FOLDS + 1)).all():
            raise ValueError("its folds do not match its Docs")
        self.folds = np.append(folds[order], 0).astype(np.int64)

    @classmethod
    def in_order(cls, fingerprints: np.ndarray) -> DocFolds:
        """Neighbours share a fold, since they often share names. So do copies of a Doc."""
        distinct = KeyIndex(fingerprints.astype(np.int64)).keys
        return cls(distinct, 1 + np.arange(len(distinct)) * lexicon.N_FOLDS // len(distinct))

    def of(self, batch: Batch) -> np.ndarray:
        return self.folds[self.index.find(fingerprint_ranges(batch, batch.docs))]


@dataclass
class Resources:
    line_starts: LineStarts
    corpus_words: LookupTable
    doc_folds: DocFolds
    case_model: CaseModel | None  # None: no sentence is taken for caseless.
    # Names get their wider context from their run of capitals. Where many entities are no such
    # run, every token gets it, which costs time.
    wide_context: bool = False
    window: str = "sentences"  # One of WINDOWS: the ranges of a Batch that a window stays within.
    vocabulary: set[str] = field(default_factory=set)  # Common words, for naming features.
    word_lists: list[LookupTable] = field(default_factory=list)
    analyser: LookupTable | None = None
    clusters: Clusters | None = None
    # A format-1 file listed all its words. They name features, and are not saved again.
    unsaved_words: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.window not in WINDOWS:
            raise ValueError(f"its features have the unknown window {self.window!r}")

    @classmethod
    def count(cls, batch: Batch, gold: Gold, **given: Any) -> Resources:
        doc_folds = DocFolds.in_order(fingerprint_ranges(batch, batch.docs))
        folds = doc_folds.of(batch)
        table = lexicon.CorpusCounts.of(batch, gold, folds).table(gold.labels, gold.pos_labels)
        case_model = fit_case_model(batch, table, folds)
        kinds = spelling.fixed_values(batch.words)[:, spelling.KIND]
        first_kinds = kinds[batch.word_ids[gold.spans[:, 0]]]
        given["wide_context"] = bool(4 * (first_kinds > spelling.MIXED).sum() > len(first_kinds))
        # A guessed sentence start hides "Dr." from the name, and a line hides a form's heading.
        if np.count_nonzero(batch.gaps == LINE_BREAK) >= _MIN_LINE_BREAKS:
            given["window"] = "docs"
        elif given["wide_context"]:
            given["window"] = "segments"
        return cls(corpus_words=table, doc_folds=doc_folds, case_model=case_model, **given)


def fit_case_model(batch: Batch, corpus_words: LookupTable, folds: np.ndarray) -> CaseModel | None:
    """From text that is counted in `corpus_words`, with each Doc's fold."""
    words = spelling.fixed_values(batch.words)
    lower = words[:, spelling.LOWER_FORM].astype(np.int64)[batch.word_ids]
    classes = lexicon.case_classes(corpus_words.look_up(lower, batch.spread(folds))[:, 0])
    return CaseModel.fit(batch, words[batch.word_ids, spelling.KIND], classes)


def common_strings(batch: Batch) -> set[str]:
    """The words and upstream values that MIN_SENTENCES different sentences have."""
    fingerprints = fingerprint_ranges(batch, batch.sentences)
    sentences = KeyIndex().add(fingerprints).astype(np.int64).repeat(np.diff(batch.sentences))
    columns = [(batch.words, batch.word_ids)]
    columns += [(names, batch.upstream_ids[key]) for key, names in batch.upstream.items()]
    common: set[str] = set()
    for names, ids in columns:
        pairs = KeyIndex((ids + np.int64(2)) << 32 | sentences).keys
        counts = np.bincount(pairs >> 32)[2:]
        common.update(map(names.__getitem__, np.flatnonzero(counts >= MIN_SENTENCES).tolist()))
    return common


def fingerprint_ranges(batch: Batch, offsets: np.ndarray) -> np.ndarray:
    """A hash of the words in each range."""
    forms = spelling.hash_texts(batch.words)[batch.word_ids]
    digests = (
        hashlib.blake2b(forms[start:end].tobytes(), digest_size=8).digest()
        for start, end in pairwise(offsets.tolist())
    )
    return np.frombuffer(bytearray().join(digests), np.int64)
