"""What a calibration aims for, and the model that it starts from."""

from pathlib import Path

from screening.calibration import fit, thresholds
from screening.calibration.heads import Start
from screening.calibration.scorer import Scorer
from screening.core.errors import ScreeningError
from screening.models import catalogue, weights
from screening.models.encoder import Encoder
from screening.models.runtime import Device
from screening.pipeline.screener import Screener
from screening.profiles import store
from screening.profiles.evidence import OperatingPoint
from screening.profiles.profile import Model, Profile
from screening.tasks import Task


def operating_point(
    task: Task, *, sensitivity: float | None, specificity: float | None, best_f1: bool, point_estimate: bool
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


def base_profile(task: str, model: str | None, profile: str | Path | None) -> Profile | None:
    return store.resolve(task, model, profile) if profile else store.find(task, model)


def starting_point(task: Task, model_name: str | None, base: Profile | None, device: Device) -> Start:
    """Only a model that the user named is ever downloaded."""
    model = base.model if base else store.model_named(task, model_name) if model_name else _own_task_model(task)
    spec = catalogue.load(model.encoder)
    if model_name and not spec.installed:
        weights.install(spec)
    encoder = Encoder(spec, device)
    if base and base.fits(encoder):
        return Start(encoder, task, base.shrink, Scorer.of(base, encoder), base)
    if model.method == "zero-shot":
        return Start(encoder, task, scorer=Scorer(encoder, task, "zero-shot", fit.zero_shot(encoder, task)))
    return Start(encoder, task)


def _own_task_model(task: Task) -> Model:
    """A probe on the shipped network for this kind of image."""
    nearest = store.default_name({"chest": "tuberculosis", "fundus": "eye-disease"}[task.kind])
    return Model(store.load(str(nearest)).encoder, "probe")


def in_use(task: str, device: Device) -> Screener | None:
    """A profile that no longer works is a reason to calibrate, not an obstacle."""
    try:
        return Screener.open(task, device=device)
    except ScreeningError:
        return None
