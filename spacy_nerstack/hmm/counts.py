"""What a TnT tagger counts in its training corpus."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.transitions import MAX_STATES, N_RESERVED, UNKNOWN, count_trigrams
from spacy_nerstack.kernels.bounds import check_table
from spacy_nerstack.kernels.count_tree import Tree
from spacy_nerstack.kernels.index import KeyIndex

# What a word's occurrences teach: its own entry, the model of unknown words, or both.
OWN, POOLED = 1, 2


class TnTCounts(NamedTuple):
    """All that is saved of a tagger. A state is a tag, a case and perhaps a trigger word."""

    states: np.ndarray  # int32 rows of (tag, 0 or 1 for the case, or 2 + the trigger's rank)
    emissions: np.ndarray  # int32 rows of (observation, state, count, OWN | POOLED)
    trigrams: np.ndarray  # int32 rows of (state, state, state, count)

    def check(self, n_observations: int, n_tags: int) -> None:
        n_states, top = len(self.states), np.iinfo(np.int32).max
        check_table(self.states, [0, 0], [n_tags, top])
        check_table(self.emissions, [0, N_RESERVED, 1, 1], [n_observations, n_states, top, 4])
        check_table(self.trigrams, [0, 0, 0, 1], [n_states, n_states, n_states, top])
        if n_states > MAX_STATES:
            raise ValueError("it has too many states")


class MemberCorpus(NamedTuple):
    """A training corpus as one member sees it."""

    tree: Tree
    observations: np.ndarray  # Each token's path in the tree.
    capitalised: np.ndarray  # bool, for each path.
    sentences: np.ndarray
    near_entity: np.ndarray  # bool, for each token: in an entity, or next to one.


def count(text: MemberCorpus, tags: np.ndarray, transformation: Transformation) -> TnTCounts:
    """Count the tokens whose tag is not -1."""
    known, n_tags = tags >= 0, int(tags.max()) + 1
    pairs = KeyIndex(capacity=2 * len(text.capitalised))
    pair_ids = pairs.add(known * (1 + text.observations.astype(np.int64) * n_tags + tags))
    counts = np.bincount(pair_ids + 1)[1:]
    observations, pair_tags = np.divmod(pairs.keys - 1, n_tags)
    leaves, capitalised = text.tree.leaves[observations], text.capitalised[observations]

    ranks = np.full(len(leaves), np.inf)
    if transformation.lexicalised or transformation.triggers:
        nearness = np.bincount(pair_ids[known & text.near_entity], minlength=len(leaves))
        ranks = _rank(leaves, nearness * ~capitalised)
    if transformation.triggers is not None:
        own = ranks < transformation.triggers
        pooled = ~own
    else:
        pooled = np.bincount(leaves, counts)[leaves] <= transformation.rare
        own = ~(pooled & transformation.forget_rare)
    lexicalised = ranks < transformation.lexicalised
    uses = np.where(lexicalised, OWN, own * OWN + pooled * POOLED)

    variants = np.where(lexicalised, 2 + ranks, capitalised).astype(np.int64)
    states = KeyIndex(capacity=256)
    pair_states = N_RESERVED + states.add(1 + variants * n_tags + pair_tags)
    if N_RESERVED + states.size > MAX_STATES:
        raise ValueError(
            f"A member has {states.size} states, and the limit is {MAX_STATES - N_RESERVED}. Merge "
            "rare labels, or use a transformation with fewer tags."
        )
    token_states = np.append(pair_states, UNKNOWN)[pair_ids]
    variants, state_tags = np.divmod(np.append([0] * N_RESERVED, states.keys - 1), n_tags)
    return TnTCounts(
        np.stack([state_tags, variants], axis=1).astype(np.int32),
        np.stack([observations, pair_states, counts, uses], axis=1).astype(np.int32),
        count_trigrams(token_states, text.sentences, transformation.backwards),
    )


def _rank(leaves: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The place of each row's leaf by its summed score, or infinity if that is under 2."""
    totals = np.bincount(leaves, scores)
    found = np.flatnonzero(totals >= 2)
    ranks = np.full(len(totals), np.inf)
    ranks[found[(-totals[found]).argsort(kind="stable")]] = np.arange(len(found))
    return ranks[leaves]
