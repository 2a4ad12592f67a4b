"""Figures with 95% intervals. A weight is the number of people whom one tested person stands for."""

import numpy as np
from scipy import special, stats

from screening.profiles.evidence import Estimate, Figures, Setting


def proportion(count: int, total: int) -> Estimate:
    """With the exact (Clopper-Pearson) interval."""
    if not total:
        return Estimate(value=0, low=0, high=1)
    low, high = stats.binomtest(int(count), int(total)).proportion_ci()
    return Estimate(value=count / total, low=low, high=high)


def upper_bound(inside: np.ndarray, outside: np.ndarray, heaviest: float, confidence: float) -> float:
    """A one-sided bound on a weighted share, from the weights of the people inside and outside it.

    Each total is taken as a gamma variable of the same mean and variance, after one more person of the heaviest
    weight has joined those inside, as Fay and Feuer do for rates. With equal weights this is Clopper-Pearson's bound.
    """
    if not len(outside):
        return 1
    inside = np.append(inside, heaviest)
    scale_in, scale_out = inside @ inside / inside.sum(), outside @ outside / outside.sum()
    bound = special.betaincinv(inside.sum() / scale_in, outside.sum() / scale_out, confidence)
    return float(bound * scale_in / (bound * scale_in + (1 - bound) * scale_out))


def share(inside: np.ndarray, weights: np.ndarray, heaviest: float) -> Estimate:
    """`heaviest` is the largest weight that anyone could have had, whether or not such a person is among these."""
    if (weights == heaviest).all():
        return proportion(inside.sum(), len(inside))
    return Estimate(
        value=np.average(inside, weights=weights),
        low=1 - upper_bound(weights[~inside], weights[inside], heaviest, 0.975),
        high=upper_bound(weights[inside], weights[~inside], heaviest, 0.975),
    )


def rates(positive: np.ndarray, referred: np.ndarray, weights: np.ndarray | None = None) -> tuple[Estimate, Estimate]:
    """Sensitivity and specificity."""
    weights = or_equal(weights, positive)
    heaviest = weights.max(initial=0)
    return (
        share(referred[positive], weights[positive], heaviest),
        share(~referred[~positive], weights[~positive], heaviest),
    )


def or_equal(weights: np.ndarray | None, people: np.ndarray) -> np.ndarray:
    return np.ones(len(people)) if weights is None else weights


def _placements(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each person, the share of the other outcome with whom they are in the right order. A tie counts half."""
    ranks = np.unique(scores, return_inverse=True)[1]

    def below(group: np.ndarray) -> np.ndarray:
        at = np.bincount(ranks, weights * group)
        return ((at.cumsum() - at / 2) / at.sum())[ranks]

    return np.where(positive, below(~positive), 1 - below(positive))


def _mean_and_error(positive: np.ndarray, placements: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """DeLong's estimate and its standard error."""
    mean, variance = np.average(placements[positive], weights=weights[positive]), 0.0
    for group in (positive, ~positive):
        terms = weights[group] * (placements[group] - mean) / weights[group].sum()
        variance += terms @ terms * len(terms) / max(len(terms) - 1, 1)
    return round(float(mean), 12), variance**0.5


def auroc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Estimate:
    """With DeLong's interval, taken on the log-odds scale."""
    weights = or_equal(weights, positive)
    value, error = _mean_and_error(positive, _placements(positive, scores, weights), weights)
    fewest = min(positive.sum(), (~positive).sum())
    if fewest < 2 or value in (0, 1):  # no spread to go by: bound it as a proportion of the smaller class
        bounds = proportion(round(value * fewest), fewest)
        return Estimate(value=value, low=min(bounds.low, value), high=max(bounds.high, value))
    low, high = special.expit(special.logit(value) + np.array([-1.96, 1.96]) * error / (value * (1 - value)))
    return Estimate(value=value, low=low, high=high)


def auroc_gain(
    positive: np.ndarray, scores: np.ndarray, other: np.ndarray, weights: np.ndarray | None = None
) -> tuple[Estimate, float]:
    """By how much `scores` beats `other` on the same people, and the p-value of DeLong's paired test."""
    weights = or_equal(weights, positive)
    gaps = _placements(positive, scores, weights) - _placements(positive, other, weights)
    gain, error = _mean_and_error(positive, gaps, weights)
    p_value = 2 * stats.norm.sf(abs(gain) / error) if error else float(gain == 0)
    return Estimate(value=gain, low=max(gain - 1.96 * error, -1), high=min(gain + 1.96 * error, 1)), p_value


def figures(
    setting: Setting,
    data: str,
    positive: np.ndarray,
    scores: np.ndarray,
    referred: np.ndarray,
    *,
    weights: np.ndarray | None = None,
) -> Figures:
    """One entry a person. Those whose score is NaN were not assessed."""
    weights, assessed = or_equal(weights, positive), ~np.isnan(scores)
    not_assessed = np.average(~assessed, weights=weights)
    positive, scores, referred, weights = (each[assessed] for each in (positive, scores, referred, weights))
    sensitivity, specificity = rates(positive, referred, weights)
    return Figures(
        setting=setting,
        data=data,
        positives=int(positive.sum()),
        negatives=int((~positive).sum()),
        auroc=auroc(positive, scores, weights),
        sensitivity=sensitivity,
        specificity=specificity,
        not_assessed=not_assessed,
    )
