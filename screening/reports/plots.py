"""Plots for reports, as embedded SVG. Lines differ by dash and marker as well as by colour."""

import base64
import io
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

Curves = Mapping[str, tuple[Any, ...]]  # name -> (whether each is positive, its score, and perhaps its weight)


def curve(people: pd.DataFrame, score: str) -> tuple[pd.Series, ...]:
    return people.positive, people[score], people.weight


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
    for text in plot.legend(fontsize=8, loc="lower right").get_texts():
        text.set_parse_math(False)  # a column's name may hold dollar signs
    file = io.BytesIO()
    plot.figure.figure.savefig(file, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def roc(curves: Curves, title: str = "ROC curve") -> str:
    plot = axes(title, "Healthy people referred (1 - specificity)", "Cases found (sensitivity)")
    plot.plot((0, 1), (0, 1), color="lightgrey")
    for (name, (positive, scores, *weights)), style in zip(curves.items(), styles(), strict=False):
        rates = roc_curve(positive, scores, sample_weight=weights[0] if weights else None)
        plot.plot(*rates[:2], label=name, linestyle=style["linestyle"])
    return finished(plot)


def reliability(curves: Curves, title: str = "Reliability") -> str:
    plot = axes(title, "Probability given", "Share observed")
    plot.plot((0, 1), (0, 1), color="lightgrey")
    for (name, (positive, scores, *weights)), style in zip(curves.items(), styles(), strict=False):
        pairs, weight = np.c_[scores, positive], np.asarray(weights[0]) if weights else np.ones(len(scores))
        bins = np.array_split(pairs[:, 0].argsort(), min(np.clip(len(pairs) // 25, 3, 10), len(pairs)))
        plot.plot(*np.transpose([np.average(pairs[rows], 0, weight[rows]) for rows in bins]), label=name, **style)
    return finished(plot)
