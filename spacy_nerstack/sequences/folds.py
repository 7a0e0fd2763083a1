"""Cutting a corpus into folds, for counts and votes that have not seen their own text."""

import numpy as np


def split_evenly(sentences: np.ndarray, n_folds: int) -> list[int]:
    """Places in `sentences` that bound at most `n_folds` stretches of about equal length."""
    cuts = np.linspace(0, sentences[-1], n_folds + 1)
    return np.unique(sentences.searchsorted(cuts)).tolist()
