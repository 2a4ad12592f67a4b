"""Whether a site's profile is for children, adults or both."""

import pandas as pd

from screening.calibration.thresholds import FEWEST
from screening.core.records import Kind
from screening.profiles.evidence import Population

ADULT: dict[Kind, float] = {"chest": 15.0, "fundus": 18.0}


def with_ages_of(images: pd.DataFrame, earlier: Population, kind: Kind) -> Population:
    """A group is gained when the site has enough of it, and lost when the site's ages show that it has none."""
    ages = images.age.astype(float)

    def served(group: pd.Series, before: bool) -> bool:
        if before:
            return bool(group.any() or ages.notna().mean() <= 0.5)
        sick = images[group].groupby("person").positive.any()
        return min(sick.sum(), len(sick) - sick.sum()) >= FEWEST

    lowest, highest = earlier.min_age or ADULT[kind], earlier.max_age or ADULT[kind]
    children, adults = served(ages < lowest, not earlier.min_age), served(ages >= highest, not earlier.max_age)
    if not (children or adults):
        return earlier
    return earlier.model_copy(update={"min_age": None if children else lowest, "max_age": None if adults else highest})
