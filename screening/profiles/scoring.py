"""Features to logits to probabilities. Each step takes one image or a stack of them."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from screening.core.records import Record


def sigmoid(log_odds: Any) -> Any:
    return np.exp(-np.logaddexp(0, -log_odds))  # SciPy's would double the start-up time


def within_sides(logits: np.ndarray, refers: list[bool]) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds of referral, and each class's share of its own side of the referral line."""
    side = np.array(refers)
    positive, negative = (np.logaddexp.reduce(logits[..., mask], axis=-1, keepdims=True) for mask in (side, ~side))
    return (positive - negative)[..., 0], np.exp(logits - np.where(side, positive, negative))


class Head(Record):
    feature: Literal["pooled", "projected"] = "pooled"
    weights: list[list[float]]  # one row a class
    bias: list[float]

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.array(self.weights)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features.astype(np.float64) @ self.matrix.T + self.bias


class Calibration(Record):
    """`class_temperature` scales the logits, which can reorder people; the rest keeps their order."""

    class_temperature: float = Field(default=1, gt=0)
    temperature: float = Field(gt=0)
    bias: float
    prevalence: float = Field(gt=0, lt=1)

    def log_odds(self, raw: Any) -> Any:
        return raw / self.temperature + self.bias
