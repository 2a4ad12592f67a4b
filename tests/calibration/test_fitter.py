import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import f1_score, roc_auc_score

from screening import ScreeningError
from screening.calibration import fit, metrics, thresholds
from screening.calibration.fitter import fit_scores
from screening.profiles.evidence import OperatingPoint

GUARANTEE = OperatingPoint(rule="sensitivity", target=0.9, confidence=0.95)
AIM = OperatingPoint(rule="sensitivity", target=0.9)


def people(count, gap=2.0, shift=0.0, seed=0, **columns):
    positive = np.arange(count) % 2 == 0
    log_odds = np.random.default_rng(seed).normal(size=count) + gap * positive + shift
    ids = [f"{seed}-{number}" for number in range(count)]
    return pd.DataFrame({"person": ids, "positive": positive, "log_odds": log_odds, **columns})


def test_the_published_sample_sizes():
    allowed = [thresholds.misses_allowed(np.ones(n), 1, 0.9, 0.95) for n in (28, 29, 45, 46, 60, 61)]
    assert allowed == [-1, 0, 0, 1, 1, 2]
    assert thresholds.people_needed(0.9) == 29


@pytest.mark.parametrize("count", [29, 61, 200])
@pytest.mark.parametrize("rule", ["sensitivity", "specificity"])
def test_the_guarantee_holds_at_its_stated_rate(count, rule):
    rng, point = np.random.default_rng(count), GUARANTEE.model_copy(update={"rule": rule})
    positive = np.full(count, rule == "sensitivity")
    below = stats.norm.cdf([thresholds.threshold(positive, rng.normal(size=count), point) for _ in range(2000)])
    met = (1 - below if rule == "sensitivity" else below) >= 0.9
    assert 0.94 <= met.mean() <= 0.98


@pytest.mark.parametrize(("cases", "found_so_far", "audit"), [(400, 0.7, 0.2), (600, 0.88, 0.1), (300, 0.95, 0.25)])
def test_the_guarantee_holds_when_only_an_audit_of_the_cleared_is_tested(cases, found_so_far, audit):
    """Cases score N(0, 1). Those under the threshold in use are tested only when the audit picks them."""
    rng, cuts = np.random.default_rng(cases), {"weighted": [], "unweighted": []}
    for _ in range(1500):
        scores = rng.normal(size=cases)
        cleared = scores < stats.norm.ppf(1 - found_so_far)
        tested = ~cleared | (rng.random(cases) < audit)
        scores, weights = np.r_[scores[tested], -9], np.r_[np.where(cleared, 1 / audit, 1)[tested], 1 / audit]
        positive = scores > -9  # and one healthy person from the audit
        assert thresholds.can_guarantee(positive, GUARANTEE, weights)
        cuts["weighted"].append(thresholds.threshold(positive, scores, GUARANTEE, weights))
        cuts["unweighted"].append(thresholds.threshold(positive, scores, GUARANTEE))
    met = {how: (stats.norm.sf(found) >= 0.9).mean() for how, found in cuts.items()}
    assert met["weighted"] >= 0.95
    assert met["unweighted"] < 0.8


@given(st.lists(st.tuples(st.booleans(), st.integers(-9, 9)), min_size=2, max_size=40), st.floats(0.5, 0.99))
def test_thresholds_meet_their_target_even_with_ties(pairs, target):
    positive, scores = np.array([p for p, _ in pairs] + [True, False]), np.array([s for _, s in pairs] + [0, 0.0])
    cut = thresholds.threshold(positive, scores, OperatingPoint(rule="sensitivity", target=target))
    assert (scores[positive] >= cut).mean() >= target - 1e-9 > (scores[positive] >= cut + 0.5).mean()
    cut = thresholds.threshold(positive, scores, OperatingPoint(rule="specificity", target=target))
    assert (scores[~positive] < cut).mean() >= target - 1e-9
    cut = thresholds.threshold(positive, scores, OperatingPoint(rule="f1"))
    assert f1_score(positive, scores >= cut) == pytest.approx(max(f1_score(positive, scores >= s) for s in set(scores)))


