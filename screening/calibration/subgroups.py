"""Figures for each kind of person: by age, sex, device, and any column of the table that has a few values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from screening.calibration import metrics
from screening.core.outcomes import word
from screening.profiles.evidence import Estimate

_MOST_GROUPS = 12
_AGE_BANDS = {"0-14": 0, "15-34": 15, "35-54": 35, "55 and over": 55}


class Subgroup(NamedTuple):
    column: str
    group: str
    positives: int
    negatives: int
    auroc: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None


def subgroups(people: pd.DataFrame, score: str = "probability") -> list[Subgroup]:
    """Of assessed people, with `positive`, `weight`, the score and, if there is a threshold, `referred`."""
    return [
        _subgroup(column, str(group), members, score)
        for column, groups in _groupings(people)
        for group, members in people.groupby(groups)
    ]


def _groupings(people: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    columns = pd.DataFrame(people.extras.tolist(), people.index)
    for name in ("age", "sex", "device"):  # from the files' headers, unless the table has its own
        if not any(name in word(column).split() for column in columns):
            columns[name.capitalize()] = people[name]
    for column, values in columns.items():
        ages = pd.to_numeric(values, errors="coerce")
        if "age" in word(str(column)).split() and ages.notna().any():
            values = pd.cut(ages, [*_AGE_BANDS.values(), np.inf], right=False, labels=list(_AGE_BANDS))
        groups = values.astype(object).where(values.notna(), "").astype(str).replace("", "(blank)")
        groups = groups.groupby(groups.str.casefold()).transform("first")
        if 1 < groups.nunique() <= min(_MOST_GROUPS, len(people) / 2):
            yield str(column), groups


def _subgroup(column: str, group: str, people: pd.DataFrame, score: str) -> Subgroup:
    positive, weights = people.positive.to_numpy(), people.weight.to_numpy()
    positives, negatives = int(positive.sum()), int((~positive).sum())
    rates = metrics.rates(positive, people.referred.to_numpy(), weights) if "referred" in people else (None, None)
    return Subgroup(
        column,
        group,
        positives,
        negatives,
        auroc=metrics.auroc(positive, people[score].to_numpy(), weights) if positives and negatives else None,
        sensitivity=rates[0] if positives else None,
        specificity=rates[1] if negatives else None,
    )
