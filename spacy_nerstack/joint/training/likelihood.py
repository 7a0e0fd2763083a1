"""The default learner: loss = log Z(all paths) - log Z(paths that agree with the annotation).

The gradient is the expected count of each tag and factor over all paths, less that over the right
ones. So tokens that are not annotated are summed over, at no extra cost.
"""

import numpy as np

from spacy_nerstack.joint import inference
from spacy_nerstack.joint.training.problem import Gradient, Problem
from spacy_nerstack.kernels.jit import inlined, kernel
from spacy_nerstack.lattice.candidates import Emissions
from spacy_nerstack.lattice.entity_chain import (
    ChainPlaces,
    EntityChain,
    Sums,
    TransitionCounts,
    add_counts,
    chain_places,
    count_path,
    exponentiate,
    forward_backward,
    make_room,
)
from spacy_nerstack.lattice.factors import FactorLayout, factor_places
from spacy_nerstack.lattice.joint_lattice import (
    FIRST_EDGE,
    POS,
    PREVIOUS_POS,
    TAG,
    TOKEN,
    Lattice,
)
from spacy_nerstack.lattice.paths import posterior
from spacy_nerstack.sequences.bilou import Allowed

_RARE = 1e-5  # Nodes with a lower marginal are not counted.


def likelihood_gradient(problem: Problem, gradient: Gradient) -> float:
    """Add the gradient, and return the loss."""
    segments, factors, layout = problem.segments, problem.factors, problem.factors.layout
    free, gold = problem.free_entities, problem.gold_entities
    if problem.free_pos is None or problem.gold_pos is None:
        places, runs = chain_places(layout.n_tags), inference.runs_of(free.tokens, segments)
        weights, of_weights = (
            layout.transitions(own).ravel() for own in (factors.weights, gradient.factors)
        )
        return _chain_gradient(
            places, weights, (free, gold), runs, problem.weights, of_weights, gradient.entities
        )
    chain = EntityChain.of(layout.transitions(factors.weights))
    entities, loss = {1.0: free, -1.0: gold}, 0.0

    def count(sign: float, lattice: Lattice, layout: FactorLayout) -> float:
        log_partition, nodes, edges = posterior(lattice)
        _count_lattice(lattice, nodes, edges, layout, sign * problem.weights, gradient)
        return sign * log_partition

    pos = {1.0: problem.free_pos, -1.0: problem.gold_pos}
    if problem.is_cascade:
        for sign, own in pos.items():
            lattice = inference.pos_lattice(segments, own, factors)
            loss += count(sign, lattice, factors.uncoupled().layout)
        pos = dict.fromkeys(pos, inference.choose_pos(segments, problem.free_pos, factors))
    for sign, emissions in entities.items():
        lattice = inference.pruned_lattice(segments, emissions, pos[sign], factors, chain)
        loss += count(sign, lattice, layout)
    return loss


@kernel
def _chain_gradient(
    places: ChainPlaces,
    transitions: np.ndarray,
    free_and_gold: tuple[Emissions, Emissions],
    runs: np.ndarray,
    weights: np.ndarray,
    of_transitions: np.ndarray,
    of_scores: np.ndarray,
) -> float:
    """The gradient and the loss of the entity chain by itself."""
    onward, backward, inner = exponentiate(places, transitions)
    chain, loss = EntityChain(places.states, onward, backward, inner), 0.0
    counts = TransitionCounts(np.zeros(onward.shape), np.zeros(inner.shape))
    sums = make_room(chain, runs)
    for side in range(2):
        sign, emissions = 1.0 - 2 * side, free_and_gold[side]
        loss += sign * _count_chain(chain, emissions, runs, sign, weights, sums, counts, of_scores)
    add_counts(places.onward, counts.onward, onward, of_transitions)
    add_counts(places.inner, counts.inner, inner, of_transitions)
    return loss


@inlined
def _count_chain(
    chain: EntityChain,
    emissions: Emissions,
    runs: np.ndarray,
    sign: float,
    weights: np.ndarray,
    sums: Sums,
    counts: TransitionCounts,
    tag_counts: np.ndarray,
) -> float:
    """Add the weighted expected counts of the entity chain. Returns its log partition."""
    (tokens, scores, allowed), states = emissions, chain.states
    log_partition = 0.0
    marginals, path = sums.marginals, np.empty(len(sums.marginals), np.int32)
    for run in range(len(runs) - 1):
        start, end, weight = runs[run], runs[run + 1], sign * weights[tokens[runs[run]]]
        if _find_only_path(allowed, start, path[: end - start]):  # The usual case for gold tags.
            log_partition += count_path(chain, path[: end - start], counts, weight)
            for row in range(start, end):
                tag = path[row - start]
                log_partition += scores[row, tag] + allowed.bonus[allowed.sets[row], tag]
                tag_counts[tokens[row], tag] += weight
            continue
        log_partition += forward_backward(chain, scores, allowed, start, end, sums, counts, weight)
        for i in range(np.uint64(end - start)):
            token = np.uint64(tokens[np.uint64(start) + i])
            for tag in range(np.uint64(len(states))):
                tag_counts[token, tag] += weight * marginals[i, states[tag]]
    return log_partition


@inlined
def _find_only_path(allowed: Allowed, start: int, path: np.ndarray) -> bool:
    """Whether the tokens from `start` on may each take one tag only. If so, `path` gets them."""
    sets, bonus = allowed
    for i in range(len(path)):
        row, count, total = np.uint64(sets[start + i]), np.int32(0), np.int32(0)
        for tag in range(np.uint64(bonus.shape[1])):
            is_allowed = np.int32(bonus[row, tag] > -np.inf)
            count, total = count + is_allowed, total + is_allowed * np.int32(tag)
        if count != 1:
            return False
        path[i] = total
    return True


@kernel
def _count_lattice(
    lattice: Lattice,
    mass: np.ndarray,
    share: np.ndarray,
    layout: FactorLayout,
    weights: np.ndarray,
    gradient: Gradient,
) -> None:
    """Add the weighted expected counts of the joint lattice, from its node and edge posteriors."""
    nodes, sources, _ = lattice
    entities, pos, factors, pos_columns = gradient
    weight = 0.0
    for node in range(1, len(mass)):
        if mass[node] < _RARE:
            continue
        token, tag, here = nodes[node, TOKEN], nodes[node, TAG], nodes[node, POS]
        if token >= 0:  # The node that ends a segment has the weight of the token before it.
            weight = weights[token]
            entities[token, tag] += weight * mass[node]
            pos[token, pos_columns[here, 0]] += weight * mass[node]
            pos[token, pos_columns[here, 1]] += weight * mass[node]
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
                    factors[place] += weight * mass[node] * share[edge]
