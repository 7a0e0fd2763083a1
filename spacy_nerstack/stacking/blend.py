"""Blending the table's probability of a span with the members' own votes for that span.

The table learns each label apart, so with few rows it cannot tell that a member who is right about
one label is right about the next. The blend has one weight for each member, whatever the label:

    P(span) = w[0] * P(span | table) + sum over members m of w[m] * [m finds the span]
"""

from collections.abc import Sequence

import numpy as np

from spacy_nerstack.lattice.calibration import judge_spans
from spacy_nerstack.lattice.nested_spans import summed
from spacy_nerstack.lattice.spans import FLOOR, Spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold

_USUAL_SHARE = 0.4  # Of the table, where there is no evidence. The members share the rest.
_PRIOR_SPANS = 20.0  # What those usual weights count for.
_ROUNDS = 100


def blend(
    table: Spans, found: Sequence[np.ndarray], weights: np.ndarray, allowed: bilou.Allowed
) -> Spans:
    """`found` has each member's entities. Those that `allowed` forbids count for nothing."""
    parts, in_entity = [table.bounds], weights[0] * table.in_entity
    # A faint span adds nothing to a member's, or that one's value would depend on the floor.
    own, is_faint = weights[0] * table.probabilities, table.probabilities < FLOOR
    shares = [own * ~is_faint]
    for bounds, weight in zip(found, weights[1:], strict=True):
        tokens, owners = bilou.span_tokens(bounds[:, 0], bounds[:, 1])
        tags = bilou.encode(bounds, len(in_entity))[tokens]
        is_barred = allowed.bonus[allowed.sets[tokens], tags] < 0
        is_kept = np.bincount(owners, is_barred, len(bounds)) == 0
        in_entity[tokens[is_kept[owners]]] += weight
        parts.append(bounds[is_kept])
        shares.append(np.full(len(parts[-1]), weight))
    spans, places = summed(Spans(np.concatenate(parts), np.concatenate(shares)))
    places = places[: len(own)]
    spans.probabilities[places] += own * (spans.probabilities[places] == 0)
    return spans._replace(in_entity=in_entity).only(spans.probabilities > 0)


def fit_weights(table: Spans, found: Sequence[np.ndarray], batch: Batch, gold: Gold) -> np.ndarray:
    """By least squares on out-of-fold spans. No weight is negative, and they sum to 1."""
    parts = [table.bounds, *found]
    joined = np.concatenate(parts)
    spans, places = summed(Spans(joined, np.zeros(len(joined))))
    votes = np.zeros((len(spans.bounds), len(parts)))
    votes[places, np.arange(len(parts)).repeat(list(map(len, parts)))] = 1
    votes[places[: len(table.bounds)], 0] = table.probabilities
    judged, correct = judge_spans(Spans(spans.bounds, np.arange(len(votes))), batch, gold)
    votes = votes[judged.probabilities]

    usual = np.append(_USUAL_SHARE, np.full(len(found), (1 - _USUAL_SHARE) / len(found)))
    usual *= max(correct @ (votes @ usual), 1.0) / max(np.sum((votes @ usual) ** 2), 1.0)
    products = votes.T @ votes + _PRIOR_SPANS * np.eye(len(usual))
    targets, weights = votes.T @ correct + _PRIOR_SPANS * usual, usual.copy()
    for i in np.tile(np.arange(len(usual)), _ROUNDS):
        weights[i] = max(weights[i] + (targets[i] - products[i] @ weights) / products[i, i], 0)
    return weights / weights.sum()
