"""Joining the candidates of the entity and POS chains into one lattice of legal paths."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.candidates import Candidates
from spacy_nerstack.lattice.factors import Factors, factor_places
from spacy_nerstack.sequences.bilou import OUTSIDE, continued_label, open_label

# The columns of `Lattice.nodes`. A node's edges run from its FIRST_EDGE to the next node's.
TOKEN, TAG, POS, PREVIOUS_POS, FIRST_EDGE = range(5)
JUNCTION = -1  # The token of the single node before and after each segment.


class Lattice(NamedTuple):
    """A graph in topological order. A token's nodes are adjacent, and grouped by entity tag."""

    nodes: np.ndarray  # int32 [nodes + 1, 5]; the last row only ends the edges.
    sources: np.ndarray  # int32 [edges]
    scores: np.ndarray  # float32 [edges], with the target token's emission scores.


def build_lattice(
    segments: np.ndarray, entities: Candidates, pos: Candidates, factors: Factors
) -> Lattice:
    """Link the candidates by every legal transition. Each segment must have a legal path.

    A node is an entity tag, a POS tag and the POS tag before it.
    """
    room = 6 * len(entities.counts) + 1024
    while True:
        lattice = Lattice(
            np.empty((room, 5), np.int32), np.empty(4 * room, np.int32), np.empty(4 * room, "f")
        )
        n_nodes, n_edges = _fill(segments, entities, pos, factors, lattice)
        if n_nodes:
            nodes, sources, scores = lattice
            return Lattice(nodes[: n_nodes + 1], sources[:n_edges], scores[:n_edges])
        room *= 4


@kernel
def _fill(
    segments: np.ndarray, entities: Candidates, pos: Candidates, factors: Factors, lattice: Lattice
) -> tuple[int, int]:
    """Returns the numbers of nodes and edges, or zeros if the lattice has no room."""
    nodes, sources, scores = lattice
    tag_counts, tag_ids, tag_scores = entities
    pos_counts, pos_ids, pos_scores = pos
    layout, weights = factors
    # The nodes of the token before, listed by their POS candidate.
    earlier = np.empty((pos_ids.shape[1], tag_ids.shape[1] * pos_ids.shape[1] ** 2), np.uint32)
    n_earlier = np.empty(len(earlier), np.int64)
    pos_choice = np.empty(earlier.shape[1], np.int64)
    for column in range(5):
        nodes[0, column] = 0
    nodes[0, TOKEN] = JUNCTION
    n_nodes, n_edges = 1, 0
    for s in range(len(segments) - 1):
        start, end = segments[s], segments[s + 1]
        low, pos_choice[0], n_pos = n_nodes - 1, 0, 1
        for t in range(start, end + 1):
            closing = t == end
            n_previous = 1 if closing else n_pos
            for k in range(n_previous):
                n_earlier[k] = 0
            for source in range(low, n_nodes):
                k = 0 if closing else pos_choice[source - low]
                earlier[k, n_earlier[k]] = source
                n_earlier[k] += 1
            n_tags, n_pos = (1, 1) if closing else (tag_counts[t], pos_counts[t])
            if n_nodes + n_tags * n_pos * n_previous >= len(nodes):
                return 0, 0
            if n_edges + n_tags * n_pos * (n_nodes - low) > len(sources):
                return 0, 0
            low = n_nodes
            for i in range(n_tags):
                tag = OUTSIDE if closing else tag_ids[t, i]
                needed = continued_label(tag)
                for j in range(n_pos):
                    here = 0 if closing else pos_ids[t, j]
                    emission = 0.0 if closing else tag_scores[t, i] + pos_scores[t, j]
                    for k in range(n_previous):
                        first_edge, pos_1 = n_edges, 0
                        for m in range(n_earlier[k]):
                            source = earlier[k, m]
                            tag_1, pos_1 = nodes[source, TAG], nodes[source, POS]
                            if open_label(tag_1) != needed:
                                continue
                            score = emission
                            for place in factor_places(
                                layout, nodes[source, PREVIOUS_POS], pos_1, here, tag_1, tag
                            ):
                                score += weights[np.uint64(place)]
                            sources[n_edges], scores[n_edges] = source, score
                            n_edges += 1
                        if n_edges == first_edge:
                            continue
                        nodes[n_nodes, TOKEN] = JUNCTION if closing else t
                        nodes[n_nodes, TAG], nodes[n_nodes, POS] = tag, here
                        nodes[n_nodes, PREVIOUS_POS] = 0 if closing else pos_1
                        nodes[n_nodes, FIRST_EDGE] = first_edge
                        pos_choice[n_nodes - low] = j
                        n_nodes += 1
    nodes[n_nodes, TOKEN], nodes[n_nodes, FIRST_EDGE] = JUNCTION, n_edges
    return n_nodes, n_edges
