"""The one path from a file to a decision."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from screening import tasks
from screening.core.errors import CannotAssess, ScreeningError, shown
from screening.core.language import _
from screening.core.reasons import SKIPPED, Code, Reason
from screening.core.results import Result
from screening.models import catalogue, weights
from screening.models.encoder import Encoded, Encoder, digest
from screening.models.prepare import Box
from screening.models.runtime import Device, cores
from screening.pipeline import overlay
from screening.pipeline.eligibility import check_age
from screening.pipeline.gate import Sight, gate_for
from screening.pipeline.scan import Scan, Source
from screening.profiles import store
from screening.profiles.profile import Profile


def _usable_encoder(profile: Profile, encoder: Encoder) -> Encoder:
    """The profile's encoder, once the two are shown to belong together and to work on this computer."""
    if not profile.fits(encoder):
        raise ScreeningError(
            _(
                "The profile '{profile}' was fitted with other weights or preprocessing than '{encoder}' has "
                "here. Install the matching model, or calibrate again."
            ).format(profile=profile.name, encoder=profile.encoder)
        )
    return encoder


def activate(profile: Profile) -> Profile:
    """Store a profile and make it the one its task uses, if it works here."""
    Screener(profile)
    return store.make_active(profile)


class Screener:
    """A profile with its encoder and gate, checked and ready. It may be used from several threads."""

    def __init__(
        self,
        profile: Profile,
        device: Device = "auto",
        threads: int = 1,
        *,
        on_trial: bool = False,
        encoder: Encoder | None = None,
    ) -> None:
        """`on_trial`: it is being judged against known results, so a profile that gives no decision is scored too.

        `encoder`: one that is already loaded, or is not in the catalogue.
        """
        if profile.refusal and not on_trial:
            raise ScreeningError(profile.refusal)
        self.profile = profile
        self.encoder = _usable_encoder(profile, encoder or Encoder(catalogue.load(profile.encoder), device, threads))
        self.gate = gate_for(profile.task.kind)
        self.identity = digest(profile.model_dump_json(), self.gate.checksum)  # of all that decides a result
        self.task = profile.task.name
        self.protocol = tasks.protocol(self.task)
        self._result = partial(
            Result,
            task=self.task,
            threshold=profile.threshold,
            profile=profile.label,
            identity=self.identity,
            min_age=profile.population.min_age,
            max_age=profile.population.max_age,
        )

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

    def score(self, image: Source, *, age: float | None = None) -> Result:
        """Of a file, bytes, a Pillow image or an array. `age` is for an image whose header has none, or 0.

        Never raises for a bad file: that is `cannot_assess` or `skipped`, with the reason.
        """
        scan, profile = Scan.of(image), self.profile
        try:
            sight, _, features = self._encode(scan)
            check_age(scan.header.age if scan.header.age or age is None else age, profile.population)
        except CannotAssess as error:
            return self.unassessed(scan.name, error.reason)
        probability, by_class = profile.probabilities(features)
        if not np.isfinite(by_class).all():
            return self.unassessed(scan.name, Reason(Code.NOT_A_NUMBER))
        refer = bool(probability >= profile.threshold)
        if sight.doubt and not refer:
            return replace(self.unassessed(scan.name, sight.doubt), side=sight.side)
        classes = dict(zip(profile.task.classes, by_class.tolist(), strict=True))
        grade = max((name for name in classes if (name in profile.task.referable) == refer), key=classes.__getitem__)
        urgent_share = sum(classes.get(name, 0) for name in self.protocol.urgent)
        needed = self.protocol.must_show
        return self._result(
            file=scan.name,
            decision="refer" if refer else "no_referral",
            probability=float(probability),
            grade=grade,
            class_probabilities=classes,
            urgent=refer and (grade in self.protocol.urgent or urgent_share >= float(probability) / 2),
            unfamiliar=self._unfamiliar(sight),
            side=sight.side,
            out_of_view=None if needed in sight.shows else needed,
        )

    def unassessed(self, name: str, why: Reason) -> Result:
        return self._result(file=name, decision="skipped" if why.code.effect is SKIPPED else "cannot_assess", cause=why)

    @property
    def origin(self) -> str:
        """What its encoder is, and on which sets or sites its profile was fitted."""
        sets = ", ".join(figures.data for figures in self.profile.home_figures)
        return f"{self.encoder.spec.title}; profile fitted on {sets}"

    def features(self, image: Source) -> np.ndarray:
        """What the profile's head takes. Raises `ScreeningError` for an image that cannot be assessed."""
        try:
            return self._encode(Scan.of(image))[2]
        except CannotAssess as error:
            raise ScreeningError(str(error)) from error

    def heat(self, scan: Scan) -> tuple[np.ndarray, Box]:
        """Grad-CAM, and the part of the picture that it covers. Raises `ScreeningError` when there is none."""
        try:
            _sight, encoded, features = self._encode(scan)
            heat = self.encoder.heat(encoded, self.profile.direction(features), self.profile.head.feature)
        except Exception as error:  # a missing heat map must not cost the decision
            raise ScreeningError(_("No heat map. {why}").format(why=shown(error))) from error
        return heat, encoded.view.box

    def overlay(self, image: Source) -> Image.Image:
        """The picture with its Grad-CAM. Raises `ScreeningError`, saying why, when there is none to show."""
        scan = Scan.of(image)
        heat, box = self.heat(scan)
        return overlay.draw(scan.views, heat, box)

    def save_overlay(self, scan: Scan, result: Result, path: Path) -> str:
        """Write the overlay of an assessed image as PNG, or return why that failed."""
        try:
            path.unlink(missing_ok=True)  # or an earlier run's could pass for this one's
            if result.probability is not None:
                overlay.save(self.overlay(scan), path)
        except (ScreeningError, OSError) as error:
            return f"{scan.name}: {error}"
        return ""

    def _encode(self, scan: Scan) -> tuple[Sight, Encoded, np.ndarray]:
        """Last come the features that the head takes."""
        sight, encoded = scan.encode(self.encoder, self.profile.task.kind, self.profile.shrink)
        return sight, encoded, self.encoder.part(encoded.features, self.profile.head.feature)

    def _unfamiliar(self, sight: Sight) -> bool:
        population = self.profile.population
        known = population.appearances if population.gate == self.gate.appearance_id else ()
        return bool(known) and all(source.excludes(sight.appearance) for source in known)


class Screeners:
    """Loaded models, kept while their profile stays the same."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._load = lru_cache(8)(lambda text, threads: Screener(Profile.model_validate_json(text), device, threads))

    def get(self, task: str, model: str | None = None, *, batch: bool = False) -> Screener:
        return self.of(store.resolve(task, model or None), batch=batch)

    def of(self, profile: Profile, *, batch: bool = False) -> Screener:
        return self._load(profile.model_dump_json(), 1 if batch else cores())
