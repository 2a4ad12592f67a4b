"""An encoder and a head: what puts people in order, and becomes a profile once it has been fitted."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from screening.calibration.fitter import Fit
from screening.models.encoder import Encoder
from screening.profiles.evidence import Evidence, Population
from screening.profiles.profile import Method, Profile, fingerprint, reference_logits
from screening.profiles.scoring import Head, referral_log_odds
from screening.tasks import Task


@dataclass(frozen=True)
class Scorer:
    encoder: Encoder
    task: Task
    method: Method
    head: Head
    class_temperature: float = 1
    shrink: int | None = None
    learners: tuple[int, ...] | None = ()

    @classmethod
    def of(cls, profile: Profile, encoder: Encoder) -> "Scorer":
        return cls(
            encoder,
            profile.task,
            profile.method,
            profile.head,
            class_temperature=profile.calibration.class_temperature,
            shrink=profile.shrink,
            learners=profile.learners,
        )

    def logits(self, features: np.ndarray) -> np.ndarray:
        """From the encoder's whole output, before any temperature."""
        return self.head.logits(self.encoder.part(features, self.head.feature))

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """Of referral, before calibration. A row of NaN gives NaN."""
        with np.errstate(invalid="ignore"):
            return referral_log_odds(self.logits(features) / self.class_temperature, self.task.refers)

    def profile(self, fitted: Fit, population: Population, evidence: Evidence, site: str = "") -> Profile:
        """Dated today, and tied to this encoder by its fingerprint and reference output."""
        return Profile(
            name="unnamed",
            date=date.today().isoformat(),
            site=site,
            task=self.task,
            encoder=self.encoder.spec.name,
            method=self.method,
            shrink=self.shrink,
            fingerprint=fingerprint(self.encoder, self.task, self.method, self.head.feature, self.shrink),
            reference=dict(zip(self.task.classes, reference_logits(self.encoder, self.head).tolist(), strict=True)),
            threshold=fitted.threshold,
            operating_point=fitted.point,
            calibration=fitted.calibration.model_copy(update={"class_temperature": self.class_temperature}),
            evidence=evidence,
            population=population,
            head=self.head,
            learners=self.learners,
        ).named_by_content()
