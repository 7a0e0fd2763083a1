"""What the training corpus, or the user's analyser, says about each word.

A count that included the very sentence being learnt would look far more reliable than it is on
new text. So each Doc is trained on counts from the other folds.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from spacy_nerstack.features import spelling
from spacy_nerstack.features.tables import LookupTable
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import MAX_LABELS, span_tokens

N_FOLDS = 10
CORPUS_ATTRIBUTES = ("usual_case", "usual_entity", "usual_pos")
N_CANDIDATES = 6  # Of an analyser's tags for one word, this many are features of their own.
_CASES = ("never", "seldom", "often", "mostly", "always")
_FREQUENCIES = ("once", "rare", "common")
_SHARES = ("seldom", "often", "mostly", "always")
CASE_TERMS = [
    *(f"{case} capitalised, {frequency}" for case in _CASES for frequency in _FREQUENCIES),
    "no case",
    "unseen",
]
N_LOWER_CLASSES = 2 * len(_FREQUENCIES)  # The first so many terms are of mostly lower-case words.
_CASE_CLASSES = KeyIndex(spelling.hash_texts(CASE_TERMS).astype(np.int64))
_N_TOKENS, _N_CAPITALISED, _N_LOWER, _N_SEARCHED, _N_TAGGED = range(5)
_FIRST_LABEL, _FIRST_POS = 8, 8 + MAX_LABELS  # Then come the counts of each label and POS tag.


class CorpusCounts:
    """Counts for each word in lower case, by fold. Those of a stream's batches can be merged."""

    def __init__(self) -> None:
        self._keys = KeyIndex()  # The word's hash << 16 | what is counted.
        self._counts = np.zeros((N_FOLDS + 1, 0), np.float32)

    @classmethod
    def of(cls, batch: Batch, gold: Gold, doc_folds: np.ndarray) -> CorpusCounts:
        """Count a batch. Folds run from 1 to N_FOLDS. Merged counts must number labels alike."""
        words = spelling.fixed_values(batch.words)
        lower = words[:, spelling.LOWER_FORM].astype(np.int64)[batch.word_ids] << 16
        kinds, folds = words[batch.word_ids, spelling.KIND], batch.spread(doc_folds)
        inner = np.ones(len(batch), np.bool_)
        inner[batch.sentences[:-1]] = False
        starts, ends, labels = gold.spans.T
        tokens, owners = span_tokens(starts, ends)
        # An O counts only as far as its Doc was searched for labels.
        searched = gold.known * batch.spread(gold.covered.sum(axis=1) / max(len(gold.labels), 1))
        searched[tokens] = 1
        tagged, counts = gold.pos >= 0, cls()
        for what, where in {
            _N_TOKENS: slice(None),
            _N_CAPITALISED: inner & (kinds <= spelling.MIXED),
            _N_LOWER: kinds == spelling.ALL_LOWER,
            _N_TAGGED: tagged,
        }.items():
            counts._add(lower[where] | what, folds[where])
        counts._add(lower | _N_SEARCHED, folds, searched)
        counts._add(lower[tokens] | _FIRST_LABEL + labels[owners], folds[tokens])
        counts._add(lower[tagged] | _FIRST_POS + gold.pos[tagged], folds[tagged])
        return counts

    def merge(self, other: CorpusCounts) -> None:
        ids = self._grow(other._keys.keys)
        self._counts[:, ids] += other._counts[:, : len(ids)]

    def keep_commonest(self, n_words: int) -> None:
        """Forget the other words, which then count as unseen."""
        keys = self._keys.keys
        words = np.flatnonzero(keys & 0xFFFF == _N_TOKENS)
        if len(words) > n_words:
            # Ties go by the hash, so that no part of the text is favoured.
            order = np.lexsort((keys[words], -self._counts[:, words].sum(axis=0)))
            kept = np.flatnonzero(
                KeyIndex(keys[words[order[:n_words]]] >> 16).find(keys >> 16) >= 0
            )
            self._keys, self._counts = KeyIndex(keys[kept]), self._counts.take(kept, axis=1)

    def table(self, labels: Sequence[str], pos_labels: Sequence[str]) -> LookupTable:
        """The table of CORPUS_ATTRIBUTES by lower case."""
        words, what = KeyIndex(), self._keys.keys & 0xFFFF
        ids = words.add(self._keys.keys >> 16)
        own = self._counts[:, : len(ids)]
        layers = own.sum(axis=0) - own  # In all, then without each fold.

        def count(counted: int) -> np.ndarray:
            by_word = np.zeros((N_FOLDS + 1, words.size + 1), np.float32)
            by_word[:, ids[what == counted]] = layers[:, what == counted]
            return by_word

        def usual(first: int, end: int, total: np.ndarray) -> np.ndarray:
            """len(_SHARES) * the commonest of these classes + its share of `total`, or -1."""
            chosen, best = (first <= what) & (what < end), np.zeros(total.shape, np.int64)
            for layer, counts in zip(best, layers[:, chosen], strict=True):
                ranks = counts.astype(np.int64) << 16 | what[chosen] - first
                np.maximum.at(layer, ids[chosen], ranks)
            share = np.digitize((best >> 16) / (total + 0.5), [0.2, 0.6, 0.85])
            return np.where(best >> 16, len(_SHARES) * (best & 0xFFFF) + share, -1)

        capitals, searched = count(_N_CAPITALISED), count(_N_SEARCHED)
        cased = capitals + count(_N_LOWER)
        ratio = capitals / np.maximum(cased, 1)
        case = np.digitize(ratio, [1e-9, 0.2, 0.6, 0.99]) * 3 + np.digitize(cased, [2, 6])
        unseen, never = len(CASE_TERMS) - 1, len(CASE_TERMS)
        case = np.where(cased > 0, case, unseen - (count(_N_TOKENS) > 0))
        entity_terms = [f"{share} {label}" for label in labels for share in _SHARES]
        pos_terms = [f"{share} {label}" for label in pos_labels for share in _SHARES]
        entity = usual(_FIRST_LABEL, _FIRST_POS, searched)
        entity = np.where(searched > 0.99, never + 1 + entity, unseen)
        pos = usual(_FIRST_POS, 1 << 16, count(_N_TAGGED))
        pos = np.where(pos >= 0, never + 1 + len(entity_terms) + pos, unseen)
        terms = [*CASE_TERMS, "never", *entity_terms, *pos_terms]
        return LookupTable(words.keys, np.stack([case, entity, pos], axis=2), terms)

    def _add(self, keys: np.ndarray, folds: np.ndarray, weights: np.ndarray | None = None) -> None:
        ids = self._grow(keys)
        added = np.float32(1) if weights is None else weights.astype(np.float32)
        np.add.at(self._counts.ravel(), folds * self._counts.shape[1] + ids, added)

    def _grow(self, keys: np.ndarray) -> np.ndarray:
        ids = self._keys.add(keys)
        if self._keys.size > self._counts.shape[1]:
            self._counts = np.pad(self._counts, ((0, 0), (0, self._keys.size)))
        return ids


