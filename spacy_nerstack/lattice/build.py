"""Joining the candidates of both chains into one lattice of legal paths."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.candidates import Candidates, blank_candidates
from spacy_nerstack.lattice.factors import Layout, factor_places
from spacy_nerstack.sequences.bilou import OUTSIDE, continued_label, open_label

# The columns of `Lattice.nodes`. A node's edges run from its FIRST_EDGE to the next node's.
TOKEN, TAG, POS, PREVIOUS_POS, FIRST_EDGE = range(5)
JUNCTION = -1  # The token of the single node before and after each segment.
_NO_FACTORS = Layout(0, 1, False), np.zeros(2 + 1024, np.float32)


class Lattice(NamedTuple):
    """A graph in topological order. A token's nodes are adjacent, and grouped by entity tag."""

    nodes: np.ndarray  # int32 [nodes + 1, 5]; the last row only ends the edges.
    sources: np.ndarray  # int32 [edges]
    scores: np.ndarray  # float32 [edges], with the target token's own scores.


def build(
    segments: np.ndarray,
    entities: Candidates,
    pos: Candidates | None = None,
    layout: Layout | None = None,
    weights: np.ndarray | None = None,
    *,
    beam: float = np.inf,
) -> Lattice:
    """Link the candidates by every legal move whose path is within `beam` of the best so far.

    Without `layout` and `weights` the moves score nothing.
    """
    n_tokens = len(entities.counts)
    if layout is None or weights is None:
        layout, weights = _NO_FACTORS
    pos = pos or blank_candidates(n_tokens)
    room = 8 * n_tokens + 1024
    while True:
        lattice = Lattice(
            np.empty((room, 5), np.int32), np.empty(4 * room, np.int32), np.empty(4 * room, "f")
        )
        n_nodes, n_edges = _build(segments, entities, pos, layout, weights, float(beam), lattice)
        if n_nodes:
            nodes, sources, scores = lattice
            return Lattice(nodes[: n_nodes + 1], sources[:n_edges], scores[:n_edges])
        room *= 4


@kernel
def _build(
    segments: np.ndarray,
    entities: Candidates,
    pos: Candidates,
    layout: Layout,
    weights: np.ndarray,
    beam: float,
    lattice: Lattice,
) -> tuple[int, int]:
    """Fill the lattice. Returns the numbers of nodes and edges, or zeros if it has no room."""
    nodes, sources, scores = lattice
    tag_counts, tag_ids, tag_scores = entities
    pos_counts, pos_ids, pos_scores = pos
    prefix = np.empty(len(nodes))  # The score of the best path to each node.
    # The last token's nodes that are still in the beam, by their POS candidate.
    live = np.empty((pos_ids.shape[1], tag_ids.shape[1] * pos_ids.shape[1] ** 2), np.uint32)
    n_live = np.empty(len(live), np.int64)
    pos_choice = np.empty(live.shape[1], np.int64)
    reachable = np.empty(tag_ids.shape[1] + 1, np.uint32)  # Candidates that may follow a live node.
    for column in range(5):
        nodes[0, column] = 0
    nodes[0, TOKEN] = JUNCTION
    n_nodes, n_edges = 1, 0
    for s in range(len(segments) - 1):
        start, end = segments[s], segments[s + 1]
        low = anchor = n_nodes - 1
        prefix[low], pos_choice[0], floor, n_pos = 0.0, 0, 0.0, 1
        for t in range(start, end + 1):
            closing = t == end
            n_previous = 1 if closing else n_pos
            for k in range(n_previous):
                n_live[k] = 0
            open_labels = 0  # A bit for each, modulo 64.
            for source in range(low, n_nodes):
                if prefix[source] >= floor or source == anchor:
                    k = 0 if closing else pos_choice[source - low]
                    live[k, n_live[k]] = source
                    n_live[k] += 1
                    open_labels |= 1 << (open_label(nodes[source, TAG]) & 63)
            n_tags, n_pos = (1, 1) if closing else (tag_counts[t], pos_counts[t])
            if n_nodes + n_tags * n_pos * n_previous >= len(nodes):
                return 0, 0
            if n_edges + n_tags * n_pos * (n_nodes - low) > len(sources):
                return 0, 0
            # With no floor yet, the anchor tag, which comes first, always gets a node.
            low, anchor, floor = n_nodes, n_nodes, -np.inf
            reachable[0], n_reachable = 0, np.uint64(1)
            for rival in range(1, n_tags):  # Half are not, in no order that a branch could predict.
                reachable[n_reachable], needed = rival, continued_label(tag_ids[t, rival])
                n_reachable += np.uint64(open_labels >> (needed & 63) & 1)
            for r in range(n_reachable):
                i = reachable[r]
                tag = OUTSIDE if closing else tag_ids[t, i]
                needed = continued_label(tag)
                for j in range(n_pos):
                    here = 0 if closing else pos_ids[t, j]
                    own = 0.0 if closing else tag_scores[t, i] + pos_scores[t, j]
                    for k in range(n_previous):
                        first_edge, best, pos_1 = n_edges, -np.inf, 0
                        for m in range(n_live[k]):
                            source = live[k, m]
                            tag_1, pos_1 = nodes[source, TAG], nodes[source, POS]
                            if open_label(tag_1) != needed:
                                continue
                            score = own
                            for place in factor_places(
                                layout, nodes[source, PREVIOUS_POS], pos_1, here, tag_1, tag
                            ):
                                score += weights[np.uint64(place)]
                            if prefix[source] + score >= floor:
                                sources[n_edges], scores[n_edges] = source, score
                                n_edges += 1
                                best = max(best, prefix[source] + score)
                        if n_edges == first_edge:
                            continue
                        nodes[n_nodes, TOKEN] = JUNCTION if closing else t
                        nodes[n_nodes, TAG], nodes[n_nodes, POS] = tag, here
                        nodes[n_nodes, PREVIOUS_POS] = 0 if closing else pos_1
                        nodes[n_nodes, FIRST_EDGE] = first_edge
                        prefix[n_nodes], pos_choice[n_nodes - low] = best, j
                        floor = max(floor, best - beam)
                        anchor = n_nodes if i == 0 and best > prefix[anchor] else anchor
                        n_nodes += 1
    nodes[n_nodes, TOKEN], nodes[n_nodes, FIRST_EDGE] = JUNCTION, n_edges
    return n_nodes, n_edges
