"""P(state | word), for known words and, by class and affix, for unknown ones."""

import numpy as np

from spacy_nerstack.hmm.counts import OWN, POOLED, TnTCounts
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.word_paths import CASE_DEPTH
from spacy_nerstack.kernels.count_tree import CountTree, Tree
from spacy_nerstack.sequences.tagsets import NO_ENTITY, TagSet

MAX_SMOOTHED = 50  # Commoner words have shown their tags, and more candidates only cost time.


def build_lexicon(
    counts: TnTCounts, tree: Tree, tagset: TagSet, transformation: Transformation
) -> CountTree:
    observations, states, seen, uses = counts.emissions.T
    leaves = tree.leaves[observations]
    own, pooled = seen * (uses & OWN > 0), seen * (uses & POOLED > 0)
    theta = 0.0
    if transformation.affix_smoothing:
        pooled = pooled / np.bincount(leaves, seen)[leaves]  # Each word has one vote.
    elif transformation.affix_length:
        theta = _spread(np.bincount(counts.states[states, 0], seen))
    rows = leaves, states, np.stack([own, pooled, seen], axis=1, dtype=np.float32)
    if transformation.sharing:
        shared = _shared_rows(counts, leaves, tagset, transformation.sharing)
        rows = tuple(map(np.concatenate, zip(rows, shared, strict=True)))  # type: ignore[assignment]
    lexicon = CountTree(tree, len(counts.states), *rows)
    totals, priors = lexicon.totals, lexicon.priors
    priors[:] = (theta * totals + transformation.affix_smoothing) * (tree.depths > CASE_DEPTH)
    # A trigger word has only its own states.
    is_smoothed = (totals[leaves] <= MAX_SMOOTHED) & (counts.states[states, 1] < 2)
    priors[leaves] = transformation.smoothing * is_smoothed
    return lexicon


def _spread(tag_counts: np.ndarray) -> float:
    """Brants's theta: the standard deviation of the tags' probabilities."""
    probabilities = tag_counts[tag_counts > 0] / tag_counts.sum()
    return float(probabilities.std(ddof=1)) if len(probabilities) > 1 else 0.0


def _shared_rows(
    counts: TnTCounts, leaves: np.ndarray, tagset: TagSet, weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A word seen as B-ORG may well come as L-ORG, as often as rare words of its case do."""
    _, states, _, uses = counts.emissions.T
    tags, variants = counts.states.T
    labels = tagset.labels[tags]
    alike = (labels[:, None] == labels) & (variants[:, None] == variants)
    shares = alike * np.bincount(states[uses & POOLED > 0], minlength=len(tags))
    shares = (weight * shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)).astype("f")
    givers = np.flatnonzero((labels[states] != NO_ENTITY) & (uses & OWN > 0))
    places, takers = (shares > 0)[states[givers]].nonzero()
    added = np.zeros((len(takers), 3), np.float32)
    added[:, 0] = shares[states[givers[places]], takers]
    return leaves[givers[places]], takers, added
