"""The studies' statistics. A metric takes a weight for each image, one row a resample, so a bootstrap is one call."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

RESAMPLES = 2000
BINS = 15
TITLES = {
    "auroc": "AUROC",
    "f1": "F1",
    "f1_tuned": "F1, tuned",
    "macro_f1": "Macro-F1",
    "sensitivity_at_90_specificity": "Sensitivity at 90% specificity",
}
GRID = np.linspace(0.02, 0.98, 481)


@dataclass(frozen=True)
class Predictions:
    labels: np.ndarray
    probabilities: np.ndarray  # one column a class
    chosen: np.ndarray

    def at(self, threshold: float | np.ndarray) -> "Predictions":
        """With two classes, the second chosen from this probability up."""
        return Predictions(self.labels, self.probabilities, (self.probabilities[:, 1] >= threshold) * 1)


Metric = Callable[[np.ndarray, Predictions], np.ndarray]


def _counts(weights: np.ndarray, found: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class: how many were rightly chosen, how many there are, and how many were chosen."""
    one_hot = np.eye(found.probabilities.shape[1], dtype=weights.dtype)
    actual, chosen = one_hot[found.labels], one_hot[found.chosen]
    return weights @ (actual * chosen), weights @ actual, weights @ chosen


def _f1_by_class(weights: np.ndarray, found: Predictions) -> np.ndarray:
    right, actual, chosen = _counts(weights, found)
    return 2 * right / np.maximum(actual + chosen, 1e-9)


def accuracy(weights: np.ndarray, found: Predictions) -> np.ndarray:
    return weights @ (found.labels == found.chosen) / weights.sum(-1)


def f1(weights: np.ndarray, found: Predictions) -> np.ndarray:
    return _f1_by_class(weights, found)[..., 1]


def f1_tuned(weights: np.ndarray, found: Predictions) -> np.ndarray:
    """F1, under the name that it has in a table beside F1 at argmax."""
    return f1(weights, found)


def best_on_grid(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The chest study's remedy: the lowest threshold on its grid with the best F1."""
    found = Predictions(labels, probabilities, probabilities.argmax(1))
    return float(GRID[np.argmax([f1(np.ones(len(labels)), found.at(cut)) for cut in GRID])])


def macro_f1(weights: np.ndarray, found: Predictions) -> np.ndarray:
    return _f1_by_class(weights, found).mean(-1)


def sensitivity(weights: np.ndarray, found: Predictions) -> np.ndarray:
    right, actual, _ = _counts(weights, found)
    return right[..., 1] / actual[..., 1]


def specificity(weights: np.ndarray, found: Predictions) -> np.ndarray:
    right, actual, _ = _counts(weights, found)
    return right[..., 0] / actual[..., 0]


def _roc(weights: np.ndarray, found: Predictions, label: int) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, stepping down through the distinct scores."""
    order = np.argsort(-found.probabilities[:, label])
    ends = np.flatnonzero(np.diff(found.probabilities[order, label], append=-np.inf))
    positive, ordered = found.labels[order] == label, weights[..., order]
    false, true = ((ordered * side).cumsum(-1)[..., ends] for side in (~positive, positive))
    return false / false[..., -1:], true / true[..., -1:]


def auroc(weights: np.ndarray, found: Predictions) -> np.ndarray:
    """With more than two classes, the mean of each against the rest."""
    classes = found.probabilities.shape[1]
    curves = (_roc(weights, found, label) for label in range(classes == 2, classes))
    areas = [(np.diff(false, prepend=0) * (true - np.diff(true, prepend=0) / 2)).sum(-1) for false, true in curves]
    return np.mean(areas, 0)


def sensitivity_at_90_specificity(weights: np.ndarray, found: Predictions) -> np.ndarray:
    false, true = _roc(weights, found, 1)
    return (true * (false <= 0.1 + 1e-6)).max(-1)


def calibration_errors(found: Predictions) -> tuple[float, float]:
    """ECE, and AUCE: the same gaps between confidence and accuracy, with every occupied bin counting equally."""
    confidence, right = found.probabilities.max(1), found.probabilities.argmax(1) == found.labels
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    counts, gaps = np.bincount(bins), np.abs(np.bincount(bins, confidence - right))
    return float(gaps.sum() / len(bins)), float((gaps[counts > 0] / counts[counts > 0]).mean())


def bootstrap(metrics: Sequence[Metric], runs: Sequence[Predictions], people: np.ndarray) -> tuple[np.ndarray, ...]:
    """BCa bounds and the resampled values of each metric's mean over the runs.

    People are resampled, with a fixed seed, so the values of two models are paired.
    """
    _, owner = np.unique(people, return_inverse=True)
    count = owner.max() + 1

    def statistic(drawn: np.ndarray, axis: int) -> np.ndarray:
        rows = drawn.reshape(-1, drawn.shape[-1]).astype(np.intp)
        times = np.bincount((rows + count * np.arange(len(rows))[:, None]).ravel(), minlength=count * len(rows))
        weights = times.reshape(*drawn.shape[:-1], count)[..., owner].astype(np.float32)
        return np.array([np.mean([metric(weights, run) for run in runs], 0, dtype=float) for metric in metrics])

    with warnings.catch_warnings(action="ignore"):  # a constant or undefined metric has no interval: it gets NaN
        found = stats.bootstrap(
            (np.arange(count),), statistic, n_resamples=RESAMPLES, batch=250, rng=np.random.default_rng(0)
        )
    return found.confidence_interval.low, found.confidence_interval.high, found.bootstrap_distribution


def paired_p(first: np.ndarray, second: np.ndarray) -> float:
    """Two-sided, from paired resampled values."""
    difference = (first - second)[np.isfinite(first - second)]
    return min(2 * (min((difference <= 0).sum(), (difference >= 0).sum()) + 1) / (len(difference) + 1), 1.0)


def holm(p_values: Sequence[float]) -> np.ndarray:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
