"""Thresholds as order statistics. A score at or above the threshold refers."""

import math
from bisect import bisect_left

import numpy as np
from sklearn.metrics import precision_recall_curve

from screening.calibration import metrics
from screening.profiles.evidence import OperatingPoint

CONFIDENCE = 0.95
FEWEST = 10  # people of each outcome, for anything at all
HAIR = 1e-6  # so that rounding on another machine cannot move the deciding person across the line


def people_needed(target: float, confidence: float = CONFIDENCE) -> int:
    return math.ceil(math.log(1 - confidence) / math.log(target))


def misses_allowed(weights: np.ndarray, heaviest: float, target: float, confidence: float | None) -> int:
    """How many people, from the first on, may be missed; -1 if even none would not show that the target is met.

    With equal weights it is exact for any distribution of scores: the share of the population below the k-th lowest
    of n scores exceeds 1 - target with probability P(Binomial(n, 1 - target) < k).
    """

    def too_many(misses: int) -> bool:
        if confidence is None:
            return weights[:misses].sum() / weights.sum() > 1 - target + 1e-9
        return metrics.upper_bound(weights[:misses], weights[misses:], heaviest, confidence) > 1 - target

    return bisect_left(range(len(weights)), True, key=too_many) - 1


def threshold(
    positive: np.ndarray, log_odds: np.ndarray, point: OperatingPoint, weights: np.ndarray | None = None
) -> float:
    """On the scale of `log_odds`. With too few people for a guarantee, none of them is missed."""
    weights = metrics.or_equal(weights, positive)
    if point.target is None:
        precision, recall, cuts = precision_recall_curve(positive, log_odds, sample_weight=weights)
        return float(cuts[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])]) - HAIR
    sign, group = (1, positive) if point.rule == "sensitivity" else (-1, ~positive)
    scores = sign * log_odds[group]
    order = np.argsort(scores)
    misses = misses_allowed(weights[group][order], weights.max(), point.target, point.confidence)
    return sign * (float(scores[order[max(misses, 0)]]) - HAIR)


def can_guarantee(positive: np.ndarray, point: OperatingPoint, weights: np.ndarray) -> bool:
    """Whether these people are enough for the confidence asked for."""
    group = positive if point.rule == "sensitivity" else ~positive
    return point.target is None or misses_allowed(weights[group], weights.max(), point.target, point.confidence) >= 0
