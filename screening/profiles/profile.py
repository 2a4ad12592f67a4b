"""The profile format. A profile is data: it names an encoder, and holds no path, address or code."""

import datetime
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.records import Name, Record
from screening.models.encoder import Encoder, digest
from screening.models.runtime import check_reference
from screening.profiles import identity
from screening.profiles.evidence import AUROC_FLOOR, Evidence, Figures, OperatingPoint, Population
from screening.profiles.migration import from_format_1
from screening.profiles.scoring import Calibration, Head, class_shares, referral_log_odds
from screening.tasks import Task

FORMAT = 2
MAX_BYTES = 20_000_000
Method = Literal["cnn", "zero-shot", "probe"]


@dataclass(frozen=True)
class Model:
    """What the user picks: an encoder and a method."""

    encoder: str
    method: Method

    @property
    def name(self) -> str:
        return f"{self.encoder}-{self.method}"

    def __str__(self) -> str:
        return self.name


class Profile(Record):
    format: Literal[2] = 2
    name: Name
    date: str = Field(default="", pattern=r"^(\d{4}-\d\d-\d\d)?$")  # when it was made; format 1 did not say
    site: str = ""  # where it was made; empty for one fitted on public data
    task: Task
    encoder: Name
    method: Method
    shrink: int | None = Field(default=None, gt=0, le=2048)
    fingerprint: str
    reference: dict[str, float]  # each class's logit for the test pattern
    threshold: float = Field(gt=0, lt=1)
    operating_point: OperatingPoint
    calibration: Calibration
    evidence: Evidence
    population: Population
    head: Head
    learners: tuple[int, ...] | None = ()  # `identity` codes of what the head learnt from; None: not recorded

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        classes = len(self.task.classes)
        if (len(self.head.weights), len(self.head.bias), len(set(map(len, self.head.weights)))) != (
            classes,
            classes,
            1,
        ):
            raise ValueError("the head must have one equal row and one bias for each class")
        if set(self.reference) != set(self.task.classes):
            raise ValueError("the reference output must cover each class")
        return self

    @property
    def model(self) -> Model:
        return Model(self.encoder, self.method)

    @property
    def label(self) -> str:
        """The name, the start of the fingerprint, and a hash of the rest that decides a result."""
        scale = self.calibration.class_temperature, self.calibration.temperature, self.calibration.bias
        ages = self.population.min_age, self.population.max_age
        deciding = digest(self.threshold, scale, ages, self.reference)  # the reference logits stand for the head
        return f"{self.name}@{self.fingerprint[:12]}.{deciding[:6]}"

    @property
    def calibrated_here(self) -> bool:
        return bool(self.calibration.store) and self.calibration.store == identity.store_token()

    @property
    def gives_probability(self) -> bool:
        """Whether it was calibrated at this site's own prevalence. Otherwise its number is only a score."""
        return self.calibrated_here and self.calibration.representative

    @property
    def home_figures(self) -> list[Figures]:
        return [figures for figures in self.evidence.figures if figures.setting == "home"]

    @property
    def above_chance(self) -> bool:
        return bool(self.home_figures) and all(figures.auroc.above_chance for figures in self.home_figures)

    @property
    def refusal(self) -> str:
        """Why it gives no decision; empty if it does."""
        if not self.above_chance:
            cause = _("its evidence is near chance (an AUROC of {floor:.2f}, clear of 0.5, is needed)")
            cause = cause.format(floor=AUROC_FLOOR)
        elif self.evidence.needs_local_calibration:
            cause = _("it was near chance at a second site")
        else:
            return ""
        return _(
            "{model} gives no decision for {task}: {cause}. Choose another model, or calibrate this one on"
            " your own images."
        ).format(model=self.model, task=self.task.name, cause=cause)

    def probabilities(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability of referral, and of each class. The referable classes sum to the former."""
        logits, refers = self._logits(features), self.task.refers
        referral = self.calibration.probability(referral_log_odds(logits, refers))
        return referral, class_shares(logits, refers) * np.where(refers, referral[..., None], 1 - referral[..., None])

    def direction(self, features: np.ndarray) -> np.ndarray:
        """The gradient of the referral log-odds with respect to the features, up to a positive constant."""
        shares = class_shares(self._logits(features), self.task.refers)
        return (shares * np.where(self.task.refers, 1, -1)) @ self.head.matrix

    def _logits(self, features: np.ndarray) -> np.ndarray:
        return self.head.logits(features) / self.calibration.class_temperature

    def fits(self, encoder: Encoder) -> bool:
        """Whether it was fitted with this encoder. If so, the two must also reproduce the reference output."""
        if self.fingerprint != fingerprint(encoder, self.task, self.method, self.head.feature, self.shrink):
            return False
        expected = [self.reference[name] for name in self.task.classes]
        check_reference(reference_logits(encoder, self.head), expected, self.model.name)
        return True

    def replaced(self, **fields: object) -> "Profile":
        return Profile.model_validate(dict(self) | fields)

    def with_threshold(self, threshold: float, point: OperatingPoint, site: str, expectation: str = "") -> "Profile":
        """A new profile, dated today. Its figures remain those of the threshold that they were measured at."""
        measured_at = self.evidence.threshold or self.threshold
        changes = {"threshold": None if measured_at == threshold else measured_at, "expectation": expectation}
        return self.replaced(
            date=datetime.date.today().isoformat(),
            site=site,
            threshold=threshold,
            operating_point=point,
            evidence=self.evidence.model_copy(update=changes),
        ).named_by_content()

    def named_by_content(self) -> "Profile":
        checked = Profile.model_validate(self.model_dump())  # as it will be when read back, to the last `0.0`
        content = digest(checked.model_dump(exclude={"name"}))[:8]
        return checked.replaced(name=f"{self.task.name}-{self.model}"[:90] + f"-{content}")

    def to_json(self) -> str:
        """One field a line, with the long arrays last."""
        return (
            "{\n" + ",\n".join(f' "{key}": {json.dumps(value)}' for key, value in self.model_dump().items()) + "\n}\n"
        )


def fingerprint(encoder: Encoder, task: Task, method: Method, feature: str, shrink: int | None) -> str:
    prompts = task.prompts if method == "zero-shot" else None
    return digest(encoder.fingerprint(shrink), feature, task.kind, task.classes, task.referable, prompts)


def reference_logits(encoder: Encoder, head: Head) -> np.ndarray:
    features = encoder.part(encoder.reference(), head.feature)
    if len(features) != head.matrix.shape[1]:
        raise ScreeningError(f"The profile's head does not fit the encoder '{encoder.spec.name}'.")
    return head.logits(features)


def read_profile(path: Path) -> Profile:
    name = path.name  # its folder may be the store, or the app's own for uploads
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ScreeningError(f"{name} is over {MAX_BYTES // 10**6} MB, too large to be a profile.")
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise ScreeningError(f"Cannot open the profile {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise ScreeningError(f"{name} is damaged, or is not a profile. Export or import it again.") from error
    version = fields.get("format") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise ScreeningError(f"{name} is not a profile: it has no format version.")
    if version > FORMAT:
        raise ScreeningError(f"{name} is in format {version}, newer than this program reads. Upgrade screening.")
    if version == 1:
        try:
            fields = from_format_1(fields)
        except (KeyError, TypeError, ValueError) as error:
            raise ScreeningError(f"{name} is damaged or incomplete ({error}).") from error
    return Profile.checked(fields, name)
