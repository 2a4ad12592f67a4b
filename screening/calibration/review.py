"""What a site should know before it accepts a new profile."""

import numpy as np
import pandas as pd

from screening.calibration import metrics
from screening.calibration.site import Proposal
from screening.profiles.evidence import Figures

_MOST_GROUPS = 12


def _old_referrals(proposal: Proposal) -> pd.DataFrame:
    """The held-out people whom the profile in use could also assess."""
    people = proposal.people.dropna(subset="old")
    return people.assign(was_referred=people.old >= (proposal.old.threshold if proposal.old else np.inf))


def compared(proposal: Proposal) -> list[Figures]:
    new = proposal.profile.home_figures[0].model_copy(update={"data": "New profile"})
    both = _old_referrals(proposal)
    if both.positive.nunique() < 2:
        return [new]
    return [
        metrics.figures(
            "home", "Profile in use", *(both[name].to_numpy() for name in ("positive", "old", "was_referred"))
        ),
        new,
    ]


def changes(proposal: Proposal) -> str:
    both = _old_referrals(proposal)
    if both.empty:
        return "There is no earlier profile to compare with."
    gained, lost = both[both.referred & ~both.was_referred], both[~both.referred & both.was_referred]
    return (
        f"{len(gained) + len(lost)} of {len(both)} people change outcome: {len(gained)} are newly referred "
        f"({gained.positive.sum()} of them positive) and {len(lost)} are no longer referred "
        f"({lost.positive.sum()} of them positive)."
    )


def per_thousand(proposal: Proposal, prevalence: float) -> dict[str, int]:
    figures = proposal.profile.home_figures[0]
    cases = round(1000 * prevalence)
    found = round(cases * figures.sensitivity.value)
    return {
        "found": found,
        "missed": cases - found,
        "referred": found + round((1000 - cases) * (1 - figures.specificity.value)),
    }


def subgroups(proposal: Proposal) -> list[dict]:
    """By each further column of the table that sorts people into a few groups. Ages are put in bands."""
    people, rows = proposal.people, []
    for column, values in pd.DataFrame(people.extras.tolist(), people.index).items():
        if (
            "age" in str(column).casefold().replace("_", " ").split()
            and (ages := pd.to_numeric(values, errors="coerce")).notna().any()
        ):
            values = pd.cut(
                ages, (0, 15, 35, 55, np.inf), right=False, labels=("0-14", "15-34", "35-54", "55 and over")
            )
        values = values.astype(object).fillna("").replace("", "(blank)").str.casefold()
        for value, group in people.groupby(values) if 1 < values.nunique() <= _MOST_GROUPS else ():
            sensitivity, specificity = metrics.rates(group.positive.to_numpy(), group.referred.to_numpy())
            rows.append(
                {
                    "column": column,
                    "value": value,
                    "positives": group.positive.sum(),
                    "negatives": (~group.positive).sum(),
                    "sensitivity": sensitivity,
                    "specificity": specificity,
                }
            )
    return rows
