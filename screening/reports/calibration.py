"""The review of a new profile, and of a new threshold."""

from pathlib import Path
from typing import Any

import pandas as pd

from screening import home
from screening.calibration import tradeoffs, verification
from screening.calibration.capacity import Workload
from screening.calibration.review import Review
from screening.calibration.site import Proposal
from screening.calibration.subgroups import subgroups
from screening.profiles.profile import Profile
from screening.reports import percent, plots, render

_HEADINGS = {
    "threshold": "Threshold",
    "tests": "Tests",
    "cases_found": "Cases found",
    "cases_missed": "Cases missed",
    "known_cases_lost": "Known cases lost",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Tests positive",
    "tests_per_case": "Tests per case",
    "cost": "Cost",
    "cost_per_case": "Cost per case",
}
_STYLES = {"sensitivity": ".0%", "specificity": ".0%", "ppv": ".0%", "tests_per_case": ",.1f"}


class Pages:
    """A review in both its forms, which share their plots."""

    def __init__(self, proposal: Proposal, prevalence: float | None = None, test_cost: float | None = None) -> None:
        self._name, values = proposal.profile.name, _values(proposal, prevalence, test_cost)
        self.for_the_app = render("calibration.html", whole=False, **values)
        self.document = render("calibration_report.html", whole=True, **values)

    def keep(self) -> Path:
        """In the store, under the profile's name."""
        path = home.folder("reports") / f"{self._name}.html"
        home.write(path, self.document)
        return path


def _values(proposal: Proposal, prevalence: float | None, test_cost: float | None) -> dict[str, Any]:
    review, people = Review(proposal), proposal.people
    prevalence = review.prevalence if prevalence is None else prevalence
    counted = people if proposal.only_referred else tradeoffs.per_thousand(people, prevalence)
    values = {
        "proposal": proposal,
        "review": review,
        "prevalence": prevalence,
        "verification": verification,
        "thresholds": as_text(
            counted,
            {proposal.profile.threshold: "in use" if proposal.unchanged else "new"},
            test_cost,
            proposal.only_referred,
        ),
    }
    if proposal.only_referred:
        return values
    curves = {"Profile in use": plots.curve(review.both, "old")} if "Profile in use" in review.figures else {}
    return values | {
        "subgroups": subgroups(people),
        "roc": plots.roc(curves | {"New profile": plots.curve(people, "probability")}),
        "reliability": plots.reliability(curves | {"New profile": plots.curve(people, "held_out_probability")}),
    }


def as_text(people: pd.DataFrame, named: dict[float, str], cost: float | None, only_referred: bool) -> pd.DataFrame:
    """A dozen thresholds and the named ones, ready to print. The first column holds the names."""
    rows = tradeoffs.table(
        people, tradeoffs.some_thresholds(people, *named), test_cost=cost, only_referred=only_referred
    )
    text = pd.DataFrame({"": rows.threshold.map(named).fillna("")})
    for column in filter(rows.__contains__, _HEADINGS):
        style = _STYLES.get(column, ",.0f")
        written = percent if column == "threshold" else f"{{:{style}}}".format
        text[_HEADINGS[column]] = rows[column].map(written, na_action="ignore").fillna("")
    return text


def thresholds_of(workload: Workload, new: Profile | None, test_cost: float | None) -> pd.DataFrame | None:
    """None while the register has no confirmed case."""
    if not workload.confirmed.positive.any():
        return None
    named = {workload.profile.threshold: "in use"} | ({new.threshold: "new"} if new else {})
    return as_text(workload.confirmed, named, test_cost, workload.only_referred)


def threshold_review(workload: Workload, new: Profile | None, test_cost: float | None = None) -> str:
    thresholds = thresholds_of(workload, new, test_cost)
    return render("threshold.html", workload=workload, new=new, thresholds=thresholds, verification=verification)