@given(st.lists(st.tuples(st.booleans(), st.integers(-5, 5), st.integers(1, 9)), max_size=40))
def test_weighted_auroc_is_scikit_learns(rows):
    positive, scores, weights = map(np.array, zip(*rows, (True, 0, 1), (False, 0, 1), strict=True))
    expected = roc_auc_score(positive, scores, sample_weight=weights)
    assert metrics.auroc(positive, scores, weights).value == pytest.approx(expected)


def test_intervals_cover_the_truth():
    rng, positive = np.random.default_rng(0), np.arange(120) < 50
    draws = [rng.normal(size=(2, 120)) + 1.5 * positive for _ in range(400)]
    found = [metrics.auroc(positive, scores) for scores, _ in draws]
    assert 0.92 < np.mean([f.low < stats.norm.cdf(1.5 / 2**0.5) < f.high for f in found]) < 0.98
    assert 0.02 < np.mean([metrics.auroc_gain(positive, *pair)[1] < 0.05 for pair in draws]) < 0.08
    assert metrics.upper_bound(np.full(3, 2.0), np.full(27, 2.0), 2, 0.975) == pytest.approx(
        metrics.proportion(3, 30).high
    )


def test_a_known_temperature_and_bias_are_recovered():
    rng = np.random.default_rng(0)
    raw = rng.normal(0, 6, 20000)
    positive = rng.random(len(raw)) < special.expit(raw / 3 - 1)
    found = fit.calibration(raw, positive)
    assert (found.temperature, found.bias) == pytest.approx((3, -1), rel=0.05)
    assert found.log_odds(found.probability(2.5)) == pytest.approx(2.5)
    kept = positive | (rng.random(len(raw)) < 0.2)
    found = fit.calibration(raw[kept], positive[kept], np.where(positive, 1, 5)[kept])
    assert (found.temperature, found.bias, found.prevalence) == pytest.approx((3, -1, positive.mean()), rel=0.08)
    logits = rng.normal(0, 5, (20000, 4))
    grades = (logits / 2.5 + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit.temperature(logits, grades) == pytest.approx(2.5, rel=0.05)


def test_separable_labels_do_not_give_certainty_and_one_class_is_refused():
    raw = np.r_[-np.arange(1, 21.0), np.arange(1, 21.0)]
    assert fit.calibration(raw, raw > 0).probability(1.0) < 0.75
    with pytest.raises(ScreeningError, match="two positive and two negative"):
        fit_scores(people(20).assign(positive=False), AIM)


def test_each_person_is_judged_by_a_threshold_set_on_the_others():
    fitted = fit_scores(people(80), GUARANTEE)
    assert fitted.threshold == pytest.approx(fitted.people.query("positive").probability.min(), rel=1e-4)
    assert fitted.figures[0].sensitivity.value == 39 / 40  # the lowest is missed by the others' threshold
    assert fitted.point.confidence == 0.95
    assert fit_scores(people(56), GUARANTEE).point.confidence is None


def test_people_count_once_and_the_unassessed_are_counted_beside_the_figures():
    first = people(100)
    second = first.assign(log_odds=first.log_odds - 1)
    first.loc[:9, "log_odds"] = second.loc[:4, "log_odds"] = np.nan
    (figures,) = fit_scores(pd.concat([first, second]), AIM).figures
    assert (figures.positives + figures.negatives, figures.not_assessed) == (95, 0.05)


def test_a_small_site_counts_as_much_as_a_large_one():
    scores = pd.concat([people(1000, site="large"), people(100, shift=-2, seed=1, site="small")])
    pooled, strict = fit_scores(scores, AIM), fit_scores(scores, AIM, every_site=True)
    assert np.mean([figures.sensitivity.value for figures in pooled.figures]) == pytest.approx(0.9, abs=0.02)
    assert min(figures.sensitivity.value for figures in strict.figures) == pytest.approx(0.9, abs=0.03)
    large, small = pooled.sites_left_out
    assert (small.setting, small.data) == ("unseen", "small")
    assert small.sensitivity.value < 0.4 < 0.99 < large.sensitivity.value
    assert not pooled.near_chance_somewhere
    assert fit_scores(pd.concat([scores, people(100, gap=0.2, seed=2, site="odd")]), AIM).near_chance_somewhere
