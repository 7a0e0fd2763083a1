"""Training and calibrating the inner layer. It learns what lies directly inside each gold span."""

from dataclasses import replace

import numpy as np

from spacy_nerstack.joint.emissions import Inputs, inner_chain
from spacy_nerstack.joint.graph import Tagging
from spacy_nerstack.joint.inside import look_inside
from spacy_nerstack.joint.nested import NestedGraph
from spacy_nerstack.joint.schema import MAX_INNER_LEVELS, GraphSchema
from spacy_nerstack.joint.training.problem import Learner
from spacy_nerstack.joint.training.trainer import SizeLimit, TrainedGraph, Trainer
from spacy_nerstack.lattice.calibration import Calibration, fit_to_winners
from spacy_nerstack.lattice.nested_spans import LIKELIEST, corrected, nested_winners
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.sequences import bilou, nesting
from spacy_nerstack.sequences.batch import Batch, Gold, ranges

_SURROUNDING_TOKENS = 3


class NestedTrainer(Trainer):
    def __init__(
        self, schema: GraphSchema, learner: Learner, seed: int, start: TrainedGraph | None
    ) -> None:
        # On nested entities, skipping saves a tenth of the time and costs up to a point of F1.
        learner = replace(learner, skip_easy_tokens=False)
        super().__init__(schema, learner, seed, start)
        self.inner = Trainer(schema.inner, learner, seed, start and inner_layer_of(start))

    def learn(
        self, inputs: Inputs, gold: Gold, passes: int, learnt: np.ndarray | None = None
    ) -> float:
        loss = super().learn(inputs, gold, passes, learnt)
        if gold.known_inside is None or not len(gold.spans):
            return loss
        inputs = inputs.with_values(self.schema.attributes)
        around, inner_gold = _gold_inside(inputs.batch, gold)
        inside = look_inside(self.schema.inner, inputs, around)
        # A span of which nothing is known inside has no gradient, and is left out.
        segments = inside.inputs.batch.segments
        is_known = np.logical_or.reduceat(inner_gold.known, segments[:-1]).repeat(np.diff(segments))
        learnt = is_known if learnt is None else is_known & learnt[inside.tokens]
        return loss + self.inner.learn(inside.inputs, inner_gold, passes, learnt)

    def limit_size(self, limit: SizeLimit, slack: int) -> None:
        half = limit._replace(weights=limit.weights // 2)
        super().limit_size(half, slack)
        self.inner.limit_size(half, slack)

    def freeze(self) -> TrainedGraph:
        return with_inner_layer(super().freeze(), self.inner.freeze())


def with_inner_layer(outer: TrainedGraph, inner: TrainedGraph) -> TrainedGraph:
    graph = outer.graph
    nested = NestedGraph(graph.schema, graph.weights, graph.factors.weights, inner=inner.graph)
    return TrainedGraph(nested, outer.accumulators._replace(inner=inner.accumulators))


def inner_layer_of(trained: TrainedGraph) -> TrainedGraph | None:
    graph, accumulators = trained
    if not isinstance(graph, NestedGraph) or accumulators.inner is None:
        return None
    return TrainedGraph(graph.inner, accumulators.inner)


def count_inner_levels(gold: Gold) -> int:
    """How deep the gold nests, up to MAX_INNER_LEVELS. Deeper spans are only learnt from."""
    return (
        min(int(nesting.depths(gold.all_spans).max()), MAX_INNER_LEVELS) if len(gold.inner) else 0
    )


def right_inner_tags(batch: Batch, gold: Gold, n_levels: int) -> dict[str, bilou.Allowed]:
    """The tags of each inner level over the whole batch, for a model that sees no outer span.

    Nothing is asked of a token that is in no span of the level above.
    """
    if not n_levels or gold.known_inside is None:
        return {}
    spans, right = gold.all_spans, {}
    depths = nesting.depths(spans)
    for level in range(1, n_levels + 1):
        around, own = (spans[depths == depth] for depth in (level - 1, level))
        known = _covered_by(around, len(batch)) & gold.known_inside | _covered_by(own, len(batch))
        right[inner_chain(level)] = bilou.allow_gold(batch, replace(gold, spans=own, known=known))
    return right


def fit_nested_calibration(
    tagging: Tagging, batch: Batch, gold: Gold, default: Calibration
) -> tuple[Calibration, Calibration]:
    """The calibration of all spans, and the correction of the inner ones that comes before it.

    Inner and outermost spans each get a curve. The correction is the inner curve followed by the
    inverse of the outer one, which is again a line in log odds.
    """
    spans, levels = tagging.spans, tagging.levels
    assert levels is not None
    is_inner, everything = levels[:, LIKELIEST] > 0, replace(gold, spans=gold.all_spans)
    is_judged = ~is_inner | _is_known_inside(spans, gold)

    def fit(spans: Spans, among: np.ndarray, default: Calibration) -> Calibration:
        won = nested_winners(spans, levels, len(batch))
        return fit_to_winners(spans.only(won & among), batch, everything, default)

    outer = fit(spans, ~is_inner, default)
    inner = fit(spans, is_inner & is_judged, outer)
    correction = Calibration(
        inner.slope / outer.slope, (inner.intercept - outer.intercept) / outer.slope
    )
    return fit(corrected(spans, levels, correction), is_judged, default), correction


def _gold_inside(batch: Batch, gold: Gold) -> tuple[np.ndarray, Gold]:
    """Spans to look inside, and the annotation of `look_inside`: what lies directly in each.

    Besides the gold spans, they are the surroundings of each outermost span that holds no other.
    Inner spans are few, and these teach what names look like.
    """
    assert gold.known_inside is not None
    spans = gold.all_spans
    parents = nesting.parents(spans)
    simple = np.setdiff1d(np.arange(len(gold.spans)), parents)
    parents[simple] = len(spans) + np.arange(len(simple))
    around = np.concatenate([spans, _surroundings(batch, gold.spans)[simple]])
    tokens, offsets = ranges(around[:, 0], around[:, 1])
    children, parents = spans[parents >= 0], parents[parents >= 0]
    children[:, :2] += (offsets[parents] - around[parents, 0])[:, None]
    is_in_span = np.arange(len(tokens)) < offsets[len(spans)]
    known = np.where(is_in_span, gold.known_inside[tokens], gold.known[tokens])
    docs = batch.docs.searchsorted(around[:, 0], side="right") - 1
    return around, Gold(
        labels=gold.labels,
        spans=children[children[:, 0].argsort()],
        known=known | _covered_by(children, len(tokens)),
        covered=gold.covered[docs],
        pos_labels=(),
        pos=np.full(len(tokens), -1, np.int32),
        weights=None if gold.weights is None else gold.weights[docs],
    )


def _surroundings(batch: Batch, spans: np.ndarray) -> np.ndarray:
    """Each span with a few more tokens of its Doc that are in no other, under the label -1."""
    starts, ends, labels = spans.T
    docs = batch.docs.searchsorted(starts, side="right")
    firsts = [starts - _SURROUNDING_TOKENS, np.append(0, ends[:-1]), batch.docs[docs - 1]]
    stops = [ends + _SURROUNDING_TOKENS, np.append(starts[1:], len(batch)), batch.docs[docs]]
    return np.stack([np.max(firsts, axis=0), np.min(stops, axis=0), np.full_like(labels, -1)], 1)


def _covered_by(spans: np.ndarray, n_tokens: int) -> np.ndarray:
    covered = np.zeros(n_tokens, np.bool_)
    covered[ranges(spans[:, 0], spans[:, 1])[0]] = True
    return covered


def _is_known_inside(spans: Spans, gold: Gold) -> np.ndarray:
    """For each span: it touches no entity's token on which an unmarked inner span may lie."""
    unknown = _covered_by(gold.spans, len(gold.known))
    if gold.known_inside is not None:
        unknown &= ~gold.known_inside
    n_unknown = np.append(0, unknown.cumsum())
    return n_unknown[spans.bounds[:, 0]] == n_unknown[spans.bounds[:, 1]]
