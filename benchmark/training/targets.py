"""What each training image teaches, and how often it is drawn."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import expit

from benchmark.training.recipes import Recipe
from benchmark.training.settings import TASKS
from screening.tasks import Task

# Findings learnt on the side from a source's keywords. They teach an encoder what "other" is made of.
_FINDINGS = {
    "lungs": ("Atelectasis", "Effusion", "Cardiomegaly", "Mass|Nodule"),
    "field": ("glaucoma", "hypertensive", "age-related|drusen", "cataract|opacity", "membrane", "myopi", "myelinated"),
    "disc": ("myopi",),
}


def classes(table: pd.DataFrame, task: Task) -> np.ndarray:
    """A row an image: its weight, spread over its classes. All zero where it says nothing about this task."""
    settings, targets = TASKS[task.name], pd.DataFrame(0.0, table.index, list(task.classes))
    for source, column in settings.sources.items():
        for label, rows in table[table.source == source].groupby(column if column in table else "label"):
            if label in task.classes:
                targets.loc[rows.index, label] = 1.0
    for lesson in settings.lessons:
        if len(rows := table[table.source == lesson.source]):
            taught = rows.query(lesson.rows).index
            targets.loc[taught] = 0.0
            targets.loc[taught, list(lesson.classes)] = lesson.weight / len(lesson.classes)
    return targets.to_numpy(np.float32, copy=True)


def findings(table: pd.DataFrame, region: str) -> np.ndarray:
    """Side targets in 0..1, NaN where unknown. Their number depends on the region alone."""
    known = table.reindex(columns=["keywords", "oedema", "mask"])
    words = known.keywords.astype("string")
    columns = [words.str.contains(pattern).astype("Float32") for pattern in _FINDINGS[region]]
    if region == "field":
        columns.append(known.oedema / 2)
    if region == "disc":
        columns.append(known["mask"].map(_wide_cup, na_action="ignore"))
    return pd.concat(columns, axis=1).to_numpy(np.float32, na_value=np.nan, copy=True)


def _wide_cup(mask: Path) -> float:
    """The vertical cup-to-disc ratio, as a probability whose log-odds follow it."""
    drawn = np.asarray(Image.open(mask).convert("L"))
    return float(expit(((drawn < 64).any(1).sum() / (drawn < 200).any(1).sum() - 0.55) / 0.07))


def chances(table: pd.DataFrame, recipe: Recipe, targets: np.ndarray) -> np.ndarray:
    """Within a source, rare labels and views are drawn more often, which loosens their tie to each other."""
    stratum = table.filter(["source", "view"]).assign(taught=[str(row > 0) for row in targets]).fillna("").sum(axis=1)
    power = pd.Series(-0.6, table.index)
    # Most of Shenzhen's healthy films are pale and most of its TB films dark, so tone is balanced too.
    if (shenzhen := table.source == "shenzhen").any():
        tone = table.crop[shenzhen].map(lambda crop: np.percentile(crop[90:-90, 70:-70], 15))
        stratum[shenzhen] += pd.qcut(tone.rank(method="first"), 4, labels=list("abcd")).astype(str)
        power[shenzhen] = -0.9
    # A group of a few odd images must not be drawn all the time.
    weight = targets.any(1) * stratum.map(stratum.value_counts()).clip(lower=25) ** power
    weight = weight / weight.groupby(table.source).transform("sum") * table.source.map(recipe.shares)
    return (weight / weight.sum()).to_numpy()
