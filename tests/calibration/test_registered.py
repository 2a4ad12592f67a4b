import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import TB, audit, confirm, screened

from screening import ScreeningError, calibrate, settings
from screening.calibration import thresholds, verification
from screening.calibration.review import Review
from screening.profiles.evidence import OperatingPoint


def test_with_everyone_tested_the_recorded_scores_give_the_guarantee():
    truth = screened(300)
    confirm(truth)
    settings.change(clinic="Van 2")
    proposal = calibrate(task=TB, register=True)
    profile, cases = proposal.profile, np.sort(truth.probability[truth.positive])
    assert (profile.operating_point.confidence, profile.site, profile.gives_probability) == (0.95, "Van 2", True)
    assert profile.calibration.prevalence == pytest.approx(truth.positive.mean())
    allowed = int(stats.binom.ppf(0.05, len(cases), 0.1)) - 1
    line = proposal.old.calibration.probability(profile.calibration.log_odds(profile.threshold))
    assert line == pytest.approx(cases[allowed], rel=1e-4)
    assert "P0-" not in profile.to_json()


@pytest.mark.parametrize("also_tested", [0, 15])
def test_with_only_the_referred_tested_no_sensitivity_is_claimed(also_tested):
    truth = screened(300)
    with_symptoms = truth[~truth.referred].sort_values("positive", ascending=False).head(also_tested)
    confirm(pd.concat([truth[truth.referred], with_symptoms]))
    proposal = calibrate(task=TB, register=True)
    assert proposal.only_referred
    assert (proposal.profile.threshold, proposal.profile.operating_point.confidence) == (proposal.old.threshold, None)
    assert not proposal.profile.calibrated_here


def test_an_audit_is_weighted_back_to_everyone():
    truth = screened(1200, prevalence=0.3, gap=2.2)
    picked = audit(truth, 0.3)
    unpicked_case = truth.index == truth[truth.positive & ~truth.referred & ~picked].index[0]
    confirm(truth[truth.referred | picked | unpicked_case])
    proposal = calibrate(task=TB, register=True)
    cleared = truth[~truth.referred]
    missed = cleared.positive[picked].mean() * len(cleared)
    found = (truth.positive & truth.referred).sum()
    assert Review(proposal).figures["Profile in use"].sensitivity.value == pytest.approx(found / (found + missed))
    assert proposal.profile.calibration.prevalence == pytest.approx((found + missed) / len(truth))
    assert proposal.profile.operating_point.confidence == 0.95
    assert len(proposal.left_out["Results of people who were not tested at random"]) == 1


def test_a_thin_audit_gives_no_guarantee_and_says_why():
    truth = screened(400)
    confirm(truth[truth.referred | audit(truth, 0.1)])
    with pytest.raises(ScreeningError, match=r"stands for up to.*raise the audit share"):
        calibrate(task=TB, register=True)
    assert calibrate(task=TB, register=True, point_estimate=True).profile.operating_point.confidence is None


def test_the_months_before_the_audit_began_do_not_count():
    before, after = screened(200, day="2026-11-02"), screened(300, seed=1)
    picked = audit(after, 0.5)
    confirm(pd.concat([before[before.referred], after[after.referred | picked]]))
    assert len(calibrate(task=TB, register=True, point_estimate=True).people) == (after.referred | picked).sum()
    assert calibrate(task=TB, register=True, end_date="2026-12-31").only_referred


def test_the_guarantee_holds_from_the_registers_own_weights_when_some_never_come_for_their_test():
    rng, point, met = np.random.default_rng(0), OperatingPoint(rule="sensitivity", target=0.9, confidence=0.95), []
    for _ in range(200):
        positive = rng.random(3000) < 0.15
        scores, picked = rng.normal(size=3000) + 2 * positive, rng.random(3000) < 0.25
        visits = pd.DataFrame({"decision": np.where(scores > 1.2, "refer", "no_referral"), "audited": picked})
        tested = np.where(scores > 1.2, rng.random(3000) < 0.9, picked & (rng.random(3000) < 0.7))
        weights = verification.weights(visits.assign(tested=tested, audit_chance=0.25)).to_numpy()[tested]
        assert thresholds.can_guarantee(positive[tested], point, weights)
        met.append(stats.norm.sf(thresholds.threshold(positive[tested], scores[tested], point, weights) - 2) >= 0.9)
    assert np.mean(met) >= 0.95


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"register": True}, "None of the register's 20 visits"),
        ({"register": True, "findings": True}, "reader's finding"),
        ({"register": True, "start_date": "2030-01-01"}, "no visit for Tuberculosis in this period"),
        ({"register": True, "start_date": "1/2/2027"}, "year first"),
        ({"register": True, "folder": "."}, "either a folder"),
        ({}, "either a folder"),
    ],
)
def test_what_cannot_be_done_is_explained(options, cause):
    screened(20)
    with pytest.raises(ScreeningError, match=cause):
        calibrate(task=TB, **options)
