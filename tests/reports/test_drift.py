"""The figures in docs/results.md come from these simulations: run pytest with `-s` to see them."""

import numpy as np
import pytest
from scipy.special import expit, logit

from screening.reports.drift import Series, Week, drifts

SITES = 400


def warned(visits, rates, *, reported, swing):
    """The share of sites with a warning. Weeks differ in size, and by `swing` in the log-odds of each measure."""
    rng, count = np.random.default_rng(0), 0
    for _ in range(SITES):
        sizes = 1 + rng.poisson(visits * rng.uniform(0.5, 1.5, len(rates)))
        series = []
        for measure, rate in {"referred": np.array(rates), "unfamiliar": 0.04, "not assessed": 0.01}.items():
            hits = rng.binomial(sizes, expit(logit(rate) + rng.normal(0, swing, len(rates)))).tolist()
            weeks = [Week(f"{n:03}", *pair) for n, pair in enumerate(zip(hits, sizes.tolist(), strict=True))]
            series.append(Series(measure, weeks, rise_only=measure != "referred"))
        count += bool(drifts(series, since=f"{len(rates) - reported:03}"))
    print(f"\n{visits} a week, {rates[0]:.0%} to {rates[-1]:.0%}, {reported} weeks, swing {swing}: {count} of {SITES}")
    return count / SITES


@pytest.mark.parametrize("swing", [0, 0.2])
@pytest.mark.parametrize(("visits", "rate"), [(20, 0.15), (250, 0.15), (250, 0.02), (3000, 0.3)])
def test_a_steady_site_s_month_is_quiet(visits, rate, swing):
    assert warned(visits, [rate] * 16, reported=4, swing=swing) <= 0.02


def test_a_steady_site_s_half_year_is_quiet():
    assert warned(250, [0.15] * 26, reported=26, swing=0.2) <= 0.02


@pytest.mark.parametrize(("rate", "weeks", "least"), [(0.3, 4, 0.95), (0.05, 4, 0.95), (0.4, 1, 0.85), (0.01, 1, 0.85)])
def test_a_real_change_is_noticed(rate, weeks, least):
    assert warned(250, [0.15] * (16 - weeks) + [rate] * weeks, reported=4, swing=0.2) >= least


def test_one_week_cannot_be_judged():
    assert drifts([Series("referred", [Week("1", 500, 1000)])], since="1") is None
