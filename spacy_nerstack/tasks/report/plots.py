"""The report's plots. Names stay out of them: the page has the legend."""

import base64
import io
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spacy_nerstack.evaluation import metrics
from spacy_nerstack.evaluation.outcome import Outcome

_MAX_POINTS = 400


def calibration_plot(outcomes: Sequence[Outcome], colours: Sequence[str]) -> str:
    axes = _axes("Confidence", "Share that is right")
    axes.plot([0, 1], [0, 1], color="#999999", linestyle="--", linewidth=1)
    for outcome, colour in zip(outcomes, colours, strict=True):
        bins = metrics.reliability(outcome)
        areas = 12 + 220 * bins.size / max(bins.size.sum(), 1)
        axes.plot(bins.confidence, bins.accuracy, color=colour, linewidth=1.2)
        axes.scatter(bins.confidence, bins.accuracy, areas, colour, zorder=3, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return _address(axes)


def precision_recall_plot(outcomes: Sequence[Outcome], colours: Sequence[str]) -> str:
    axes = _axes("Recall", "Precision")
    for outcome, colour in zip(outcomes, colours, strict=True):
        curve, scores = metrics.threshold_curve(outcome)[1], metrics.phrase_scores(outcome)
        curve = curve[:: -(len(curve) // _MAX_POINTS + 1)]
        axes.plot(curve[:, 1], curve[:, 0], color=colour, linewidth=1.5, clip_on=False)
        axes.scatter(scores.recall, scores.precision, 40, colour, zorder=3, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(max(axes.get_ylim()[0] - 0.05, 0), 1))
    return _address(axes)


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5, 3.5), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _address(axes: Axes) -> str:
    """The figure as a data URL, the same on every run."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "report"}):
        axes.figure.figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
