"""Cases found, cases missed, tests and cost at each threshold, as in the WHO/TDR calibration toolkit."""

import numpy as np
import pandas as pd

from screening.core.errors import ScreeningError

_SHARES_REFERRED = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1)


def table(
    people: pd.DataFrame, thresholds: np.ndarray, *, test_cost: float | None = None, only_referred: bool = False
) -> pd.DataFrame:
    """From `probability`, `positive` and `weight`. Everyone referred takes one confirmatory test.

    Where only referred people were tested, the missed cases are unknown, and so is all that follows from them.
    """
    if test_cost is not None and not 0 <= test_cost < np.inf:
        raise ScreeningError("The cost of a test must be a number, and not below 0.")
    people = people.sort_values("probability")
    cleared = np.searchsorted(people.probability, thresholds)
    cases, healthy = (np.r_[0, (people.weight * group).cumsum()] for group in (people.positive, ~people.positive))
    found, missed = cases[-1] - cases[cleared], cases[cleared]
    healthy_referred, healthy_cleared = healthy[-1] - healthy[cleared], healthy[cleared]
    rows = pd.DataFrame({"threshold": thresholds, "tests": found + healthy_referred, "cases_found": found})
    rows["known_cases_lost" if only_referred else "cases_missed"] = missed
    rows["healthy_referred"] = healthy_referred
    rows["ppv"] = rows.cases_found / rows.tests
    if not only_referred:
        rows["healthy_cleared"] = healthy_cleared
        rows["sensitivity"] = rows.cases_found / cases[-1]
        rows["specificity"] = rows.healthy_cleared / healthy[-1]
        rows["npv"] = rows.healthy_cleared / (rows.healthy_cleared + missed)
    rows["tests_per_case"] = rows.tests / rows.cases_found.replace(0, np.nan)
    if test_cost is not None:
        rows["cost"], rows["cost_per_case"] = rows.tests * test_cost, rows.tests_per_case * test_cost
    return rows


def every_threshold(people: pd.DataFrame) -> np.ndarray:
    """All at which somebody's decision changes, the highest first."""
    return np.unique(people.probability)[::-1]


def some_thresholds(people: pd.DataFrame, *wanted: float) -> np.ndarray:
    """A dozen that span the shares referred, and the wanted ones, the highest first."""
    cleared = 1 - np.array(_SHARES_REFERRED)
    spread = np.quantile(people.probability, cleared, weights=people.weight, method="inverted_cdf")
    return np.unique([*spread, *wanted])[::-1]


def per_thousand(people: pd.DataFrame, prevalence: float) -> pd.DataFrame:
    """The same people, weighted to stand for 1,000 of whom this share are positive."""
    shares = people.weight / people.groupby("positive").weight.transform("sum")
    return people.assign(weight=1000 * shares * np.where(people.positive, prevalence, 1 - prevalence))
