"""Plots for reports, as embedded SVG. Lines differ by dash and marker as well as by colour."""

import base64
import io
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

Curves = Mapping[str, tuple[Any, Any]]  # name -> (whether each is positive, its score)


def axes(title: str, across: str, up: str) -> Axes:
    plot = Figure(figsize=(4.6, 4)).add_axes((0.14, 0.12, 0.82, 0.8), title=title, xlabel=across, ylabel=up)
    plot.grid(alpha=0.25)
    return plot


def styles() -> Iterator[dict[str, Any]]:
    return (
        {"linestyle": line, "marker": marker, "markersize": 4}
        for line, marker in zip(cycle(("--", "-", ":", "-.")), cycle("so^vD"))
    )


def finished(plot: Axes) -> str:
    plot.legend(fontsize=8, loc="lower right")
    file = io.BytesIO()
    plot.figure.figure.savefig(file, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def roc(curves: Curves, title: str = "ROC curve") -> str:
    plot = axes(title, "Healthy people referred (1 - specificity)", "Cases found (sensitivity)")
    plot.plot((0, 1), (0, 1), color="lightgrey")
    for (name, (positive, scores)), style in zip(curves.items(), styles(), strict=False):
        plot.plot(*roc_curve(positive, scores)[:2], label=name, linestyle=style["linestyle"])
    return finished(plot)


def reliability(curves: Curves, title: str = "Reliability") -> str:
    plot = axes(title, "Probability given", "Share observed")
    plot.plot((0, 1), (0, 1), color="lightgrey")
    for (name, (positive, scores)), style in zip(curves.items(), styles(), strict=False):
        bins = int(np.clip(len(positive) // 25, 3, 10))
        plot.plot(*calibration_curve(positive, scores, n_bins=bins, strategy="quantile")[::-1], label=name, **style)
    return finished(plot)
