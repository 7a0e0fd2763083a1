"""Repeated sentences and folds, for counts and votes that must not have seen their own text."""

from dataclasses import replace

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex, mix
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.sequences.batch import Batch, Gold


def sentence_keys(batch: Batch, tags: np.ndarray | None = None) -> np.ndarray:
    """An int64 for each sentence, equal where the words and any `tags` are. Never save these."""
    values = np.fromiter(map(hash, batch.words), np.int64, len(batch.words))[batch.word_ids]
    keys = np.empty(len(batch.sentences) - 1, np.int64)
    _hash_sentences(values if tags is None else values + tags, batch.sentences, keys)
    return keys


def is_repeat(batch: Batch, tags: np.ndarray | None = None) -> np.ndarray:
    """For each token, whether an earlier sentence has the same words and any `tags` as its own."""
    firsts = _first_copies(sentence_keys(batch, tags))
    return (firsts != np.arange(len(firsts))).repeat(np.diff(batch.sentences))


def count_sentences(batch: Batch, ids: np.ndarray, n_ids: int) -> np.ndarray:
    """In how many different sentences each id occurs. `ids` has one for each token."""
    firsts = _first_copies(sentence_keys(batch)).repeat(np.diff(batch.sentences))
    pairs = KeyIndex(1 + firsts * n_ids + ids).keys - 1
    return np.bincount(pairs % n_ids, minlength=n_ids)


def split_folds(batch: Batch, n_folds: int) -> list[np.ndarray]:
    """At most `n_folds` masks over the sentences, each with about the same amount of text.

    Folds are contiguous, since a name that recurs within a text must be as new in its fold as it
    will be in use. For the same reason a repeated sentence joins the fold of its first copy.
    """
    firsts = _first_copies(sentence_keys(batch))
    lengths = np.diff(batch.sentences) * (firsts == np.arange(len(firsts)))
    folds = ((lengths.cumsum() - lengths) * n_folds // lengths.sum())[firsts]
    return [folds == fold for fold in np.unique(folds)]


def select_sentences(sentences: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tokens of the sentences in `mask`, and those sentences' offsets among them."""
    lengths = np.diff(sentences)
    return np.flatnonzero(mask.repeat(lengths)), np.append(0, lengths[mask].cumsum())


def hide_gold(gold: Gold, hidden: np.ndarray) -> Gold:
    """The annotation with the `hidden` tokens unknown, and without the spans that start there."""
    return replace(gold, known=gold.known & ~hidden, spans=gold.spans[~hidden[gold.spans[:, 0]]])


def _first_copies(keys: np.ndarray) -> np.ndarray:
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
