"""Tuning a fitted model on held-out data: how much each part counts, and the calibration."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from spacy_nerstack.features.word_vectors import WordVectors
from spacy_nerstack.joint.graph import sum_of
from spacy_nerstack.joint.held_out import Fold, HeldOut
from spacy_nerstack.joint.model import USUAL_CALIBRATION, Model, WeightedPart
from spacy_nerstack.joint.training.nested import fit_nested_calibration
from spacy_nerstack.joint.weighting import WeightSearch
from spacy_nerstack.lattice.calibration import calibrated_brier_score, fit_calibration
from spacy_nerstack.lattice.recall_record import RecallRecord
from spacy_nerstack.sequences.batch import Batch, Gold

_MIN_SPANS = 25  # With fewer held-out entities, the weights stay as they are.
_SCALES = (1.0, 0.7, 0.5)
# A softer graph has more likely spans and so tags more slowly. Each step must gain this share.
_MIN_GAIN = 0.005


class DevSet(NamedTuple):
    batch: Batch
    gold: Gold

    def tuned(self, model: Model, vectors: WordVectors | None) -> Model:
        return tune([model], HeldOut(*self, [Fold.of(self.batch, model.schema, vectors)]))


def tune(models: Sequence[Model], held_out: HeldOut) -> Model:
    """The first model, with the weights and the calibration that suit each on its fold."""
    model, (batch, gold, folds) = models[0], held_out
    if len(gold.spans) >= _MIN_SPANS and model.parts:
        model = _weigh_parts(models, held_out)
    elif len(gold.spans) >= _MIN_SPANS:
        model = replace(model, scale=_choose_scale(models, held_out))
    tagging = held_out.pooled(
        own.tuned_as(model).graph.tag(*fold) for own, fold in zip(models, folds, strict=True)
    )
    model = replace(model, recall_record=RecallRecord.of_gold(tagging.spans, batch, gold))
    rest = batch, gold, USUAL_CALIBRATION
    if tagging.levels is None:
        return replace(model, calibration=fit_calibration(tagging.spans, *rest))
    calibration, inner_correction = fit_nested_calibration(tagging, *rest)
    return replace(model, calibration=calibration, inner_correction=inner_correction)


def _weigh_parts(models: Sequence[Model], held_out: HeldOut) -> Model:
    """Add the parts to the sparse model in turn, and weigh each against all that came before."""
    weighed = replace(models[0], parts=(), scale=1.0)
    for number, (part, *_) in enumerate(models[0].parts):
        with part.cache_features():
            scores = [
                sum_of(list(own.parts[number].part.for_batch(fold.inputs, None).values()))
                for own, fold in zip(models, held_out.folds, strict=True)
            ]
        search = WeightSearch([own.tuned_as(weighed).graph for own in models], scores, held_out)
        best = search.best_weights()
        added = WeightedPart(part, best.entities, best.pos)
        if added.counts_only_for_entities(weighed.schema):
            added = added._replace(part=part.with_shortcuts(search, best))
        earlier = (
            WeightedPart(p, e * best.sparse, pos * best.sparse) for p, e, pos in weighed.parts
        )
        weighed = replace(weighed, parts=(*earlier, added), scale=weighed.scale * best.sparse)
    return weighed


def _choose_scale(models: Sequence[Model], held_out: HeldOut) -> float:
    """The factor for all weights that gives the outermost spans the best calibrated Brier score.

    Training with a margin makes a chain too sure of its best path. Calibration repairs that path's
    confidence, but cannot give back what a span should have gathered from many paths that lost.
    """

    def brier_score(scale: float) -> float:
        graphs = (model.trained.graph.scaled(scale) for model in models)
        tagging = held_out.pooled(
            graph.decode(graph.emissions(inputs), allowed, inputs.batch.segments)
            for graph, (inputs, allowed) in zip(graphs, held_out.folds, strict=True)
        )
        return calibrated_brier_score(tagging.spans, held_out.batch, held_out.gold)

    scores = [brier_score(scale) for scale in _SCALES[:2]]
    if scores[1] < scores[0]:
        scores += map(brier_score, _SCALES[2:])
    return _SCALES[min(range(len(scores)), key=lambda step: scores[step] * (1 + _MIN_GAIN * step))]
