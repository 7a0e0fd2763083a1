"""Repeated sentences and folds, for counts and votes that must not have seen their own text.

A copy is a sentence that occurs again and is either long or in a Doc made mostly of such sentences.
A short one that recurs in different texts, such as "Country: Spain", will recur in use too.
"""

from dataclasses import replace

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex, mix
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch, Gold

_LONG_SENTENCE = 12  # Tokens.


def is_later_copy(batch: Batch, tags: np.ndarray) -> np.ndarray:
    """For each token, whether its sentence is a copy of an earlier one with the same tags."""
    originals = _originals(batch, _sentence_keys(batch, tags))
    return (originals != np.arange(len(originals))).repeat(np.diff(batch.sentences))


def is_copy_from(batch: Batch, other: Batch) -> np.ndarray:
    """For each token, whether its sentence is a copy of one in `other`."""
    has_twin = np.isin(_sentence_keys(batch), _sentence_keys(other))
    return _is_copy(batch, has_twin).repeat(np.diff(batch.sentences))


def count_sentences(batch: Batch, ids: np.ndarray, n_ids: int) -> np.ndarray:
    """In how many different sentences each id occurs. `ids` has one for each token."""
    firsts = _first_places(_sentence_keys(batch)).repeat(np.diff(batch.sentences))
    pairs = KeyIndex(1 + firsts * n_ids + ids).keys - 1
    return np.bincount(pairs % n_ids, minlength=n_ids)


def split_folds(batch: Batch, n_folds: int) -> list[np.ndarray]:
    """At most `n_folds` masks over the sentences, each with about the same amount of text.

    Folds are contiguous, since a name that recurs within a text must be as new in its fold as it
    will be in use. For the same reason all copies of a sentence join the fold of the first.
    """
    originals = _originals(batch, _sentence_keys(batch))
    lengths = np.diff(batch.sentences) * (originals == np.arange(len(originals)))
    folds = ((lengths.cumsum() - lengths) * n_folds // lengths.sum())[originals]
    return [folds == fold for fold in np.unique(folds)]


def select_sentences(sentences: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tokens of the sentences in `mask`, and those sentences' offsets among them."""
    lengths = np.diff(sentences)
    return np.flatnonzero(mask.repeat(lengths)), np.append(0, lengths[mask].cumsum())


def hide_gold(gold: Gold, hidden: np.ndarray) -> Gold:
    """The annotation with the `hidden` tokens unknown, and without the spans that start there."""
    return replace(gold, known=gold.known & ~hidden, spans=gold.spans[~hidden[gold.spans[:, 0]]])


def _originals(batch: Batch, keys: np.ndarray) -> np.ndarray:
    """For each sentence, the first that it is a copy of, or else itself."""
    firsts = _first_places(keys)
    is_copy = _is_copy(batch, np.bincount(firsts)[firsts] > 1)
    return np.where(is_copy, firsts, np.arange(len(firsts)))


def _is_copy(batch: Batch, has_twin: np.ndarray) -> np.ndarray:
    """Which of the sentences that occur elsewhere too count as copies."""
    lengths = np.diff(batch.sentences)
    docs = batch.docs.searchsorted(batch.sentences[:-1], side="right") - 1
    is_mostly_twins = 2 * np.bincount(docs, lengths * has_twin) > np.bincount(docs, lengths)
    return has_twin & ((lengths >= _LONG_SENTENCE) | is_mostly_twins[docs])


def _sentence_keys(batch: Batch, tags: np.ndarray | None = None) -> np.ndarray:
    """An int64 for each sentence, equal where the words and any `tags` are, within one process."""
    values = np.fromiter(map(hash, batch.words), np.int64, len(batch.words))[batch.word_ids]
    keys = np.empty(len(batch.sentences) - 1, np.int64)
    _hash_sentences(values if tags is None else values + tags, batch.sentences, keys)
    return keys


def _first_places(keys: np.ndarray) -> np.ndarray:
    """For each key, the first place that has it."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


@kernel
def _hash_sentences(values: np.ndarray, sentences: np.ndarray, keys: np.ndarray) -> None:
    for s in range(len(keys)):
        key = 0
        for token in range(sentences[s], sentences[s + 1]):
            key = mix(key + values[token])
        keys[s] = key
