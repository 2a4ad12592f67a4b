"""Recalibrate on a site's own labelled images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from screening.calibration import fit, metrics, thresholds
from screening.calibration.labels import Columns, read_labels
from screening.calibration.sample import Progress, Sample, collect
from screening.encoding import specs, weights
from screening.encoding.encoder import Encoder
from screening.encoding.runtime import Device
from screening.errors import ScreeningError
from screening.gate import gate_for
from screening.profiles import store
from screening.profiles.profile import Evidence, Figures, Method, OperatingPoint, Population, Profile
from screening.profiles.scoring import Head, sigmoid, within_sides
from screening.screener import Screener
from screening.tasks import Task

FEWEST = 10  # people of each outcome, for anything at all
FOR_A_PROBE = 30  # people of each outcome, besides those kept for the threshold
_GAIN = 0.005  # of cross-validated AUROC, by which a probe must win
VERIFICATION = (
    "If only people who had been referred were tested and labelled, the missed cases are absent and sensitivity "
    "is overstated. Label everyone in a period, or a random sample of them."
)


@dataclass(frozen=True)
class Proposal:
    """A new profile beside the one in use. Nothing is stored until `store.add` or `store.activate`."""

    profile: Profile
    old: Profile | None
    people: pd.DataFrame  # held out: positive, probability, referred, held_out_probability, old, extras
    left_out: dict[str, list[str]]
    scoring: str  # what became of the head, and why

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
    encoder, method, head = _starting_point(question, model, base, device)
    in_use = base if base and base.above_chance else active
    old = Screener(in_use, device) if in_use else None
    ages = base or active
    population = (ages.population if ages else Population(description="")).model_copy(update={"description": site})
    shrink = base.shrink if base else None
    sample = collect(Path(folder), found, encoder, question.kind, population, shrink, old, progress)
    return propose(sample, encoder, question, method, head, base, in_use, point, population)


def _starting_point(
    task: Task, model: str | None, base: Profile | None, device: Device
) -> tuple[Encoder, Method, Head | None]:
    if base:
        name, method = base.encoder, base.method
    else:
        model = model or {"chest": "chest-probe", "fundus": "retina-probe"}[task.kind]
        if model not in store.models(task):
            raise ScreeningError(store.how_to_get(task, model))
        method = "probe" if model.endswith("-probe") else "zero-shot"
        name = model.removesuffix(f"-{method}")
    spec = specs.load(name)
    if model and not spec.installed:
        weights.install(spec)
    encoder = Encoder(spec, device)
    return encoder, method, base.head if base else fit.zero_shot(encoder, task) if method == "zero-shot" else None


def propose(
    sample: Sample,
    encoder: Encoder,
    task: Task,
    method: Method,
    head: Head | None,
    base: Profile | None,
    old: Profile | None,
    point: OperatingPoint,
    population: Population,
) -> Proposal:
    """Freeze the scoring on one part of the people, then set the threshold on the rest."""
    images = sample.images
    sick = images.groupby("person").positive.any()
    _check_counts(sick.to_numpy(), point, "people")
    _check_direction(images)
    class_temperature = base.calibration.class_temperature if base else 1.0
    if head is None and (images.grade < 0).any():  # nothing to learn the classes from
        task = Task(
            **task.model_dump(exclude={"classes", "referable", "synonyms", "prompts"}),
            classes=("negative", "positive"),
            referable=("positive",),
        )
        images = images.assign(grade=images.positive.astype(int))

    def log_odds(head: Head, class_temperature: float = 1) -> np.ndarray:
        return within_sides(head.logits(encoder.part(sample.features, head.feature)) / class_temperature, task.refers)[
            0
        ]

    kept = {side: max(_needed(point, side), (int((sick == side).sum()) + 1) // 2) for side in (True, False)}
    spare = min(int((sick == side).sum()) - kept[side] for side in kept)
    held_out = np.ones(len(images), bool)
    if (images.grade < 0).any():
        scoring = "The labels give no classes, so the model's head is kept and every person sets the threshold."
    elif spare < (FOR_A_PROBE if head else FEWEST):
        if head is None:
            raise ScreeningError(
                f"This model has no head yet, and learning one takes {_needed(point, True) + FEWEST} positive and "
                f"{_needed(point, False) + FEWEST} negative people; there are {sick.sum()} and {(~sick).sum()}."
            )
        scoring = (
            "There are too few people to spare any for a new head, so it is kept and every person sets the threshold."
        )
    else:
        shuffled = sick.sample(frac=1, random_state=0)
        held_out = images.person.isin(
            shuffled.index[shuffled.groupby(shuffled).cumcount() < shuffled.map(kept)]
        ).to_numpy()
        pooled, learning = encoder.part(sample.features, "pooled")[~held_out], images[~held_out]
        new = _person_auroc(learning, _cross_validated(pooled, learning, task))
        before = _person_auroc(learning, log_odds(head, class_temperature)[~held_out]) if head else 0
        scoring = f"In cross-validation on {learning.person.nunique()} other people, a new head reached AUROC {new:.3f}"
        if new > before + _GAIN or head is None:
            scoring += f" against {before:.3f}, so it is used." if head else "."
            head, method, class_temperature = (
                fit.probe(pooled, learning.grade.to_numpy(), len(task.classes)),
                "probe",
                1.0,
            )
        else:
            scoring += f" against {before:.3f}, so the existing head is kept."

    assert head
    images = images.assign(raw=log_odds(head, class_temperature))[held_out]
    calibration = fit.calibration(images.raw.to_numpy(), images.positive.to_numpy(), class_temperature)
    people = _people(images)
    positive, scores = people.positive.to_numpy(), calibration.log_odds(people.raw.to_numpy())
    people["probability"], people["referred"] = sigmoid(scores), thresholds.held_out_referrals(positive, scores, point)
    people["held_out_probability"] = _held_out_probabilities(images, people)
    figures = _figures(people)
    if not figures.auroc.above_chance:
        cause = "The labels look reversed" if figures.auroc.high < 0.5 else "The model is near chance on these images"
        raise ScreeningError(f"{cause} (AUROC {figures.auroc}). Check the labels and the task, or try another model.")
    looks = (fit.look(sample.looks),) if len(sample.looks) >= 60 else ()
    profile = fit.sealed(
        encoder,
        task,
        method,
        head,
        base.shrink if base else None,
        calibration=calibration,
        operating_point=point,
        threshold=float(np.clip(sigmoid(thresholds.threshold(positive, scores, point)), 1e-300, 1 - 1e-15)),
        population=population.model_copy(update={"gate": gate_for(task.kind).checksum, "looks": looks}),
        evidence=Evidence(
            data=(
                f"{len(sample.images)} labelled images of {len(sick)} people: {population.description}.",
                *(
                    [f"Started from the profile {base.name}; its card gives that model's data and terms."]
                    if base
                    else []
                ),
            ),
            figures=(figures,),
            limits=(VERIFICATION, "The figures cover assessed images from this population only."),
        ),
    )
    return Proposal(profile, old, people, sample.left_out, scoring)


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


def _people(images: pd.DataFrame) -> pd.DataFrame:
    """One score each: the highest. A positive person counts as found only through an image of the disease."""
    counted = images[images.positive == images.groupby("person").positive.transform("any")]
    return counted.groupby("person").agg(
        {name: "first" if name == "extras" else "max" for name in ("positive", "raw", "old", "extras")}
    )


def _person_auroc(images: pd.DataFrame, raw: np.ndarray) -> float:
    people = _people(images.assign(raw=raw))
    return metrics.auroc(people.positive.to_numpy(), people.raw.to_numpy()).value


def _folds(images: pd.DataFrame) -> list[np.ndarray]:
    """Five masks over the images, with each person in one."""
    sick = images.groupby("person").positive.any()
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(sick, sick)
    return [images.person.isin(sick.index[test]).to_numpy() for _, test in splits]


def _cross_validated(features: np.ndarray, images: pd.DataFrame, task: Task) -> np.ndarray:
    raw = np.zeros(len(images))
    for test in _folds(images):
        head = fit.probe(features[~test], images.grade.to_numpy()[~test], len(task.classes))
        raw[test] = within_sides(head.logits(features[test]), task.refers)[0]
    return raw


def _held_out_probabilities(images: pd.DataFrame, people: pd.DataFrame) -> np.ndarray:
    probabilities = np.zeros(len(people))
    for test in _folds(images):
        calibration = fit.calibration(images.raw.to_numpy()[~test], images.positive.to_numpy()[~test])
        which = people.index.isin(images.person[test])
        probabilities[which] = sigmoid(calibration.log_odds(people.raw.to_numpy()[which]))
    return probabilities


def _figures(people: pd.DataFrame) -> Figures:
    return metrics.figures(
        "home", "people at this site", *(people[name].to_numpy() for name in ("positive", "raw", "referred"))
    )
