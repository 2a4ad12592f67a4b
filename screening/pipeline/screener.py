"""The one path from a file to a decision."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from screening.core.errors import CannotAssess, NotAnImage, ScreeningError
from screening.core.header import Header
from screening.core.records import Kind
from screening.core.results import Decision, Result
from screening.images import read
from screening.models import catalogue, weights
from screening.models.encoder import Encoded, Encoder, digest
from screening.models.prepare import Views
from screening.models.runtime import Device, check_reference
from screening.pipeline import overlay
from screening.pipeline.gate import check_age, check_tags, gate_for
from screening.profiles import store
from screening.profiles.profile import AUROC_FLOOR, Profile, fingerprint, reference_logits

T = TypeVar("T")


class Scan:
    """One file, read once. What is computed from it is shared among the tasks that look at it."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.name = str(path) if name is None else name
        self.views: Views | None = None
        self.failure: CannotAssess | None = None
        self.settled = True  # False when trying again might give another outcome
        self._memo: dict[str, Any] = {}
        try:
            picture = read(path)
            self.views, self.header = Views(picture.image), picture.header
        except CannotAssess as error:
            self.failure, self.header, self.settled = error, error.header or Header(), False

    def encode(self, encoder: Encoder, kind: Kind, shrink: int | None) -> tuple[np.ndarray, Encoded]:
        """The look and features of an image that passes the gate. Every failure is a `CannotAssess`."""
        if not (views := self.views):
            raise self.failure or AssertionError
        check_tags(self.header, kind)
        try:
            look = self._once(kind, lambda: gate_for(kind).check(views))
            encoded = self._once(encoder.fingerprint(shrink), lambda: encoder.encode(views, shrink))
            if not np.isfinite(encoded.features).all():
                raise ArithmeticError("its output is not a number")
        except CannotAssess:
            raise
        except Exception as error:
            self.settled = False
            raise CannotAssess(f"The model failed ({error}). Try again, then run `screening doctor`.") from error
        return look, encoded

    def _once(self, key: str, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]


def belongs(profile: Profile, encoder: Encoder) -> bool:
    return profile.fingerprint == fingerprint(
        encoder, profile.task, profile.method, profile.head.feature, profile.shrink
    )


def _usable_encoder(profile: Profile, device: Device, threads: int) -> Encoder:
    """The profile's encoder, once the two are shown to belong together and to work on this computer."""
    if not profile.above_chance:
        raise ScreeningError(
            f"{profile.model} gives no decision for {profile.task.name}: its evidence is near chance (an AUROC of "
            f"{AUROC_FLOOR:.2f}, clear of 0.5, is needed). Choose another model, or calibrate on your own images."
        )
    encoder = Encoder(catalogue.load(profile.encoder), device, threads)
    if not belongs(profile, encoder):
        raise ScreeningError(
            f"The profile '{profile.name}' was fitted with other weights or preprocessing than '{profile.encoder}' "
            "has here. Install the matching model, or calibrate again."
        )
    expected = [profile.reference[name] for name in profile.task.classes]
    check_reference(reference_logits(encoder, profile.head), expected, profile.model)
    return encoder


def activate(profile: Profile) -> Profile:
    """Store a profile and make it the one its task uses, if it works here."""
    _usable_encoder(profile, "auto", 1)
    return store.make_active(profile)


class Screener:
    """A profile with its encoder and gate, checked and ready. It may be used from several threads."""

    def __init__(self, profile: Profile, device: Device = "auto", threads: int = 1) -> None:
        self.profile = profile
        self.encoder = _usable_encoder(profile, device, threads)
        self.gate = gate_for(profile.task.kind)
        self.identity = digest(profile.model_dump_json(), self.gate.checksum)  # of all that decides a result

    @classmethod
    def open(
        cls,
        task: str,
        *,
        model: str | None = None,
        profile: str | Path | None = None,
        device: Device = "auto",
        threads: int = 1,
    ) -> "Screener":
        """With neither `model` nor `profile`, the task's active profile. Only a named `model` is ever downloaded."""
        chosen = store.resolve(task, model, profile)
        if model and not (spec := catalogue.load(chosen.encoder)).installed:
            weights.install(spec)
        return cls(chosen, device, threads)

    def score(self, file: str | Path | Scan) -> Result:
        """Never raises for a bad file: that is `cannot_assess` or `skipped`, with the reason."""
        case = file if isinstance(file, Scan) else Scan(Path(file))
        profile, population = self.profile, self.profile.population
        try:
            look, _, features = self._encode(case)
            probability, by_class = profile.probabilities(features)
            if not np.isfinite(by_class).all():
                raise CannotAssess("The profile gave a score that is not a number. Run `screening doctor`.")
        except CannotAssess as error:
            return self.unassessed(case.name, error, case.header)
        refer = bool(probability >= profile.threshold)
        classes = dict(zip(profile.task.classes, by_class.tolist(), strict=True))
        grade = max((name for name in classes if (name in profile.task.referable) == refer), key=classes.__getitem__)
        looks = population.looks if population.gate == self.gate.checksum else ()
        return Result(
            case.name,
            "refer" if refer else "no_referral",
            float(probability),
            profile.threshold,
            "",
            profile.label,
            profile.task.name,
            grade,
            classes,
            bool(looks) and all(s.distance(look) > s.reach for s in looks),
            case.header,
        )

    def unassessed(self, name: str, why: CannotAssess, tags: Header | None = None) -> Result:
        decision: Decision = "skipped" if isinstance(why, NotAnImage) else "cannot_assess"
        profile = self.profile
        return Result(
            name, decision, None, profile.threshold, str(why), profile.label, profile.task.name, header=tags or Header()
        )

    def overlay(self, file: str | Path | Scan) -> Image.Image:
        """The picture with its Grad-CAM. Raises `ScreeningError`, saying why, when there is none to show."""
        case = file if isinstance(file, Scan) else Scan(Path(file))
        try:
            _, encoded, features = self._encode(case)
            heat = self.encoder.heat(encoded, self.profile.direction(features), self.profile.head.feature)
        except Exception as error:  # a missing heat map must not cost the decision
            raise ScreeningError(f"No heat map. {error}") from error
        assert case.views
        return overlay.draw(case.views, heat, encoded.view.box)

    def save_overlay(self, case: Scan, folder: Path, name: str) -> str:
        """Write the overlay as PNG, or return why there is none."""
        path = overlay.file_for(folder, name, self.profile.task.name)
        try:
            path.unlink(missing_ok=True)  # or an earlier run's could pass for this one's
            overlay.save(self.overlay(case), path)
        except (ScreeningError, OSError) as error:
            return str(error)
        return ""

    def _encode(self, case: Scan) -> tuple[np.ndarray, Encoded, np.ndarray]:
        """Last come the features that the head takes."""
        profile = self.profile
        look, encoded = case.encode(self.encoder, profile.task.kind, profile.shrink)
        check_age(case.header.age, profile.population)
        return look, encoded, self.encoder.part(encoded.features, profile.head.feature)
