"""Thresholds as order statistics. A score at or above the threshold refers."""

import math

import numpy as np
from scipy import stats
from sklearn.metrics import precision_recall_curve

from screening.profiles.profile import OperatingPoint

CONFIDENCE = 0.95
FEWEST = 10  # people of each outcome, for anything at all
_HAIR = 1e-6  # so that rounding on another machine cannot move the deciding person across the line


def people_needed(target: float, confidence: float = CONFIDENCE) -> int:
    return math.ceil(math.log(1 - confidence) / math.log(target))


def misses_allowed(people: int, target: float, confidence: float | None) -> int:
    """How many of `people` may fall on the wrong side; -1 if even none would not show that the target is met.

    The share of the population below the k-th lowest of n scores exceeds 1 - target with probability
    P(Binomial(n, 1 - target) < k), whatever the scores' distribution.
    """
    if confidence is None:
        return math.floor(people * (1 - target) + 1e-9)
    return int((stats.binom.cdf(np.arange(people), people, 1 - target) <= 1 - confidence).sum()) - 1


def threshold(positive: np.ndarray, log_odds: np.ndarray, point: OperatingPoint) -> float:
    """On the scale of `log_odds`. The caller sees to it that there are enough people for a promise."""
    if point.target is None:
        precision, recall, cuts = precision_recall_curve(positive, log_odds)
        return float(cuts[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])]) - _HAIR
    sign = 1 if point.rule == "sensitivity" else -1
    ordered = np.sort(sign * log_odds[positive == (sign == 1)])
    return sign * (float(ordered[max(misses_allowed(len(ordered), point.target, point.confidence), 0)]) - _HAIR)


def held_out_referrals(positive: np.ndarray, log_odds: np.ndarray, point: OperatingPoint) -> np.ndarray:
    """Each person's outcome under a threshold set on the others (in 200 groups, when there are more people)."""
    groups, referred = np.arange(len(positive)) % 200, np.zeros(len(positive), bool)
    for group in np.unique(groups):
        left_out = groups == group
        referred[left_out] = log_odds[left_out] >= threshold(positive[~left_out], log_odds[~left_out], point)
    return referred
