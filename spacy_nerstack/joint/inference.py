"""From both chains' emission scores to the joint lattice, for tagging and training alike."""

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.candidates import (
    MAX_ENTITY_TAGS,
    Candidates,
    Emissions,
    add_pos_links,
    blank_candidates,
    keep_likely_entity_tags,
)
from spacy_nerstack.lattice.entity_chain import EntityChain
from spacy_nerstack.lattice.factors import Factors
from spacy_nerstack.lattice.joint_lattice import POS, Lattice, build_lattice
from spacy_nerstack.lattice.paths import likeliest, posterior


def pruned_lattice(
    segments: np.ndarray, entities: Emissions, pos: Candidates, factors: Factors, chain: EntityChain
) -> Lattice:
    """The joint lattice, with entity tags pruned by the entity chain and its links to the POS.

    Tokens that `entities` leaves out are O.
    """
    guide = entities.scores.copy()
    add_pos_links(factors, segments, pos, entities.tokens, guide)
    kept = blank_candidates(len(pos.counts), MAX_ENTITY_TAGS)
    keep_likely_entity_tags(chain, entities, guide, runs_of(entities.tokens, segments), kept)
    return build_lattice(segments, kept, pos, factors)


def pos_lattice(segments: np.ndarray, pos: Candidates, factors: Factors) -> Lattice:
    """The POS chain by itself: the first stage of a cascade."""
    return build_lattice(segments, blank_candidates(len(pos.counts)), pos, factors.uncoupled())


def choose_pos(segments: np.ndarray, pos: Candidates, factors: Factors) -> Candidates:
    """Only the likeliest tag of each token in the POS chain by itself."""
    lattice, chosen = pos_lattice(segments, pos, factors), blank_candidates(len(pos.counts))
    chosen.tags[:, 0] = likeliest(lattice, posterior(lattice), POS, len(pos.counts))
    return chosen


@kernel
def runs_of(tokens: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Offsets into `tokens` of their unbroken runs within each segment.

    If the tokens that are left out are O, each run is an entity chain of its own.
    """
    starts, count, segment = np.empty(len(tokens) + 1, np.int64), 0, 0
    for i in range(len(tokens)):
        is_first = i == 0 or tokens[i] > tokens[i - 1] + 1
        while segments[segment] <= tokens[i]:
            is_first, segment = True, segment + 1
        starts[count], count = i, count + is_first
    starts[count] = len(tokens)
    return starts[: count + 1]
