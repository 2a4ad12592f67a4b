import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from benchmark.studies import statistics
from benchmark.studies.statistics import Predictions


def predictions(classes, count=150, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    probabilities = special.softmax(
        (rng.normal(size=(count, classes)) + np.eye(classes)[labels]).round(), 1
    )  # with ties
    return Predictions(labels, probabilities, probabilities.argmax(1))


@pytest.mark.parametrize(
    ("counts", "accuracy", "f1"),
    [
        ((386, 4, 101, 133), 0.8317, 0.8803),
        ((251, 139, 7, 227), 0.7660, 0.7747),
        ((347, 43, 48, 186), 0.8542, 0.8841),
        ((85, 16, 31, 67), 0.7638, 0.7834),
        ((32, 69, 0, 98), 0.6533, 0.4812),
        ((73, 28, 16, 82), 0.7789, 0.7684),
    ],
)
def test_the_chest_studys_confusion_matrices(counts, accuracy, f1):
    cells, weights = (
        Predictions(np.array([1, 1, 0, 0]), np.zeros((4, 2)), np.array([1, 0, 1, 0])),
        np.array(counts, float),
    )
    assert (statistics.accuracy(weights, cells), statistics.f1(weights, cells)) == pytest.approx(
        (accuracy, f1), abs=6e-5
    )
    assert statistics.sensitivity(weights, cells) == counts[0] / sum(counts[:2])
    assert statistics.specificity(weights, cells) == counts[3] / sum(counts[2:])


@pytest.mark.parametrize("classes", [2, 4])
def test_weighted_metrics_match_scikit_learn(classes):
    found, weights = predictions(classes), np.random.default_rng(1).integers(0, 4, 150).astype(float)
    scores = found.probabilities[:, 1] if classes == 2 else found.probabilities
    assert statistics.auroc(weights, found) == pytest.approx(
        metrics.roc_auc_score(found.labels, scores, sample_weight=weights, multi_class="ovr")
    )
    assert statistics.macro_f1(weights, found) == pytest.approx(
        metrics.f1_score(found.labels, found.chosen, sample_weight=weights, average="macro")
    )
    false, true, _ = metrics.roc_curve(
        found.labels == 1, found.probabilities[:, 1], sample_weight=weights, drop_intermediate=False
    )
    assert statistics.sensitivity_at_90_specificity(weights, found) == pytest.approx(true[false <= 0.1].max())


def test_the_interval_matches_scipy_and_resamples_people():
    found = predictions(2)
    right = (found.labels == found.chosen) * 1.0
    expected = stats.bootstrap((right,), np.mean, n_resamples=2000, rng=np.random.default_rng(0)).confidence_interval
    (low, _), (high, _), _ = statistics.bootstrap([statistics.accuracy, statistics.auroc], [found], np.arange(150))
    assert (low, high) == pytest.approx(expected, abs=0.008)
    doubled = Predictions(*(np.concatenate([part, part]) for part in (found.labels, found.probabilities, found.chosen)))
    assert statistics.bootstrap([statistics.accuracy], [doubled], np.arange(300) % 150)[0] == pytest.approx(
        [low], abs=0.008
    )


def test_holm_and_the_paired_p_value():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    values = stats.norm.ppf(np.linspace(0.0005, 0.9995, 2000))
    assert statistics.paired_p(values + 1.96, 0 * values) == pytest.approx(0.05, abs=0.003)
    assert statistics.paired_p(values, values) == 1


def test_calibration_errors():
    probabilities = np.array([[0.1, 0.9]] * 3 + [[0.6, 0.4]])
    found = statistics.calibration_errors(Predictions(np.array([1, 1, 0, 0]), probabilities, probabilities.argmax(1)))
    assert found == pytest.approx((0.75 * (0.9 - 2 / 3) + 0.25 * 0.4, (0.9 - 2 / 3 + 0.4) / 2))
