"""The emission side of a TnT: P(state | word), for unknown words by their class and affix."""

import numpy as np

from spacy_nerstack.hmm.counts import FIRST_TRIGGER, OWN, POOLED, TnTCounts
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.word_paths import CASE_DEPTH
from spacy_nerstack.kernels.count_tree import CountTree, Tree
from spacy_nerstack.sequences.tagsets import NO_ENTITY

MAX_SMOOTHED = 50  # Commoner words have shown their tags, and more candidates only cost time.


def build_lexicon(
    counts: TnTCounts, tree: Tree, tag_labels: np.ndarray, transformation: Transformation
) -> CountTree:
    """Counts in the tree of words, in which each node backs off to its shorter affix or class.

    A leaf holds its word's own counts, an inner node those of the rare words below it, and the
    root those of all words. Brants's smoothing, P(c | affix) = (share of c + theta P(c | shorter
    affix)) / (1 + theta), is a prior of theta times the node's total.
    """
    leaves, states, seen, uses = counts.emissions.T
    own, pooled = seen * (uses & OWN > 0), seen * (uses & POOLED > 0)
    theta = 0.0
    if transformation.affix_smoothing:
        pooled = pooled / np.bincount(leaves, seen)[leaves]  # Each word counts once.
    elif transformation.affix_length:
        theta = _theta(np.bincount(counts.states[states, 0], seen))
    rows = leaves, states, np.stack([own, pooled, seen], axis=1, dtype=np.float32)
    if transformation.sharing:
        shared = _shared_rows(counts, leaves, tag_labels, transformation.sharing)
        rows = tuple(map(np.concatenate, zip(rows, shared, strict=True)))  # type: ignore[assignment]
    lexicon = CountTree(tree, len(counts.states), *rows)
    totals, priors = lexicon.totals, lexicon.priors
    priors[:] = (theta * totals + transformation.affix_smoothing) * (tree.depths > CASE_DEPTH)
    # A trigger word has only its own states.
    is_smoothed = (totals[leaves] <= MAX_SMOOTHED) & (counts.states[states, 1] < FIRST_TRIGGER)
    priors[leaves] = transformation.smoothing * is_smoothed
    return lexicon


def _theta(tag_counts: np.ndarray) -> float:
    """Brants's theta: the standard deviation of the tags' probabilities."""
    probabilities = tag_counts[tag_counts > 0] / tag_counts.sum()
    return float(probabilities.std(ddof=1)) if len(probabilities) > 1 else 0.0


def _shared_rows(
    counts: TnTCounts, leaves: np.ndarray, tag_labels: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pseudo-counts (leaves, states, counts) that let a word seen as B-ORG come as L-ORG too.

    Each emission row in an entity spreads `weight` over the states of its label and variant, in
    proportion to the rare words that have them.
    """
    _, states, _, uses = counts.emissions.T
    tags, variants = counts.states.T
    labels = tag_labels[tags]
    alike = (labels[:, None] == labels) & (variants[:, None] == variants)
    shares = alike * np.bincount(states[uses & POOLED > 0], minlength=len(tags))
    shares = (weight * shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)).astype("f")
    sources = np.flatnonzero((labels[states] != NO_ENTITY) & (uses & OWN > 0))
    places, targets = (shares > 0)[states[sources]].nonzero()
    added = np.zeros((len(targets), 3), np.float32)
    added[:, 0] = shares[states[sources[places]], targets]
    return leaves[sources[places]], targets, added
