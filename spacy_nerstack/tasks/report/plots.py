"""The report's plots. Names stay out of them: the page has the legend."""

import base64
import io
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spacy_nerstack.evaluation import metrics
from spacy_nerstack.tasks.report.cutoffs import CutoffScores
from spacy_nerstack.tasks.report.systems import System

_MIN_GAP = 0.09  # Between the cutoffs that are written beside a curve, as a share of the axes.


class Style(NamedTuple):
    """What tells a system apart. The shape still does on paper without colour."""

    colour: str
    marker: str
    symbol: str  # The marker as a character.


def styles() -> Iterator[Style]:
    # Okabe and Ito's colours, which stay apart for colour-blind readers.
    colours = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
    return map(Style, cycle(colours), cycle("os^Dv"), cycle("●■▲◆▼"))


def calibration_plot(systems: Sequence[System]) -> str:
    axes = _axes("Confidence", "Share that is right")
    axes.plot([0, 1], [0, 1], color="#999999", linestyle="--", linewidth=1)
    for system, (colour, marker, _) in zip(systems, styles(), strict=False):
        bins = metrics.reliability(system.outcome)
        areas = 12 + 220 * bins.size / max(bins.size.sum(), 1)
        points = bins.confidence, bins.accuracy
        axes.plot(*points, color=colour, linewidth=1.2)
        axes.scatter(*points, areas, colour, marker=marker, zorder=3, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return _address(axes)


def precision_recall_plot(systems: Sequence[System]) -> str:
    axes = _axes("Recall", "Precision")
    for system, (colour, marker, _) in zip(systems, styles(), strict=False):
        if points := _useful_points(system):
            _, precision, recall, _ = zip(*points, strict=True)
            axes.plot(recall, precision, color=colour, linewidth=1.5, clip_on=False)
        if (saved := metrics.phrase_scores(system.outcome)).n_predicted:
            point = saved.recall, saved.precision
            axes.scatter(*point, 55, colour, marker=marker, zorder=3, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(max(axes.get_ylim()[0] - 0.05, 0), 1))
    _write_cutoffs(axes, systems)
    return _address(axes)


def _useful_points(system: System) -> list[CutoffScores]:
    """The lowest cutoffs add little but errors, and would squeeze the rest of the plot."""
    least = metrics.phrase_scores(system.outcome).precision / 2
    return [p for p in system.curve.points if p.precision >= least] if system.curve else []


def _write_cutoffs(axes: Axes, systems: Sequence[System]) -> None:
    """Write as many as have room, the systems taking turns and round values coming first."""
    candidates = [
        (len(str(point.cutoff)), -point.cutoff, style.colour, point)
        for system, style in zip(systems, styles(), strict=False)
        for point in _useful_points(system)
    ]
    taken = np.empty((0, 2))
    for _, _, colour, point in sorted(candidates):
        at = point.recall, point.precision
        place = axes.transLimits.transform(at)
        if (np.abs(taken - place).max(axis=1) >= _MIN_GAP).all():
            taken = np.vstack([taken, place])
            axes.scatter(*at, 9, colour, zorder=3, clip_on=False)
            axes.annotate(
                f"{point.cutoff:g}", at, (3, 3), textcoords="offset points", color=colour, size=8
            )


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
