"""The default learner: loss = log Z(all paths) - log Z(paths that agree with the annotation)."""

from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.build import FIRST_EDGE, POS, PREVIOUS_POS, TAG, TOKEN, Lattice, build
from spacy_nerstack.lattice.candidates import Candidates
from spacy_nerstack.lattice.factors import Layout, factor_places
from spacy_nerstack.lattice.paths import posterior


class Problem(NamedTuple):
    """A few segments, with the (entity, POS) candidates of all paths and of the right ones."""

    segments: np.ndarray
    free: tuple[Candidates, Candidates]
    gold: tuple[Candidates, Candidates]
    layout: Layout
    factors: np.ndarray
    beam: float
    seed: int


class Gradient(NamedTuple):
    entities: np.ndarray  # float32 [tokens, score columns]
    pos: np.ndarray
    factors: np.ndarray
    pos_columns: np.ndarray  # The two score columns of each POS tag.


def likelihood_gradient(problem: Problem, gradient: Gradient) -> float:
    """Add the expected counts over all paths less those over the right ones. Returns the loss."""
    loss = 0.0
    for sign, chains in ((1.0, problem.free), (-1.0, problem.gold)):
        lattice = build(
            problem.segments, *chains, problem.layout, problem.factors, beam=problem.beam
        )
        log_partition, mass, share = posterior(lattice)
        _add_counts(lattice, mass, share, problem.layout, sign, gradient)
        loss += sign * log_partition
    return loss


@kernel
def _add_counts(
    lattice: Lattice,
    mass: np.ndarray,
    share: np.ndarray,
    layout: Layout,
    sign: float,
    gradient: Gradient,
) -> None:
    nodes, sources, _ = lattice
    entities, pos, factors, pos_columns = gradient
    for node in range(1, len(mass)):
        if mass[node] < 1e-5:
            continue
        token, tag, here = nodes[node, TOKEN], nodes[node, TAG], nodes[node, POS]
        if token >= 0:
            entities[token, tag] += sign * mass[node]
            pos[token, pos_columns[here, 0]] += sign * mass[node]
            pos[token, pos_columns[here, 1]] += sign * mass[node]
        for edge in range(nodes[node, FIRST_EDGE], nodes[node + 1, FIRST_EDGE]):
            source = sources[edge]
            for place in factor_places(
                layout,
                nodes[source, PREVIOUS_POS],
                nodes[source, POS],
                here,
                nodes[source, TAG],
                tag,
            ):
                if place:
                    factors[place] += sign * mass[node] * share[edge]
