"""Everything but weights that a model's features are made from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spacy_nerstack.features import lexicon, spelling
from spacy_nerstack.features.casing import CaseModel
from spacy_nerstack.features.clusters import Clusters
from spacy_nerstack.features.numbers import NumberMask, mask_numbers
from spacy_nerstack.features.tables import LookupTable
from spacy_nerstack.features.word_vectors import DenseWords, ProjectedVectors
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences.batch import LINE_BREAK, Batch, Gold
from spacy_nerstack.sequences.copies import fingerprints
from spacy_nerstack.sequences.documents import common_texts, number_documents
from spacy_nerstack.sequences.line_starts import LineStarts

WINDOWS = ("sentences", "segments", "docs")
_MIN_LINE_BREAKS = 20  # With fewer, a corpus cannot teach what lies across one.


class DocFolds:
    """The fold of each training Doc, by a hash of its words. Other Docs are in fold 0."""

    def __init__(self, corpus: Batch) -> None:
        """Neighbours share a fold, since they often share names. So do copies of a Doc."""
        self.index = KeyIndex(fingerprints(corpus, corpus.docs))
        n_docs = self.index.size
        self.folds = np.append(1 + np.arange(n_docs) * lexicon.N_FOLDS // n_docs, 0)

    def of(self, batch: Batch) -> np.ndarray:
        return self.folds[self.index.find(fingerprints(batch, batch.docs))]


@dataclass
class Resources:
    line_starts: LineStarts
    number_mask: NumberMask | None  # Everything else here is counted in masked text.
    corpus_words: LookupTable
    n_docs: int  # In the training corpus.
    case_model: CaseModel | None  # None: no sentence is taken for caseless.
    # Names get their wider context from their run of capitals. Where many entities are no such
    # run, every token gets it, which costs time.
    wide_context: bool = False
    window: str = "sentences"  # One of WINDOWS: the ranges of a Batch that a window stays within.
    word_lists: list[LookupTable] = field(default_factory=list)
    analyser: LookupTable | None = None
    clusters: Clusters | None = None
    vectors: ProjectedVectors | None = None
    embeddings: DenseWords | None = None
    doc_folds: DocFolds | None = None  # Never saved, since its hashes would confirm a whole text.
    # A format-1 file listed all its words. They name features, and are not saved again.
    unsaved_words: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.window not in WINDOWS:
            raise ValueError(f"its features have the unknown window {self.window!r}")

    @classmethod
    def count(cls, batch: Batch, gold: Gold, **given: Any) -> Resources:
        doc_folds = DocFolds(batch)
        folds = doc_folds.of(batch)
        number_mask = NumberMask.fit(batch, number_documents(batch, gold.documents))
        batch = number_mask.apply(batch)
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
        return cls(
            number_mask=number_mask,
            corpus_words=table,
            n_docs=doc_folds.index.size,
            case_model=case_model,
            doc_folds=doc_folds,
            **given,
        )

    @property
    def dense_words(self) -> list[DenseWords]:
        return [own for own in (self.vectors, self.embeddings) if own is not None]

    def masked(self, batch: Batch) -> Batch:
        return mask_numbers(batch, self.number_mask)

    def folds_of(self, batch: Batch) -> np.ndarray:
        """Each Doc's fold of the corpus counts, or 0 if it was not counted."""
        if self.doc_folds is None:
            return lexicon.infer_folds(self.corpus_words, self.masked(batch))
        return self.doc_folds.of(batch)

    def common_strings(self, batch: Batch, document_ids: np.ndarray | None) -> set[str]:
        """The words and upstream values that enough documents have to be saved as text."""
        documents, batch = number_documents(batch, document_ids), self.masked(batch)
        common = common_texts(batch.words, batch.word_ids, documents)
        for name, values in batch.upstream.items():
            common |= common_texts(values, batch.upstream_ids[name], documents)
        return common


def fit_case_model(batch: Batch, corpus_words: LookupTable, folds: np.ndarray) -> CaseModel | None:
    """From text that is counted in `corpus_words`, with each Doc's fold."""
    words = spelling.fixed_values(batch.words)
    lower = words[:, spelling.LOWER_FORM].astype(np.int64)[batch.word_ids]
    classes = lexicon.case_classes(corpus_words.look_up(lower, batch.spread(folds))[:, 0])
    return CaseModel.fit(batch, words[batch.word_ids, spelling.KIND], classes)
