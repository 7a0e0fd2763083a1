"""What a TnT tagger counts in its training corpus. `tnt` turns the counts into probabilities."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.transitions import MAX_STATES, N_RESERVED, UNKNOWN, count_trigrams
from spacy_nerstack.hmm.word_paths import PathConfig, SpeltWords
from spacy_nerstack.kernels.count_tree import Tree
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.tagsets import next_to_entity

# What a word's occurrences count towards: its own entry, the model of unknown words, or both.
OWN, POOLED = 1, 2
FIRST_TRIGGER = 2  # A state's variant is 0 or 1 for the word's case, or this + a trigger's rank.


class TnTCounts(NamedTuple):
    """All that a tagger learns. A state is a tag with a variant. A leaf is a word's tree node."""

    states: np.ndarray  # int32 rows of (tag, variant); the first N_RESERVED are not real.
    emissions: np.ndarray  # int32 rows of (leaf, state, count, OWN | POOLED)
    trigrams: np.ndarray  # int32 rows of (state, state, state, count)

    def sorted(self) -> TnTCounts:
        """The same counts, in an order that tells nothing of the order of the text."""
        states, emissions, trigrams = (table.copy() for table in self)
        order = np.append(np.arange(N_RESERVED), N_RESERVED + np.lexsort(states[N_RESERVED:].T))
        numbers = order.argsort()
        emissions[:, 1], trigrams[:, :3] = numbers[emissions[:, 1]], numbers[trigrams[:, :3]]
        return TnTCounts(
            states[order], *(table[np.lexsort(table.T[::-1])] for table in (emissions, trigrams))
        )


class MemberCorpus(NamedTuple):
    """The words of a training corpus as one member sees them."""

    tree: Tree
    leaves: np.ndarray  # For each path, its node in the tree.
    capitalised: np.ndarray  # bool, for each path.
    path_ids: np.ndarray  # For each token.
    near_entity: np.ndarray  # bool, for each token: in an entity, or next to one.
    sentences: np.ndarray

    @classmethod
    def of(
        cls, batch: Batch, gold_tags: np.ndarray, words: SpeltWords, config: PathConfig, tree: Tree
    ) -> MemberCorpus:
        return cls(
            tree,
            tree.deepest(words.paths(config)),
            words.capitalised(config),
            config.path_ids(batch),
            (gold_tags > bilou.OUTSIDE) | (next_to_entity(gold_tags, batch.sentences) > 0),
            batch.sentences,
        )


def count(corpus: MemberCorpus, tags: np.ndarray, transformation: Transformation) -> TnTCounts:
    """Count the tokens whose tag is not -1. Each distinct (path, tag) gives one emission row."""
    known, n_tags = tags >= 0, int(tags.max()) + 1
    pairs = KeyIndex(capacity=2 * len(corpus.leaves))
    pair_ids = pairs.add(known * (1 + corpus.path_ids.astype(np.int64) * n_tags + tags))
    counts = np.bincount(pair_ids + 1)[1:]
    path_ids, pair_tags = np.divmod(pairs.keys - 1, n_tags)
    leaves, capitalised = corpus.leaves[path_ids], corpus.capitalised[path_ids]

    ranks = np.full(len(leaves), np.inf)
    if transformation.lexicalised or transformation.triggers:
        n_near = np.bincount(pair_ids[known & corpus.near_entity], minlength=len(leaves))
        ranks = _trigger_ranks(leaves, n_near * ~capitalised)
    if transformation.triggers is not None:
        own = ranks < transformation.triggers
        pooled = ~own
    else:
        pooled = np.bincount(leaves, counts)[leaves] <= transformation.rare
        own = ~(pooled & transformation.forget_rare)
    lexicalised = ranks < transformation.lexicalised
    uses = np.where(lexicalised, OWN, own * OWN + pooled * POOLED)

    variants = np.where(lexicalised, FIRST_TRIGGER + ranks, capitalised).astype(np.int64)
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
        np.stack([leaves, pair_states, counts, uses], axis=1).astype(np.int32),
        count_trigrams(token_states, corpus.sentences, transformation.backwards),
    )


def _trigger_ranks(leaves: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The rank of each row's leaf by its summed score, or infinity if that is under 2."""
    totals = np.bincount(leaves, scores)
    found = np.flatnonzero(totals >= 2)
    ranks = np.full(len(totals), np.inf)
    ranks[found[(-totals[found]).argsort(kind="stable")]] = np.arange(len(found))
    return ranks[leaves]
