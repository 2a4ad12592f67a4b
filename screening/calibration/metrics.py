"""Held-out figures with 95% intervals."""

from typing import Literal

import numpy as np
from scipy import special, stats

from screening.profiles.profile import Estimate, Figures


def proportion(count: int, total: int) -> Estimate:
    """With the exact (Clopper-Pearson) interval."""
    low = stats.beta.ppf(0.025, count, total - count + 1) if count else 0
    high = stats.beta.ppf(0.975, count + 1, total - count) if count < total else 1
    return Estimate(value=count / max(total, 1), low=low, high=high)


def auroc(positive: np.ndarray, scores: np.ndarray) -> Estimate:
    """With DeLong's interval, taken on the log-odds scale."""
    ranks = stats.rankdata(scores)
    beaten, beating = ((ranks[side] - stats.rankdata(scores[side])) / (~side).sum() for side in (positive, ~positive))
    value = float(beaten.mean())
    fewest = min(len(beaten), len(beating))
    if fewest < 2 or value in (0, 1):  # no spread to go by: bound it as a proportion of the smaller class
        bounds = proportion(round(value * fewest), fewest)
        return Estimate(value=value, low=min(bounds.low, value), high=max(bounds.high, value))
    spread = np.sqrt(beaten.var(ddof=1) / len(beaten) + beating.var(ddof=1) / len(beating)) / (value * (1 - value))
    low, high = special.expit(special.logit(value) + np.array([-1.96, 1.96]) * spread)
    return Estimate(value=value, low=low, high=high)


def rates(positive: np.ndarray, referred: np.ndarray) -> tuple[Estimate, Estimate]:
    """Sensitivity and specificity."""
    return proportion(referred[positive].sum(), positive.sum()), proportion(
        (~referred[~positive]).sum(), (~positive).sum()
    )


def figures(
    setting: Literal["home", "subgroup", "shift", "unseen"],
    data: str,
    positive: np.ndarray,
    scores: np.ndarray,
    referred: np.ndarray,
) -> Figures:
    sensitivity, specificity = rates(positive, referred)
    return Figures(
        setting=setting,
        data=data,
        positives=int(positive.sum()),
        negatives=int((~positive).sum()),
        auroc=auroc(positive, scores),
        sensitivity=sensitivity,
        specificity=specificity,
    )
