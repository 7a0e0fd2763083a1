"""Repeated sentences and folds, for counts and votes that must not have seen their own text.

A copy is a sentence that occurs again and is either long or in a Doc made mostly of such sentences.
A short one that recurs in different texts, such as "Country: Spain", will recur in use too.
"""

from dataclasses import replace

import numpy as np

from spacy_nerstack.kernels.index import mix
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch, Gold

_LONG_SENTENCE = 12  # Tokens.


def is_later_copy(batch: Batch, tags: np.ndarray) -> np.ndarray:
    """For each token, whether its sentence is a copy of an earlier one with the same tags."""
    originals = _originals(batch, hash_ranges(batch, batch.sentences, tags))
    return (originals != np.arange(len(originals))).repeat(np.diff(batch.sentences))


def is_copy_from(batch: Batch, other: Batch) -> np.ndarray:
    """For each token, whether its sentence is a copy of one in `other`."""
    has_twin = np.isin(hash_ranges(batch, batch.sentences), hash_ranges(other, other.sentences))
    return _is_copy(batch, has_twin).repeat(np.diff(batch.sentences))


def split_folds(batch: Batch, n_folds: int) -> list[np.ndarray]:
    """At most `n_folds` masks over the sentences, each with about the same amount of text.

    Folds are contiguous, since a name that recurs within a text must be as new in its fold as it
    will be in use. For the same reason all copies of a sentence join the fold of the first.
    """
    originals = _originals(batch, hash_ranges(batch, batch.sentences))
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
    firsts = first_places(keys)
    is_copy = _is_copy(batch, np.bincount(firsts)[firsts] > 1)
    return np.where(is_copy, firsts, np.arange(len(firsts)))


def _is_copy(batch: Batch, has_twin: np.ndarray) -> np.ndarray:
    """Which of the sentences that occur elsewhere too count as copies."""
    lengths = np.diff(batch.sentences)
    docs = batch.docs.searchsorted(batch.sentences[:-1], side="right") - 1
    is_mostly_twins = 2 * np.bincount(docs, lengths * has_twin) > np.bincount(docs, lengths)
    return has_twin & ((lengths >= _LONG_SENTENCE) | is_mostly_twins[docs])


def hash_ranges(batch: Batch, offsets: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
    """An int64 for each range, equal where the words and any `tags` are, within one process."""
    values = np.fromiter(map(hash, batch.words), np.int64, len(batch.words))[batch.word_ids]
    keys = np.empty(len(offsets) - 1, np.int64)
    _hash_ranges(values if tags is None else values + tags, offsets, keys)
    return keys


def first_places(keys: np.ndarray) -> np.ndarray:
    """For each key, the first place that has it."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


@kernel
def _hash_ranges(values: np.ndarray, offsets: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        key = 0
        for token in range(offsets[i], offsets[i + 1]):
            key = mix(key + values[token])
        keys[i] = key
