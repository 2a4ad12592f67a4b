import numpy as np
import pandas as pd
import pytest

from screening.calibration.ages import with_ages_of
from screening.profiles.evidence import Population


@pytest.mark.parametrize(
    ("earlier", "ages", "expected"),
    [
        ((None, None), [40] * 40, (15, None)),
        ((None, None), [4] * 40, (None, 15)),
        ((None, None), [4] + [40] * 39, (None, None)),
        ((None, None), [None] * 30 + [40] * 10, (None, None)),
        ((15, None), [None] * 40, (15, None)),
        ((15, None), [4] * 19 + [40] * 21, (15, None)),
        ((15, None), [4] * 20 + [40] * 20, (None, None)),
        ((15, None), [4] * 40, (None, 15)),
        ((15, None), [4] * 10, (15, None)),
        ((None, 15), [40] * 40, (15, None)),
    ],
)
def test_age_limits_follow_the_people_at_the_site(earlier, ages, expected):
    images = pd.DataFrame({"age": ages, "person": range(len(ages)), "positive": np.arange(len(ages)) % 2 == 0})
    found = with_ages_of(images, Population(description="", min_age=earlier[0], max_age=earlier[1]), "chest")
    assert (found.min_age, found.max_age) == expected