def case_classes(usual_case: np.ndarray) -> np.ndarray:
    """The place in CASE_TERMS of each value of that attribute."""
    return _CASE_CLASSES.find(usual_case.astype(np.int64))


def infer_folds(table: LookupTable, batch: Batch) -> np.ndarray:
    """Each Doc's fold in a table of CORPUS_ATTRIBUTES: the one without which most words are unseen.

    It is 0 for a Doc with a word that no fold has, and for one with no word that only one has.
    """
    lower = spelling.fixed_values(batch.words)[:, spelling.LOWER_FORM].astype(np.int64)
    docs, n_unseen = batch.spread(np.arange(len(batch.docs) - 1)), []
    for layer in range(N_FOLDS + 1):
        is_unseen = case_classes(table.look_up(lower, layer)[:, 0]) == CASE_TERMS.index("unseen")
        n_unseen.append(np.bincount(docs, is_unseen[batch.word_ids], len(batch.docs) - 1))
    return np.argmax(n_unseen, axis=0) * (n_unseen[0] == 0)


def analyser_table(analyses: Mapping[str, Sequence[str]]) -> LookupTable:
    """By lower case: the set of a word's candidate tags, then the first few of them singly."""
    tags_by_key: dict[int, set[str]] = {}
    keys = spelling.fixed_values(list(analyses))[:, spelling.LOWER_FORM].tolist()
    for key, tags in zip(keys, analyses.values(), strict=True):
        tags_by_key.setdefault(key, set()).update(tags)
    terms = {"no analysis": 0}
    entries = np.full((1, len(tags_by_key) + 1, 1 + N_CANDIDATES), -1)
    entries[0, -1, 0] = 0
    for row, tags in enumerate(map(sorted, tags_by_key.values())):
        texts = ["|".join(tags), *tags[:N_CANDIDATES]]
        entries[0, row, : len(texts)] = [terms.setdefault(text, len(terms)) for text in texts]
    return LookupTable(np.array(list(tags_by_key)), entries, list(terms))
