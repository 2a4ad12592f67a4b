"""Recalibrate on a site's own labelled images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from screening.calibration import fit, metrics, thresholds
from screening.calibration.heads import Scoring, choose
from screening.calibration.labels import Columns, read_labels
from screening.calibration.sample import Progress, Sample, by_person, collect, folds
from screening.calibration.thresholds import FEWEST
from screening.core.errors import ScreeningError
from screening.models import catalogue, weights
from screening.models.encoder import Encoder
from screening.models.runtime import Device
from screening.pipeline.gate import gate_for
from screening.pipeline.screener import Screener, belongs
from screening.profiles import store
from screening.profiles.evidence import Evidence, Figures, OperatingPoint, Population
from screening.profiles.profile import Profile
from screening.profiles.scoring import sigmoid
from screening.tasks import Task

VERIFICATION = (
    "If only people who had been referred were tested and labelled, the missed cases are absent and sensitivity "
    "is overstated. Label everyone in a period, or a random sample of them."
)


@dataclass(frozen=True)
class Proposal:
    """A new profile beside the one in use. Nothing is stored until `store.add` or `screener.activate`."""

    profile: Profile
    old: Profile | None
    people: pd.DataFrame  # held out: positive, probability, referred, held_out_probability, old, extras
    left_out: dict[str, list[str]]
    scoring: str  # what the labels held, and what became of the head

    def at_threshold(self, threshold: float) -> "Proposal":
        """With a threshold moved by hand, which gives up the promise."""
        people = self.people.assign(referred=self.people.probability >= threshold)
        limit = "The threshold was set by hand on these same people, so sensitivity and specificity are optimistic."
        evidence = self.profile.evidence
        profile = self.profile.replaced(
            threshold=threshold,
            operating_point=OperatingPoint(rule="manual"),
            evidence=evidence.model_copy(update={"figures": (_figures(people),), "limits": (*evidence.limits, limit)}),
        )
        return replace(self, profile=profile.named_by_content(), people=people)


def operating_point(
    task: Task, sensitivity: float | None, specificity: float | None, best_f1: bool, point_estimate: bool
) -> OperatingPoint:
    if (sensitivity is not None) + (specificity is not None) + best_f1 > 1:
        raise ScreeningError("Choose one of a sensitivity, a specificity and best F1.")
    if best_f1:
        return OperatingPoint(rule="f1")
    target = next(value for value in (sensitivity, specificity, task.sensitivity) if value is not None)
    if not 0 < target < 1:
        raise ScreeningError(f"The target must lie between 0 and 1, such as 0.9, and {target:g} does not.")
    confidence = None if point_estimate else thresholds.CONFIDENCE
    return OperatingPoint(
        rule="sensitivity" if specificity is None else "specificity", target=target, confidence=confidence
    )


def calibrate(
    folder: str | Path,
    task: str,
    *,
    labels: str | Path | None = None,
    columns: Columns | None = None,
    model: str | None = None,
    profile: str | Path | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    best_f1: bool = False,
    point_estimate: bool = False,
    site: str = "this site's own patients",
    device: Device = "auto",
    progress: Progress = lambda done, total: None,
) -> Proposal:
    """Fit a profile to a folder, labelled by a table or its sub-folders, starting from `model` or `profile`."""
    base = store.resolve(task, model, profile) if profile else store.find(task, model)
    question = base.task if base else store.task(task)
    point = operating_point(question, sensitivity, specificity, best_f1, point_estimate)
    found = read_labels(Path(folder), question, Path(labels) if labels else None, columns)
    _check_counts(np.array([label.positive for label in found.by_file.values()]), point, "images")

    active = store.find(task)
    start = _starting_point(question, model, base, device)
    in_use = base if base and base.above_chance else active
    ages = base or active
    population = (ages.population if ages else Population(description="")).model_copy(update={"description": site})
    try:
        old = Screener(in_use, device) if in_use else None
    except ScreeningError:  # a profile that no longer works is a reason to calibrate, not an obstacle
        old = in_use = None
    sample = collect(Path(folder), found, start.encoder, question.kind, population, start.shrink, old, progress)
    return propose(sample, start, in_use, point)


def _starting_point(task: Task, model: str | None, base: Profile | None, device: Device) -> Scoring:
    if base:
        name, method = base.encoder, base.method
    else:
        model = model or {"chest": "chest-probe", "fundus": "retina-probe"}[task.kind]
        if model not in store.models(task):
            raise ScreeningError(store.how_to_get(task, model))
        method = "probe" if model.endswith("-probe") else "zero-shot"
        name = store.encoder_of(model)
    spec = catalogue.load(name)
    if model and not spec.installed:
        weights.install(spec)
    encoder = Encoder(spec, device)
    if base and belongs(base, encoder):
        return Scoring(encoder, task, method, base.head, base.calibration.class_temperature, base.shrink)
    if method == "zero-shot":
        return Scoring(encoder, task, method, fit.zero_shot(encoder, task))
    return Scoring(encoder, task, "probe", None)


def propose(sample: Sample, start: Scoring, old: Profile | None, point: OperatingPoint) -> Proposal:
    """Freeze the scoring on one part of the people, then calibrate it and set the threshold on the rest."""
    outcomes = sample.images.groupby("person").positive.agg(["any", "nunique"])
    _check_counts(outcomes["any"].to_numpy(), point, "people")
    _check_direction(sample.images)
    scoring, held_out, why = choose(start, sample, {side: _needed(point, side) for side in (True, False)})
    assert scoring.head

    images = sample.images.assign(raw=scoring.log_odds(sample.features))[held_out]
    calibration = fit.calibration(images.raw.to_numpy(), images.positive.to_numpy(), scoring.class_temperature)
    people = by_person(images)
    positive, scores = people.positive.to_numpy(), calibration.log_odds(people.raw.to_numpy())
    people["probability"] = sigmoid(scores)
    people["referred"] = thresholds.held_out_referrals(positive, scores, point)
    people["held_out_probability"] = _held_out_probabilities(images, people)
    figures = _figures(people)
    if not figures.auroc.above_chance:
        cause = "The labels look reversed" if figures.auroc.high < 0.5 else "The model is near chance on these images"
        raise ScreeningError(f"{cause} (AUROC {figures.auroc}). Check the labels and the task, or try another model.")

    counted = f"{len(sample.images)} images of {len(outcomes)} people"
    looks = (fit.look(sample.looks),) if len(sample.looks) >= 60 else ()
    profile = fit.sealed(
        scoring.encoder,
        scoring.task,
        scoring.method,
        scoring.head,
        scoring.shrink,
        calibration=calibration,
        operating_point=point,
        threshold=float(np.clip(sigmoid(thresholds.threshold(positive, scores, point)), 1e-300, 1 - 1e-15)),
        population=sample.population.model_copy(
            update={"gate": gate_for(scoring.task.kind).appearance_id, "looks": looks}
        ),
        evidence=Evidence(
            data=(
                f"{counted}: {sample.population.description}.",
                f"Encoder: {scoring.encoder.spec.title}; {scoring.encoder.spec.licence}.",
            ),
            figures=(figures,),
            limits=(VERIFICATION, "The figures cover assessed images from this population only."),
        ),
    )
    mixed = (
        f"; {both} have images of both outcomes and count as positive"
        if (both := (outcomes["nunique"] > 1).sum())
        else ""
    )
    summary = f"{sample.origin} There are {counted}{mixed}. {why} {sample.population.age_limits}"
    return Proposal(profile, old, people, sample.left_out, summary.strip())


def _needed(point: OperatingPoint, positive: bool) -> int:
    promised = point.target and point.confidence and positive == (point.rule == "sensitivity")
    return max(thresholds.people_needed(point.target), FEWEST) if promised and point.target else FEWEST


def _check_counts(positive: np.ndarray, point: OperatingPoint, unit: str) -> None:
    for side, word in ((True, "positive"), (False, "negative")):
        if not (positive == side).any():
            raise ScreeningError(f"The labels hold only one class: there are no {word} {unit}. Both are needed.")
    for side, word in ((True, "positive"), (False, "negative")):
        if (count := int((positive == side).sum())) < (needed := _needed(point, side)):
            aim = f"A {point}" if needed > FEWEST else "Calibration"
            offer = ", or accept a point estimate with no promise (--point-estimate)" if count >= FEWEST else ""
            raise ScreeningError(
                f"{aim} takes at least {needed} {word} people, and there are {count} {word} {unit}. Label more{offer}."
            )


def _check_direction(images: pd.DataFrame) -> None:
    """A new head would learn reversed labels as readily as right ones, so ask the model in use."""
    scored = images.dropna(subset="old")
    if (
        scored.positive.nunique() == 2
        and (found := metrics.auroc(scored.positive.to_numpy(), scored.old.to_numpy())).high < 0.5
    ):
        raise ScreeningError(f"The labels look reversed: the model in use scores the negatives higher (AUROC {found}).")


def _held_out_probabilities(images: pd.DataFrame, people: pd.DataFrame) -> np.ndarray:
    probabilities = np.zeros(len(people))
    for test in folds(images):
        calibration = fit.calibration(images.raw.to_numpy()[~test], images.positive.to_numpy()[~test])
        which = people.index.isin(images.person[test])
        probabilities[which] = sigmoid(calibration.log_odds(people.raw.to_numpy()[which]))
    return probabilities


def _figures(people: pd.DataFrame) -> Figures:
    return metrics.figures(
        "home", "people at this site", *(people[name].to_numpy() for name in ("positive", "raw", "referred"))
    )
