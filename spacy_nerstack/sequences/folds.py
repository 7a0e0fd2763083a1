"""Folds, for counts and votes that must not have seen their own text."""

from dataclasses import replace

import numpy as np

from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.copies import find_originals


def split_folds(batch: Batch, n_folds: int) -> list[np.ndarray]:
    """At most `n_folds` masks over the sentences, each with about the same amount of text.

    Folds are contiguous, since a name that recurs within a text must be as new in its fold as it
    will be in use. For the same reason all copies of a sentence join the fold of the first.
    """
    originals = find_originals(batch)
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
