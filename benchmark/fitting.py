"""A profile from public data: calibrated on the validation part, with its evidence from the test part."""

import json
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from benchmark import data
from benchmark.features import cached, features
from screening.calibration import fit, metrics, thresholds
from screening.calibration.ages import ADULT
from screening.models.encoder import Encoder
from screening.models.prepare import Views
from screening.models.runtime import Network
from screening.pipeline.gate import Gate, gate_for
from screening.profiles.profile import Evidence, Figures, Method, OperatingPoint, Population, Profile
from screening.profiles.scoring import Head, sigmoid, within_sides
from screening.tasks import Task

_CHILDREN = {"kermany", "pneumoniamnist"}
_LOOK_IMAGES = 400
ONE_SITE = "Fitted and tested at one site. Such models can miss most cases elsewhere: recalibrate before relying on it."


def trained_head(encoder: Encoder, task: Task) -> Head:
    """The last layer that was trained with a network, from its file's notes."""
    return Head(**json.loads(Network(encoder.spec.folder / encoder.spec.weights).notes["heads"])[task.name])


def gate_measures(gate: Gate, images: pd.Series) -> np.ndarray:
    return cached(gate.checksum, lambda image: gate.measure(Views(image)), images)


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
    aim: float | None = None,
    shifts: Sequence[str] = (),
    limits: Sequence[str] = (ONE_SITE,),
) -> Profile:
    """The threshold is the lowest that any source needs, on its validation cases and their shifted copies."""

    def logits(rows: pd.DataFrame, shift: str = "") -> np.ndarray:
        return head.logits(encoder.part(features(encoder, rows.image, shift, shrink), head.feature))

    rows = table[table.split == "validation"]
    found = logits(rows)
    rows, found = rows[np.isfinite(found[:, 0])], found[np.isfinite(found[:, 0])]
    positive = rows.label.isin(task.referable).to_numpy()
    class_temperature = (
        fit.temperature(found, rows.label.map(task.classes.index).to_numpy()) if len(task.classes) > 2 else 1
    )
    calibration = fit.calibration(within_sides(found / class_temperature, task.refers)[0], positive, class_temperature)
    point, cuts = OperatingPoint(rule="sensitivity", target=aim or cautious(task)), []
    for _, cases in rows[positive].groupby("source"):
        found = np.concatenate([logits(cases, shift) for shift in ("", *shifts)])
        scores = calibration.log_odds(within_sides(found[np.isfinite(found[:, 0])] / class_temperature, task.refers)[0])
        cuts.append(thresholds.threshold(np.ones(len(scores), bool), scores, point))
    profile = fit.sealed(
        encoder,
        task,
        method,
        head,
        shrink,
        calibration=calibration,
        operating_point=point,
        threshold=float(sigmoid(min(cuts))),
        population=_population(task, table),
        evidence=Evidence(data=(), figures=()),
    )
    test = scored(profile, encoder, table[table.split == "test"])
    evidence = Evidence(
        data=(*map(credit, table.source.unique()), f"Encoder: {encoder.spec.title}; {encoder.spec.licence}."),
        figures=tuple(
            figures(profile, "home", data.SOURCES[source].title, rows) for source, rows in test.groupby("source")
        ),
        limits=(
            *limits,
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


def _population(task: Task, table: pd.DataFrame) -> Population:
    sources, gate, looks = list(table.source.unique()), gate_for(task.kind), []
    for source, rows in table[table.split != "test"].groupby("source"):
        if source != "pneumoniamnist" and len(rows) >= 60:  # no clinic's images look like 28 pixels
            drawn = rows.sample(frac=1, random_state=0).head(_LOOK_IMAGES)
            looks.append(fit.look(gate.look(gate_measures(gate, drawn.image))))
    return Population(
        description=" and ".join(data.SOURCES[source].people for source in sources),
        min_age=None if _CHILDREN & set(sources) else ADULT[task.kind],
        max_age=ADULT["chest"] if set(sources) <= _CHILDREN else None,
        gate=gate.checksum,
        looks=tuple(looks),
    )
