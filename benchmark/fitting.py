"""A study's profile: calibrated on the validation part, with its evidence from the test part."""

import json
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from benchmark import data
from benchmark.features import cached, features
from screening.calibration import fit, metrics
from screening.calibration.ages import ADULT
from screening.calibration.fitter import fit_scores
from screening.calibration.scorer import Scorer
from screening.models.encoder import Encoder
from screening.models.prepare import Views
from screening.models.runtime import Network
from screening.pipeline.gate import Gate, gate_for
from screening.profiles.evidence import Evidence, Figures, OperatingPoint, Population
from screening.profiles.profile import Method, Profile
from screening.profiles.scoring import Head
from screening.tasks import Task

_CHILDREN = {"kermany", "pneumoniamnist"}
_APPEARANCE_IMAGES = 400
ONE_SITE = "Fitted and tested at one site. Such models can miss most cases elsewhere: recalibrate before relying on it."


def trained_head(encoder: Encoder, task: Task) -> Head:
    """The last layer that was trained with a network, from its file's notes."""
    return Head(**json.loads(Network(encoder.spec.folder / encoder.spec.weights).notes["heads"])[task.name])


def gate_appearances(gate: Gate, images: pd.Series) -> np.ndarray:
    return cached(f"appearance-{gate.appearance_id}", lambda image: gate.appearance(Views(image)), images)


def cautious(task: Task) -> float:
    """The sensitivity to aim for at home: half the misses that the task allows, since they grow elsewhere."""
    return round(1 - (1 - task.sensitivity) / 2, 4)


def build_profile(
    encoder: Encoder,
    task: Task,
    method: Method,
    head: Head,
    table: pd.DataFrame,
    *,
    shrink: int | None = None,
) -> Profile:
    """The threshold is the lowest that any source needs, on its validation cases."""

    scorer = Scorer(encoder, task, method, head, shrink=shrink)
    rows = table[table.split == "validation"]
    found = features(encoder, rows.image, "", shrink)
    if len(task.classes) > 2:
        seen, grades = np.isfinite(found[:, 0]), rows.label.map(task.classes.index).to_numpy()
        scorer = replace(scorer, class_temperature=fit.temperature(scorer.logits(found[seen]), grades[seen]))
    scores = pd.DataFrame({"person": rows.person, "site": rows.source, "positive": rows.label.isin(task.referable)})
    point = OperatingPoint(rule="sensitivity", target=cautious(task))
    fitted = fit_scores(scores.assign(log_odds=scorer.log_odds(found)), point, every_site=True)
    profile = scorer.profile(fitted, population(task, table), Evidence(data=(), figures=()))
    test = scored(profile, encoder, table[table.split == "test"])
    evidence = Evidence(
        data=(*map(credit, table.source.unique()), f"Encoder: {encoder.spec.title}; {encoder.spec.licence}."),
        figures=tuple(
            figures(profile, "home", data.SOURCES[source].title, rows) for source, rows in test.groupby("source")
        ),
        limits=(
            ONE_SITE,
            *(
                f"The encoder saw {data.SOURCES[s].title} in pre-training, so its figures there are optimistic."
                for s in table.source.unique()
                if s in encoder.spec.pretrained_on
            ),
            *(
                [f"It sees {side} pixels of detail across, to match its reduced training images."]
                if (side := encoder.preparation(shrink).shrink)
                else []
            ),
            f"Measured on images whose long side is typically {_typical_side(table)} pixels; "
            "under 1,000 means a reduced copy of the set.",
            "Figures count images, and their intervals treat two images of one person as independent.",
        ),
    )
    return profile.replaced(evidence=evidence).named_by_content()


def credit(source: str) -> str:
    return f"{data.SOURCES[source].title}: {data.SOURCES[source].credit}."


def scored(profile: Profile, encoder: Encoder, rows: pd.DataFrame, shift: str = "") -> pd.DataFrame:
    """With `probability` and `likeliest`, less the images that this encoder has no view of. No gate is used."""
    found = encoder.part(features(encoder, rows.image, shift, profile.shrink), profile.head.feature)
    seen = np.isfinite(found[:, 0])
    probability, by_class = profile.probabilities(found[seen])
    return rows[seen].assign(probability=probability, likeliest=np.array(profile.task.classes)[by_class.argmax(1)])


def figures(
    profile: Profile, setting: Literal["home", "subgroup", "shift", "unseen"], name: str, rows: pd.DataFrame
) -> Figures:
    probability = rows.probability.to_numpy()
    return metrics.figures(
        setting, name, rows.label.isin(profile.task.referable).to_numpy(), probability, probability >= profile.threshold
    )


def _typical_side(table: pd.DataFrame) -> int:
    return int(
        np.median(
            [max(data.files.picture(image).size) for image in table.image.sample(9, replace=True, random_state=0)]
        )
    )


def population(task: Task, table: pd.DataFrame) -> Population:
    sources, gate, appearances = list(table.source.unique()), gate_for(task.kind), []
    for source, rows in table[table.split != "test"].groupby("source"):
        if source != "pneumoniamnist" and len(rows) >= 60:  # no clinic's images look like 28 pixels
            drawn = rows.sample(frac=1, random_state=0).head(_APPEARANCE_IMAGES)
            appearances.append(fit.appearance(gate_appearances(gate, drawn.image)))
    return Population(
        description=" and ".join(data.SOURCES[source].people for source in sources),
        min_age=None if _CHILDREN & set(sources) else ADULT[task.kind],
        max_age=ADULT["chest"] if set(sources) <= _CHILDREN else None,
        gate=gate.appearance_id,
        appearances=tuple(appearances),
    )
