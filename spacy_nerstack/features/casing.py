"""Finding the sentences whose letter case says nothing: in lower case, Title Case or capitals.

A sentence without capitals may simply have no names. So each style is weighed against ordinary
writing, by how the training corpus writes each word (its class, one of `lexicon.CASE_TERMS`):

    evidence(style) = sum over words of log P(word's case | style) / P(word's case | its class)
"""

from dataclasses import dataclass

import numpy as np

from spacy_nerstack.features import lexicon
from spacy_nerstack.features.spelling import (
    ALL_LOWER,
    ALL_UPPER,
    FIRST_VALUE,
    KIND,
    LENGTH,
    MIXED,
    OTHER,
    TITLE,
    WordRows,
)
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch

LOWER, CAPITALISED, UPPER = range(3)  # Both the case of a word and the style of a sentence.
_ONE_LETTER, _SHORT, _LONG = range(3)  # Title Case may leave words of up to three letters alone.
_UNSEEN = lexicon.CASE_TERMS.index("unseen")
_FIRST_WORD = len(lexicon.CASE_TERMS)  # The class of a sentence's first word, whatever it is.
EVIDENCE_SHAPE = (3, _FIRST_WORD + 1, 3, 3)  # [length, class, case, style]

# P(not lower case) for each class. It counts as so many words beside those of the corpus.
_PRIOR = np.array([3, 1.5, 0.3, 10, 10, 7, 35, 35, 35, 75, 75, 85, 88, 96, 99.5, 50, 35, 97]) / 100
_PRIOR_WORDS = 20
_CASE_GIVEN_STYLE = [[1, 1e-5, 1e-3], [1e-4, 0.95, 0.05], [1e-6, 1e-6, 1]]
# Words are not independent: a sentence of rare words may have no name, or nothing but names. So
# this much of each inner word's evidence for a style is not counted.
DISCOUNTS = (0.5, 1.0, 1.0)
THRESHOLDS = (0.7, 3.0, 2.0)


@dataclass
class CaseModel:
    """Tells caseless sentences: those whose evidence for some style is over its threshold.

    So it is if its Doc's evidence is over `doc_thresholds`, unless its own is under -threshold.
    """

    evidence: np.ndarray  # float64 EVIDENCE_SHAPE
    thresholds: np.ndarray
    doc_thresholds: np.ndarray

    def __post_init__(self) -> None:
        shapes = self.evidence.shape, self.thresholds.shape, self.doc_thresholds.shape
        if shapes != (EVIDENCE_SHAPE, (3,), (3,)):
            raise ValueError("its model of letter case is damaged")

    @classmethod
    def fit(cls, batch: Batch, kinds: np.ndarray, classes: np.ndarray) -> CaseModel | None:
        """From each token's kind and out-of-fold class. None if the corpus has no letter case."""
        # Stray Latin words do not make Chinese cased, nor a few acronyms a lower-cased corpus.
        if np.mean(kinds == ALL_LOWER) <= 0.2 or np.mean(kinds == TITLE) <= 0.01:
            return None
        counts = _PRIOR_WORDS * np.stack([1 - _PRIOR, 0.9 * _PRIOR, 0.1 * _PRIOR], axis=1)
        classes = classes.copy()
        words = np.flatnonzero(kinds != OTHER)
        firsts = words.searchsorted(batch.sentences[:-1])
        classes[words[firsts[firsts < len(words)]]] = _FIRST_WORD
        for case, chosen in enumerate(([ALL_LOWER], [TITLE, MIXED], [ALL_UPPER])):
            counts[:, case] += np.bincount(classes[np.isin(kinds, chosen)], minlength=len(counts))

        styled = np.empty(EVIDENCE_SHAPE)
        styled[:] = np.transpose(_CASE_GIVEN_STYLE)
        styled[:_LONG, :_FIRST_WORD, LOWER, CAPITALISED] = 0.3
        styled[:, _FIRST_WORD, :, LOWER] = 0.3, 0.7, 0.02
        evidence = np.log(styled / (counts / counts.sum(axis=1, keepdims=True))[:, :, None])
        evidence[:, :_FIRST_WORD] -= evidence[:, :_FIRST_WORD].clip(0, DISCOUNTS)
        evidence[:, _UNSEEN, CAPITALISED, CAPITALISED] = 0
        evidence[_ONE_LETTER, :, UPPER] = 0  # "I" and "A" fit any style.
        return cls(evidence, np.array(THRESHOLDS), 2 * np.array(THRESHOLDS))

    def mark_caseless(
        self, batch: Batch, words: WordRows, classes: np.ndarray, caseless: np.ndarray
    ) -> None:
        """Set `caseless` for the tokens of such sentences. `classes` is for each word row."""
        model = self.evidence, self.thresholds, self.doc_thresholds
        _mark(batch.docs, batch.sentences, words, classes, model, caseless)


@kernel
def _mark(
    docs: np.ndarray,
    sentences: np.ndarray,
    words: WordRows,
    classes: np.ndarray,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    caseless: np.ndarray,
) -> None:
    (word_ids, rows), (evidence, thresholds, doc_thresholds) = words, model
    totals, s = np.zeros((len(sentences), 3)), 0
    for doc in range(len(docs) - 1):
        first = s
        while sentences[s] < docs[doc + 1]:
            is_first = True
            for t in range(np.uint64(sentences[s]), np.uint64(sentences[s + 1])):
                word = np.uint64(word_ids[t])
                kind, n_letters = rows[word, KIND], rows[word, LENGTH] - FIRST_VALUE
                if kind <= ALL_LOWER:
                    length = np.uint64((n_letters > 1) + (n_letters > 3))
                    row = np.uint64(_FIRST_WORD if is_first else classes[word])
                    case = np.uint64((kind != ALL_LOWER) + (kind == ALL_UPPER))
                    for style in range(3):
                        totals[s, style] += evidence[length, row, case, style]
                is_first &= kind == OTHER
            s += 1
        for style in range(3):
            of_doc = 0.0
            for sentence in range(first, s):
                of_doc += totals[sentence, style]
            needed = -thresholds[style] if of_doc > doc_thresholds[style] else thresholds[style]
            for sentence in range(first, s):
                if totals[sentence, style] > needed:
                    for t in range(sentences[sentence], sentences[sentence + 1]):
                        caseless[t] = True
