"""What a profile says about itself: whom it is for, how its threshold was set, and how well it did."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from screening.core.records import Record

AUROC_FLOOR = 0.70
Setting = Literal["home", "subgroup", "shift", "unseen"]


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
    """Performance on people whom nothing was fitted on. The counts and rates are of those who were assessed."""

    setting: Setting
    data: str
    positives: int
    negatives: int
    auroc: Estimate
    sensitivity: Estimate
    specificity: Estimate
    not_assessed: float | None = Field(default=None, ge=0, le=1)  # the share of everyone; None: not measured


class Evidence(Record):
    data: tuple[str, ...]  # credit and terms
    figures: tuple[Figures, ...]
    threshold: float | None = Field(default=None, gt=0, lt=1)  # of the figures, if the profile's was moved since
    expectation: str = ""  # then, what the new one was expected to miss
    checks: dict[str, float] = Field(default_factory=dict)  # further measurements, by their description
    limits: tuple[str, ...] = ()
    needs_local_calibration: bool = False  # it was near chance at a second site, so it gives no decision


class Appearance(Record):
    """How one source's images appear to the gate. Nine in ten of them lie within `radius` of their mean."""

    mean: list[float]
    whitening: list[list[float]]
    radius: float

    @cached_property
    def _matrix(self) -> np.ndarray:
        return np.array(self.whitening)

    def distance(self, appearances: np.ndarray) -> np.ndarray:
        return np.linalg.norm((appearances - self.mean) @ self._matrix, axis=-1)

    def excludes(self, appearance: np.ndarray) -> bool:
        """Well beyond the radius, where hardly any of the source's own images lie."""
        return bool(self.distance(appearance) > 1.4 * self.radius)


class Population(Record):
    description: str
    min_age: float | None = None
    max_age: float | None = None
    gate: str = ""  # the gate's `appearance_id`: which measure `appearances` are in
    appearances: tuple[Appearance, ...] = ()

    @property
    def age_limits(self) -> str:
        limits = [f"under {self.min_age:g}"] if self.min_age else []
        limits += [f"of {self.max_age:g} or more"] if self.max_age else []
        return f"The profile gives no verdict when the file shows an age {' or '.join(limits)}." if limits else ""


class OperatingPoint(Record):
    """How the threshold was set. For `capacity`, the target is the share of visits referred."""

    rule: Literal["sensitivity", "specificity", "f1", "manual", "capacity", "kept"]
    target: float | None = Field(default=None, gt=0, lt=1)
    confidence: float | None = Field(default=None, gt=0, lt=1)  # that the target is met; None: no guarantee

    def __str__(self) -> str:
        if self.target is None:
            how = {"f1": "best F1", "kept": "kept from the earlier profile"}.get(self.rule, "set by hand")
            return f"{how}, with no guarantee"
        if self.rule == "capacity":
            return f"set to refer {100 * self.target:.3g}% of visits, with no guarantee"
        guarantee = f"with {self.confidence:.0%} confidence" if self.confidence else "as an aim, with no guarantee"
        return f"{self.rule} of {100 * self.target:.4g}% {guarantee}"
