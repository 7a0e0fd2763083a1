"""Choosing on held-out data one factor for all of a graph's weights.

Training with a margin makes a chain too sure of its best path. Calibration repairs that path's
confidence, but cannot give back what a span should have gathered from many paths that lost.
"""

from spacy_nerstack.joint.emissions import HeldOut
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.lattice.calibration import calibrated_brier_score

_SCALES = (1.0, 0.7, 0.5)
_MIN_SPANS = 25
# A softer graph has more likely spans and so tags more slowly. Each step must gain this share.
_MIN_GAIN = 0.005


def choose_scale(graph: FactorGraph, held_out: HeldOut, default: float) -> float:
    """The factor that gives the outermost spans the best Brier score, once they are calibrated."""
    inputs, allowed, gold = held_out
    if len(gold.spans) < _MIN_SPANS:
        return default
    batch = inputs.batch

    def brier_score(scale: float) -> float:
        scaled = graph.scaled(scale)
        spans = scaled.decode(scaled.emissions(inputs), allowed, batch.segments).spans
        return calibrated_brier_score(spans, batch, gold)

    scores = [brier_score(scale) for scale in _SCALES[:2]]
    if scores[1] < scores[0]:
        scores += map(brier_score, _SCALES[2:])
    return _SCALES[min(range(len(scores)), key=lambda step: scores[step] * (1 + _MIN_GAIN * step))]
