"""The profile format. A profile is data: it names an encoder, and holds no path, address or code."""

import json
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from screening.core.errors import ScreeningError
from screening.core.records import Name, Record
from screening.models.encoder import Encoder, digest
from screening.profiles.scoring import Calibration, Head, sigmoid, within_sides
from screening.tasks import Task

FORMAT = 1
AUROC_FLOOR = 0.70
MAX_BYTES = 20_000_000
Method = Literal["cnn", "zero-shot", "probe"]


class Estimate(Record):
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, style: str) -> str:
        return f"{self.value:{style or '.2f'}} ({self.low:{style or '.2f'}} to {self.high:{style or '.2f'}})"

    @property
    def above_chance(self) -> bool:
        """Read as an AUROC."""
        return self.value >= AUROC_FLOOR and self.low > 0.5


class Figures(Record):
    """Performance on images that nothing was fitted on."""

    setting: Literal["home", "subgroup", "shift", "unseen"]
    data: str
    positives: int
    negatives: int
    auroc: Estimate
    sensitivity: Estimate
    specificity: Estimate


class Evidence(Record):
    data: tuple[str, ...]  # credit and terms
    figures: tuple[Figures, ...]
    checks: dict[str, float] = Field(default_factory=dict)  # further measurements, by their description
    limits: tuple[str, ...] = ()


class Look(Record):
    """How one source's images appear to the gate. Nine in ten of them lie within `reach`."""

    mean: list[float]
    whitening: list[list[float]]
    reach: float

    @cached_property
    def _matrix(self) -> np.ndarray:
        return np.array(self.whitening)

    def distance(self, looks: np.ndarray) -> np.ndarray:
        return np.linalg.norm((looks - self.mean) @ self._matrix, axis=-1)


class Population(Record):
    description: str
    min_age: float | None = None
    max_age: float | None = None
    gate: str = ""  # the checksum of the gate that measured `looks`
    looks: tuple[Look, ...] = ()

    @property
    def age_limits(self) -> str:
        limits = [f"under {self.min_age:g}"] if self.min_age else []
        limits += [f"of {self.max_age:g} or more"] if self.max_age else []
        return f"The profile gives no verdict when the file shows an age {' or '.join(limits)}." if limits else ""


class OperatingPoint(Record):
    rule: Literal["sensitivity", "specificity", "f1", "manual"]
    target: float | None = Field(default=None, gt=0, lt=1)
    confidence: float | None = Field(default=None, gt=0, lt=1)  # that the target is met; None: no promise

    def __str__(self) -> str:
        if self.target is None:
            return "best F1" if self.rule == "f1" else "set by hand, with no promise"
        promise = f"with {self.confidence:.0%} confidence" if self.confidence else "as an aim, with no promise"
        return f"{self.rule} of {100 * self.target:.4g}% {promise}"


class Profile(Record):
    format: Literal[1] = 1
    name: Name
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
    def model(self) -> str:
        return f"{self.encoder}-{self.method}"

    @property
    def label(self) -> str:
        return f"{self.name}@{self.fingerprint[:12]}"

    @property
    def home_figures(self) -> list[Figures]:
        return [figures for figures in self.evidence.figures if figures.setting == "home"]

    @property
    def above_chance(self) -> bool:
        return bool(self.home_figures) and all(figures.auroc.above_chance for figures in self.home_figures)

    def sides(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return within_sides(self.head.logits(features) / self.calibration.class_temperature, self.task.refers)

    def probabilities(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability of referral, and of each class. The referable classes sum to the former."""
        raw, shares = self.sides(features)
        referral = sigmoid(self.calibration.log_odds(raw))
        return referral, shares * np.where(self.task.refers, referral[..., None], 1 - referral[..., None])

    def direction(self, features: np.ndarray) -> np.ndarray:
        """The gradient of the referral log-odds with respect to the features, up to a positive constant."""
        return (self.sides(features)[1] * np.where(self.task.refers, 1, -1)) @ self.head.matrix

    def replaced(self, **fields: object) -> "Profile":
        return Profile.model_validate(dict(self) | fields)

    def named_by_content(self) -> "Profile":
        mark = digest(self.model_dump(exclude={"name"}))[:8]
        return self.replaced(name=f"{self.task.name}-{self.model}"[:90] + f"-{mark}")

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
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ScreeningError(f"{path} is over {MAX_BYTES // 10**6} MB, too large to be a profile.")
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise ScreeningError(f"Cannot open the profile {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise ScreeningError(f"{path} is damaged, or is not a profile. Export or import it again.") from error
    version = fields.get("format") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise ScreeningError(f"{path} is not a profile: it has no format version.")
    if version > FORMAT:
        raise ScreeningError(f"{path} is in format {version}, newer than this program reads. Upgrade screening.")
    return Profile.checked(fields, path)
