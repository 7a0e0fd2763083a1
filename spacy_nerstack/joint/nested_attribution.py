"""Why a nested graph finds a span: the weights of the layer in which it most likely lies."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from spacy_nerstack.joint.attribution import FeatureAttribution, Term
from spacy_nerstack.joint.emissions import Inputs
from spacy_nerstack.joint.graph import FactorGraph, Tagging
from spacy_nerstack.joint.inside import look_inside
from spacy_nerstack.joint.nested import NestedGraph, scores_inside
from spacy_nerstack.lattice.nested_spans import LIKELIEST
from spacy_nerstack.sequences import nesting

Pair = tuple[np.ndarray, np.ndarray | None]  # A span, and its rival if it has one.


def weigh_pairs(
    graph: FactorGraph, inputs: Inputs, tagging: Tagging, answer: np.ndarray, pairs: Sequence[Pair]
) -> list[list[Term]]:
    """`FeatureAttribution.terms` for each pair, in a flat graph or a nested one."""
    if isinstance(graph, NestedGraph):
        return NestedAttribution(graph, inputs, tagging, answer).terms(pairs)
    attribution = FeatureAttribution(graph, inputs, answer, tagging.pos)
    return [attribution.terms(*pair) for pair in pairs]


class NestedAttribution:
    """Compares other readings with the graph's answer for a batch, one layer at a time."""

    def __init__(
        self, graph: NestedGraph, inputs: Inputs, tagging: Tagging, answer: np.ndarray
    ) -> None:
        assert tagging.levels is not None
        self.graph, self.answer = graph, answer
        self._inputs = inputs.with_values(graph.schema.attributes)
        self._others = graph.other_terms(inputs)
        self._spans, self._pos, self._levels = tagging.spans, tagging.pos, tagging.levels
        rows = map(tuple, tagging.spans.bounds.tolist())
        level_of = dict(zip(rows, tagging.levels[:, LIKELIEST].tolist(), strict=True))
        # One tagging has no overlaps, and two spans of one level may lie inside each other. So a
        # tagging is a level and a depth among that level's spans.
        self._taggings = np.zeros((len(answer), 2), np.int64)
        levels, depths = self._taggings.T
        levels[:] = [level_of.get(tuple(span), 0) for span in answer.tolist()]
        for level in np.unique(levels):
            depths[levels == level] = nesting.depths(answer[levels == level])

    def terms(self, pairs: Sequence[Pair]) -> list[list[Term]]:
        """`FeatureAttribution.terms` for each pair. An inner one is weighed in one outer span."""
        groups = defaultdict(list)
        for number, (span, _) in enumerate(pairs):
            groups[self._tagging_of(span)].append(number)
        terms: dict[int, list[Term]] = {}
        for tagging, numbers in groups.items():
            spans = self.answer[(self._taggings == tagging).all(axis=1)]
            own = [pairs[number] for number in numbers]
            terms.update(zip(numbers, self._terms_at(tagging[0], spans, own), strict=True))
        return [terms[number] for number in range(len(pairs))]

    def _tagging_of(self, span: np.ndarray) -> tuple[int, ...]:
        """A span that is not in the answer lies one level below those that are around it."""
        if (rows := (self.answer == span).all(axis=1)).any():
            return tuple(self._taggings[rows.argmax()].tolist())
        is_longer = (self.answer[:, :2] != span[:2]).any(axis=1)
        n_around = int((_holds(self.answer, span) & is_longer).sum())
        return min(n_around, self.graph.schema.n_inner_levels), 0

    def _terms_at(self, level: int, spans: np.ndarray, pairs: list[Pair]) -> list[list[Term]]:
        graph, inputs = self.graph, self._inputs
        if level == 0:
            attribution = FeatureAttribution(graph, inputs, spans, self._pos, self._others)
            return [attribution.terms(*pair) for pair in pairs]
        around = np.array([self._span_around(*pair, level) for pair in pairs])
        inside = look_inside(graph.inner.schema, inputs, around)
        shifts = np.zeros_like(around)
        shifts[:, :2] = (inside.inputs.batch.segments[:-1] - around[:, 0])[:, None]
        held = [spans[_holds(a, spans)] + shift for a, shift in zip(around, shifts, strict=True)]
        others = {name: scores_inside(own, inside, level) for name, own in self._others.items()}
        attribution = FeatureAttribution(
            graph.inner, inside.inputs, np.concatenate(held), None, others
        )
        return [
            attribution.terms(span + shift, None if rival is None else rival + shift)
            for (span, rival), shift in zip(pairs, shifts, strict=True)
        ]

    def _span_around(self, span: np.ndarray, rival: np.ndarray | None, level: int) -> np.ndarray:
        """The likeliest one of the level above, widened if it does not hold the rival too."""
        bounds, probabilities, _ = self._spans
        rival = span if rival is None else rival
        both = np.array([min(span[0], rival[0]), max(span[1], rival[1])])
        holds = _holds(bounds, span) & (bounds != span).any(axis=1)
        is_above = self._levels[:, LIKELIEST] == level - 1
        start, end, label = bounds[np.lexsort((probabilities, is_above, holds))[-1]]
        return np.array([min(start, both[0]), max(end, both[1]), label])


def _holds(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Whether `outer` holds `inner`. Either may be one span or rows of them."""
    return (outer[..., 0] <= inner[..., 0]) & (inner[..., 1] <= outer[..., 1])
