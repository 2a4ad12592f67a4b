"""Features to logits to probabilities. Each step takes one image or a stack of them."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from screening.core.records import Record


def sigmoid(log_odds: Any) -> Any:
    with np.errstate(invalid="ignore"):  # NaN stands for "not assessed", and stays NaN
        return np.exp(-np.logaddexp(0, -log_odds))  # SciPy's would double the start-up time


def referral_log_odds(logits: np.ndarray, refers: list[bool]) -> np.ndarray:
    """The referable classes together, against the others together."""
    referable, others = _totals(logits, refers)
    return (referable - others)[..., 0]


def class_shares(logits: np.ndarray, refers: list[bool]) -> np.ndarray:
    """Each class's share among the classes that lead to the same decision."""
    return np.exp(logits - np.where(refers, *_totals(logits, refers)))


def _totals(logits: np.ndarray, refers: list[bool]) -> list[np.ndarray]:
    referable = np.array(refers)
    return [np.logaddexp.reduce(logits[..., classes], axis=-1, keepdims=True) for classes in (referable, ~referable)]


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
    store: str = ""  # the token of the store whose own people gave that prevalence
    representative: bool = False  # whether they stood for everyone screened there; a folder is often enriched

    def probability(self, log_odds: Any) -> Any:
        return sigmoid(log_odds / self.temperature + self.bias)

    def log_odds(self, probability: Any) -> Any:
        """The head's log-odds that give this probability."""
        return (np.log(probability) - np.log1p(-probability) - self.bias) * self.temperature
