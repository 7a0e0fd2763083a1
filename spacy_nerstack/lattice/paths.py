"""Forward-backward on the joint lattice: its log partition and marginals."""

import math
from typing import NamedTuple

import numpy as np

from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.lattice.joint_lattice import FIRST_EDGE, JUNCTION, TOKEN, Lattice


class Posterior(NamedTuple):
    log_partition: float
    nodes: np.ndarray  # P(the path visits the node)
    edges: np.ndarray  # P(the path came by the edge | it visits the edge's target)


def posterior(lattice: Lattice) -> Posterior:
    nodes, edges = np.zeros(len(lattice.nodes) - 1), np.empty(len(lattice.sources))
    return Posterior(_forward_backward(*lattice, nodes, edges), nodes, edges)


def likeliest(lattice: Lattice, posterior: Posterior, column: int, n_tokens: int) -> np.ndarray:
    """For each token, the value of a node column that has the greatest marginal."""
    values = np.empty(n_tokens, np.int32)
    _likeliest(lattice.nodes, posterior.nodes, column, values)
    return values


@kernel
def _forward_backward(
    nodes: np.ndarray, sources: np.ndarray, scores: np.ndarray, mass: np.ndarray, share: np.ndarray
) -> float:
    """alpha(n) = sum over edges m -> n of alpha(m) exp(score); mass(m) = sum of mass(n) share.

    Most nodes have one edge, and need no exp or log. Each segment starts afresh from 0, so that
    its result does not depend on its neighbours in the batch.
    """
    log_alpha = np.empty(len(mass))
    log_alpha[0] = log_partition = 0.0
    for node in range(1, len(mass)):
        first, last = nodes[node, FIRST_EDGE], nodes[node + 1, FIRST_EDGE]
        top = log_alpha[sources[first]] + scores[first]
        share[first] = 1.0
        if last - first > 1:
            for edge in range(first, last):
                share[edge] = log_alpha[sources[edge]] + scores[edge]
                top = max(top, share[edge])
            total = 0.0
            for edge in range(first, last):
                share[edge] = 1.0 if share[edge] == top else math.exp(share[edge] - top)
                total += share[edge]
            for edge in range(first, last):
                share[edge] /= total
            top += math.log(total)
        if nodes[node, TOKEN] == JUNCTION:
            log_partition += top
            top = 0.0
        log_alpha[node] = top
    for node in range(len(mass) - 1, 0, -1):
        if nodes[node, TOKEN] == JUNCTION:
            mass[node] = 1.0
        for edge in range(nodes[node, FIRST_EDGE], nodes[node + 1, FIRST_EDGE]):
            mass[sources[edge]] += mass[node] * share[edge]
    return log_partition


@kernel
def _likeliest(nodes: np.ndarray, mass: np.ndarray, column: int, values: np.ndarray) -> None:
    low = 0
    for high in range(1, len(nodes)):
        token = nodes[low, TOKEN]
        if nodes[high, TOKEN] == token:
            continue
        best = -1.0
        for node in range(low, high if token != JUNCTION else low):
            if node > low and nodes[node, column] == values[token]:
                continue
            total = 0.0
            for other in range(node, high):
                total += mass[other] * (nodes[other, column] == nodes[node, column])
            if total > best:
                best, values[token] = total, nodes[node, column]
            if best > 0.5:
                break
        low = high
