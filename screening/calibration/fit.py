"""The fitted parts of a profile, from arrays."""

import numpy as np
from scipy import optimize, special
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import ThreadpoolController

from screening.core.errors import ScreeningError
from screening.models.encoder import Encoder
from screening.profiles.evidence import Appearance
from screening.profiles.scoring import Calibration, Head
from screening.tasks import Task

_POOLS = ThreadpoolController()
_ABSENT = -30.0  # the logit of a class that the labels never showed


def probe(features: np.ndarray, labels: np.ndarray, classes: int) -> Head:
    """Class-balanced logistic regression on standardised features, with a penalty fixed by their number."""
    scaler = StandardScaler().fit(features.astype(np.float64))
    scale = np.sqrt(scaler.var_ + 0.01 * scaler.var_.mean() + 1e-12)  # a near-constant feature must not be blown up
    model = LogisticRegression(C=16 / features.shape[1], class_weight="balanced", max_iter=1000, tol=1e-3)
    with _POOLS.limit(limits=1):  # on problems this small, the threads of NumPy and SciPy only fight
        model.fit(((features - scaler.mean_) / scale).astype(np.float32), labels)
    signs = np.array([[-0.5], [0.5]]) if len(model.classes_) == 2 else np.ones((1, 1))
    weights, bias = np.zeros((classes, features.shape[1])), np.full(classes, _ABSENT)
    weights[model.classes_] = (signs * model.coef_ / scale).round(7)
    bias[model.classes_] = signs[:, 0] * model.intercept_ - weights[model.classes_] @ scaler.mean_
    return Head(weights=weights.tolist(), bias=bias.tolist())


def zero_shot(encoder: Encoder, task: Task, level: str | None = None) -> Head:
    """From one level of the task's prompts, or from all of them together."""
    if not task.prompts:
        raise ScreeningError(f"The task {task.name} has no prompts, so it cannot be used zero-shot.")
    levels = [task.prompts[level]] if level else list(task.prompts.values())
    weights = encoder.tower.prototypes(
        [[text for prompts in levels for text in prompts[name]] for name in task.classes]
    )
    return Head(feature="projected", weights=weights.astype(float).round(7).tolist(), bias=[0] * len(weights))


def temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The temperature with the least log loss, searched between 1/150 and 150."""

    def loss(log_temperature: float) -> float:
        return -special.log_softmax(logits / np.exp(log_temperature), axis=1)[np.arange(len(labels)), labels].mean()

    found = optimize.minimize_scalar(loss, bounds=(-5, 5), method="bounded")
    if not found.success:
        raise ScreeningError(f"The temperature could not be fitted: {found.message}")
    return float(np.exp(found.x))


def calibration(log_odds: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> Calibration:
    """Platt's method: temperature and bias by log loss, with targets softened so that separable data has an answer.

    The slope is kept positive, so calibration never reverses a model.
    """
    sick, well = positive.sum(), (~positive).sum()
    if not (sick and well):
        raise ScreeningError("The labels hold only one class. Both positive and negative people are needed.")
    wanted = np.where(positive, (sick + 1) / (sick + 2), 1 / (well + 2))
    centre, spread = log_odds.mean(), log_odds.std() or 1.0
    inputs = np.c_[(log_odds - centre) / spread, np.ones(len(log_odds))]
    shares = np.ones(len(positive)) / len(positive) if weights is None else weights / weights.sum()

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = inputs @ line
        errors = special.expit(fitted) - wanted
        return shares @ (np.logaddexp(0, fitted) - wanted * fitted), inputs.T @ (shares * errors)

    found = optimize.minimize(loss, (1, 0), jac=True, bounds=((0.01, None), (None, None)))
    if not found.success:
        raise ScreeningError(f"The calibration could not be fitted: {found.message}")
    slope, intercept = found.x
    return Calibration(
        temperature=spread / slope,
        bias=intercept - slope * centre / spread,
        prevalence=shares @ positive,
    )


def appearance(appearances: np.ndarray) -> Appearance:
    """Fitted on every other image; the radius that holds nine in ten is measured on the rest."""
    fitting, measuring = appearances[::2], appearances[1::2]
    spread = appearances.std(0) + 1e-3
    precision = LedoitWolf().fit(fitting / spread).precision_
    whitening = (np.linalg.cholesky(precision) / spread[:, None]).astype(float).round(3)
    fitted = Appearance(mean=fitting.mean(0).astype(float).round(4).tolist(), whitening=whitening.tolist(), radius=0)
    return fitted.model_copy(update={"radius": float(np.quantile(fitted.distance(measuring), 0.9))})
