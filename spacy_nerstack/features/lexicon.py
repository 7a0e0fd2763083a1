"""What the training corpus, or the user's analyser, says about each word.

A count that included the very sentence being learnt would look far more reliable than it is on
new text. So each Doc is trained on counts from the other folds.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from spacy_nerstack.features import spelling
from spacy_nerstack.features.tables import Table
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.bilou import span_tokens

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
LOWER_CASE_TERMS = CASE_TERMS[: 2 * len(_FREQUENCIES)]


def count_corpus(batch: Batch, gold: Gold, doc_folds: np.ndarray) -> Table:
    """The table of CORPUS_ATTRIBUTES by lower case."""
    words = spelling.fixed_values(batch.words)
    lower, kinds = (
        words[batch.word_ids, column] for column in (spelling.LOWER_FORM, spelling.KIND)
    )
    index, folds = KeyIndex(), batch.spread(doc_folds)
    ids = index.add(lower.astype(np.int64))

    def count(counted: np.ndarray) -> np.ndarray:
        return _count_by_layer(ids[counted], folds[counted], index.size + 1)

    inner = np.ones(len(batch), np.bool_)
    inner[batch.sentences[:-1]] = False
    capitals = count(inner & (kinds <= spelling.MIXED))
    cased, total = capitals + count(kinds == spelling.ALL_LOWER), count(np.ones_like(inner))
    ratio = capitals / np.maximum(cased, 1)
    case = np.digitize(ratio, [1e-9, 0.2, 0.6, 0.99]) * 3 + np.digitize(cased, [2, 6])
    case = np.where(cased > 0, case, len(CASE_TERMS) - 1 - (total > 0))

    starts, ends, labels = gold.spans.T
    tokens, owners = span_tokens(starts, ends)
    # An O counts only as far as its Doc was searched for labels.
    searched = gold.known * batch.spread(gold.covered.sum(axis=1) / max(len(gold.labels), 1))
    searched[tokens] = 1
    judged = _count_by_layer(ids, folds, index.size + 1, searched)
    entity = _usual(ids[tokens], labels[owners], folds[tokens], judged)
    tagged = gold.pos >= 0
    pos = _usual(ids[tagged], gold.pos[tagged], folds[tagged], count(tagged))
    entity_terms = [f"{share} {label}" for label in gold.labels for share in _SHARES]
    pos_terms = [f"{share} {label}" for label in gold.pos_labels for share in _SHARES]
    terms = [*CASE_TERMS, "never", *entity_terms, *pos_terms]
    unseen, never = len(CASE_TERMS) - 1, len(CASE_TERMS)
    entity = np.where(judged > 0.99, never + 1 + entity, unseen)
    pos = np.where(pos >= 0, never + 1 + len(entity_terms) + pos, unseen)
    return Table(index.keys, np.stack([case, entity, pos], axis=2), terms)


def analyser_table(analyses: Mapping[str, Sequence[str]]) -> Table:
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
    return Table(np.array(list(tags_by_key)), entries, list(terms))


def _count_by_layer(
    ids: np.ndarray, folds: np.ndarray, n_ids: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """[1 + N_FOLDS, ids]: the counts in all, then without each of the folds 1 to N_FOLDS."""
    own = np.bincount(folds * n_ids + ids, weights, (N_FOLDS + 1) * n_ids).reshape(-1, n_ids)
    return (own.sum(axis=0) - own).astype(np.float32)


def _usual(ids: np.ndarray, labels: np.ndarray, folds: np.ndarray, total: np.ndarray) -> np.ndarray:
    """For each layer and id: 4 * its commonest label + that label's share of `total`, or -1."""
    pairs = KeyIndex()
    pair_ids = pairs.add((ids.astype(np.int64) + 1) << 16 | labels)
    best = np.zeros(total.shape, np.int64)
    for layer, counts in zip(best, _count_by_layer(pair_ids, folds, pairs.size + 1), strict=True):
        ranks = counts[:-1].astype(np.int64) << 16 | pairs.keys & 0xFFFF
        np.maximum.at(layer, (pairs.keys >> 16) - 1, ranks)
    share = np.digitize((best >> 16) / (total + 0.5), [0.2, 0.6, 0.85])
    return np.where(best >> 16, 4 * (best & 0xFFFF) + share, -1)
