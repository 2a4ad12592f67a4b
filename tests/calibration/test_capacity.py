import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import TB, audit, confirm, screened

from screening import ScreeningError, calibrate, reports
from screening.calibration import tradeoffs
from screening.calibration.capacity import Workload
from screening.core.period import Period
from screening.pipeline.screener import activate
from screening.profiles import store


def test_a_share_or_a_number_is_met_and_never_exceeded():
    truth, workload = screened(200), Workload.of(TB)
    for choice, expected in (({"refer_share": 0.15}, 30), ({"refer_share": 0.999}, 199), ({"refer_count": 7}, 7)):
        new = workload.with_threshold(**choice)
        assert (truth.probability >= new.threshold).sum() == workload.referred(new.threshold) == expected
    assert (new.head, new.calibration) == (workload.profile.head, workload.profile.calibration)
    assert "measured at the earlier threshold of 0.1577" in reports.card(new)
    assert new.evidence.expectation in reports.card(new, "md")


@given(st.lists(st.sampled_from([0.1, 0.2, 0.5, 0.9, np.nan]), min_size=30), st.floats(0.01, 0.99))
def test_ties_and_unassessed_visits_never_take_it_over_capacity(tb, scores, share):
    visits = pd.DataFrame({"probability": [*scores, *[0.3] * 10], "tested": False, "positive": False, "weight": 0})
    workload = Workload(tb.profile, visits, len(visits))
    try:
        referred = workload.referred(workload.with_threshold(refer_share=share).threshold)
    except ScreeningError:
        referred = 0
    possible = [workload.referred(threshold) for threshold in (0.1, 0.2, 0.3, 0.5, 0.9, 1)]
    assert referred == max(count for count in possible if count <= share * len(visits) + 1e-9)


def test_without_results_the_misses_are_estimated_and_with_them_measured():
    truth = screened(800, prevalence=0.05, gap=2.2)
    new = Workload.of(TB).with_threshold(refer_share=0.15)
    missed = 100 * (truth.probability[truth.positive] < new.threshold).mean()
    low, high = map(int, re.search(r"roughly (\d+) to (\d+)", new.evidence.expectation).groups())
    assert low < missed < high
    confirm(truth[truth.referred])
    assert "not a measurement" in Workload.of(TB).expectation(new.threshold)
    confirm(truth[~truth.referred])
    assert f"expected to miss {missed:.0f} of every 100" in Workload.of(TB).expectation(new.threshold)


def test_a_value_needs_no_visits_and_a_higher_one_misses_more(tb):
    store.make_active(tb.profile)
    workload = Workload.of(TB)
    most = [int(re.search(r"to (\d+) of", workload.expectation(value))[1]) for value in (0.02, 0.3, 0.9)]
    assert most[0] < most[1] < most[2]
    assert workload.with_threshold(value=0.3).threshold == 0.3


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"refer_share": 15}, "such as 0.15"),
        ({"refer_share": float("nan")}, "such as 0.15"),
        ({"refer_share": 0.001}, "none of these 40"),
        ({"refer_count": 40}, "from 1 to 39"),
        ({"value": 25}, "such as 0.3"),
        ({"value": 0.3, "refer_count": 3}, "Give one of"),
    ],
)
def test_a_choice_that_makes_no_sense_is_refused(choice, cause):
    screened(40)
    with pytest.raises(ScreeningError, match=cause):
        Workload.of(TB).with_threshold(**choice)


def test_only_the_periods_visits_count():
    screened(30, day="2026-12-01"), screened(50, seed=1)
    assert Workload.of(TB, Period.of("2027-01-01", None)).registered == 50
    with pytest.raises(ScreeningError, match="at least 10 assessed visits"):
        Workload.of(TB, Period.of("2028-01-01", None)).with_threshold(refer_share=0.2)


def test_scores_recorded_before_a_recalibration_are_read_on_the_new_scale():
    truth = screened(200)
    confirm(truth)
    recalibrated = activate(calibrate(task=TB, register=True).profile)
    new = activate(Workload.of(TB).with_threshold(refer_count=20))
    line = store.load("tuberculosis-chest-cnn").calibration.probability(new.calibration.log_odds(new.threshold))
    assert (truth.probability >= line).sum() == 20
    assert (new.calibrated_here, new.operating_point.confidence) == (True, None)
    assert store.roll_back(TB) == recalibrated.name


def test_the_table_by_hand():
    people = pd.DataFrame(
        {
            "probability": [0.1, 0.2, 0.5, 0.5, 0.9],
            "positive": [False, True, False, True, True],
            "weight": [10, 5, 1, 1, 1],
        }
    )
    (row,) = tradeoffs.table(people, np.array([0.5]), test_cost=10).to_dict("records")
    counts = {"tests": 3, "cases_found": 2, "cases_missed": 5, "healthy_referred": 1, "healthy_cleared": 10}
    shares = {"sensitivity": 2 / 7, "specificity": 10 / 11, "ppv": 2 / 3, "npv": 10 / 15}
    assert row == pytest.approx(
        {"threshold": 0.5, **counts, **shares, "tests_per_case": 1.5, "cost": 30, "cost_per_case": 15}
    )
    assert not {"sensitivity", "cases_missed", "npv"} & set(
        tradeoffs.table(people, np.array([0.5]), only_referred=True)
    )


def test_the_table_of_an_audit_adds_up_to_everyone():
    truth = screened(300)
    confirm(truth[truth.referred | audit(truth, 0.3)])
    rows = Workload.of(TB).every_threshold(None)
    assert (rows.tests + rows.cases_missed + rows.healthy_cleared).tolist() == pytest.approx([300] * len(rows))
    assert rows.cases_found.is_monotonic_increasing
