"""A factor graph for nested entities: the outer layer, and an inner layer for all deeper levels.

The inner layer is an entity chain that is decoded inside one span at a time. It gives
P(span | the span around it), so

    P(span at level k + 1) = sum over spans s of P(s at level k) * P(span | s)

and a span's probability is the sum over its levels. Likely outer spans that lose count too.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from spacy_nerstack.joint.emissions import BatchScores, Inputs, PartScorer, inner_chain
from spacy_nerstack.joint.graph import FactorGraph, Tagging, sum_of
from spacy_nerstack.joint.inside import Inside, look_inside
from spacy_nerstack.joint.schema import GraphSchema
from spacy_nerstack.joint.sparse import FeatureWeights
from spacy_nerstack.lattice.nested_spans import merge_levels, summed
from spacy_nerstack.lattice.spans import FLOOR, Spans
from spacy_nerstack.sequences import bilou

_OUTER_FLOOR = 0.02  # Nothing is looked for inside a less likely span.


class NestedGraph(FactorGraph):
    """A graph with an inner layer. `decode` gives the outer layer alone, and `tag` both."""

    def __init__(
        self,
        schema: GraphSchema,
        weights: Mapping[str, FeatureWeights],
        factor_weights: np.ndarray,
        parts: Sequence[PartScorer] = (),
        *,
        inner: FactorGraph,
    ) -> None:
        super().__init__(schema, weights, factor_weights, parts)
        self.inner = inner

    def scaled(self, factor: float, parts: Sequence[PartScorer] = ()) -> NestedGraph:
        outer, inner = super().scaled(factor), self.inner.scaled(factor)
        return NestedGraph(self.schema, outer.weights, outer.factors.weights, parts, inner=inner)

    def tag(self, inputs: Inputs, allowed: bilou.Allowed, floor: float = FLOOR) -> Tagging:
        inputs = inputs.with_values(self.schema.attributes)
        others = list(self.other_terms(inputs).values())
        scores = sum_of([self.learnt_scores(inputs), *others])
        outer = self.decode(scores, allowed, inputs.batch.segments, floor)
        by_level = [outer.spans]
        for level in range(1, self.schema.n_inner_levels + 1):
            around = by_level[-1].only(by_level[-1].probabilities >= _OUTER_FLOOR)
            if not len(around.bounds):
                break
            by_level.append(self._spans_inside(around, inputs, others, level, floor))
        spans, levels = merge_levels(by_level)
        return Tagging(spans._replace(in_entity=outer.spans.in_entity), outer.pos, levels)

    def _spans_inside(
        self, around: Spans, inputs: Inputs, others: Sequence[BatchScores], level: int, floor: float
    ) -> Spans:
        inside = look_inside(self.inner.schema, inputs, around.bounds)
        segments = inside.inputs.batch.segments
        parts = [self.inner.emissions(inside.inputs)]
        parts += [scores_inside(other, inside, level) for other in others]
        allowed = bilou.allow_any(len(inside.tokens), self.schema.layout.n_tags)
        bounds, probabilities, _ = self.inner.decode(sum_of(parts), allowed, segments, floor).spans
        owners = segments.searchsorted(bounds[:, 0], side="right") - 1
        bounds[:, :2] += (around.bounds[owners, 0] - segments[owners])[:, None]
        found = Spans(bounds, probabilities * around.probabilities[owners])
        found, _ = summed(found.only((bounds != around.bounds[owners]).any(axis=1)))
        return found.only(found.probabilities >= floor)


def scores_inside(scores: BatchScores, inside: Inside, level: int) -> BatchScores:
    """What a part that scores the whole batch, such as an encoder's head, says of one level."""

    def gathered(chain: str, start: int, end: int) -> np.ndarray:
        tokens = inside.tokens[start:end]
        first = int(tokens.min())
        return scores(inner_chain(level), first, int(tokens.max()) + 1)[tokens - first]

    return gathered
