"""Tuning a fitted model on held-out data: how much each part counts, and the calibration."""

from dataclasses import replace

from spacy_nerstack.joint.emissions import HeldOut
from spacy_nerstack.joint.graph import FactorGraph, sum_of
from spacy_nerstack.joint.model import USUAL_CALIBRATION, Model, WeightedPart
from spacy_nerstack.joint.training.nested import fit_nested_calibration
from spacy_nerstack.joint.weighting import WeightSearch
from spacy_nerstack.lattice.calibration import calibrated_brier_score, fit_calibration

_MIN_SPANS = 25  # With fewer held-out entities, the weights stay as they are.
_SCALES = (1.0, 0.7, 0.5)
# A softer graph has more likely spans and so tags more slowly. Each step must gain this share.
_MIN_GAIN = 0.005


def tune(model: Model, held_out: HeldOut) -> Model:
    """A copy of the model with the weights and the calibration that suit the held-out data."""
    inputs, allowed, gold = held_out
    if len(gold.spans) >= _MIN_SPANS and model.parts:
        model = _weigh_parts(model, held_out)
    elif len(gold.spans) >= _MIN_SPANS:
        model = replace(model, scale=_choose_scale(model.trained.graph, held_out))
    tagging, rest = model.graph.tag(inputs, allowed), (inputs.batch, gold, USUAL_CALIBRATION)
    if tagging.levels is None:
        return replace(model, calibration=fit_calibration(tagging.spans, *rest))
    calibration, inner_correction = fit_nested_calibration(tagging, *rest)
    return replace(model, calibration=calibration, inner_correction=inner_correction)


def _weigh_parts(model: Model, held_out: HeldOut) -> Model:
    """Add the parts to the sparse model in turn, and weigh each against all that came before."""
    weighed = replace(model, parts=(), scale=1.0)
    for part, *_ in model.parts:
        with part.cache_features():
            scores = sum_of(list(part.for_batch(held_out.inputs, None).values()))
        search = WeightSearch(weighed.graph, scores, held_out)
        best = search.best_weights()
        added = WeightedPart(part, best.entities, best.pos)
        if added.counts_only_for_entities(model.schema):
            added = added._replace(part=part.with_shortcuts(search, best))
        earlier = (
            WeightedPart(p, e * best.sparse, pos * best.sparse) for p, e, pos in weighed.parts
        )
        weighed = replace(weighed, parts=(*earlier, added), scale=weighed.scale * best.sparse)
    return weighed


def _choose_scale(graph: FactorGraph, held_out: HeldOut) -> float:
    """The factor for all weights that gives the outermost spans the best calibrated Brier score.

    Training with a margin makes a chain too sure of its best path. Calibration repairs that path's
    confidence, but cannot give back what a span should have gathered from many paths that lost.
    """
    inputs, allowed, gold = held_out

    def brier_score(scale: float) -> float:
        scaled = graph.scaled(scale)
        spans = scaled.decode(scaled.emissions(inputs), allowed, inputs.batch.segments).spans
        return calibrated_brier_score(spans, inputs.batch, gold)

    scores = [brier_score(scale) for scale in _SCALES[:2]]
    if scores[1] < scores[0]:
        scores += map(brier_score, _SCALES[2:])
    return _SCALES[min(range(len(scores)), key=lambda step: scores[step] * (1 + _MIN_GAIN * step))]
