"""Judge models and profiles on images with known results. Nothing is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from screening.calibration import metrics, verification
from screening.calibration.cohort import Cohort, LeftOut
from screening.calibration.contenders import Contender
from screening.calibration.subgroups import Subgroup, subgroups
from screening.profiles.evidence import Estimate
from screening.tasks import Task

PREDICTED = ["decision", "probability", "threshold", "reason", "profile", "grade", "unfamiliar"]
_OF_PEOPLE = ["positive", "weight", "extras", "age", "sex", "device"]


class Comparison(NamedTuple):
    """On the people whom both could assess. The rates' p-values are McNemar's, exact."""

    first: str
    second: str
    people: int
    auroc_gain: Estimate
    p_auroc: float
    p_sensitivity: float | None
    p_specificity: float | None


@dataclass(frozen=True)
class Evaluation:
    task: Task
    cohort: Cohort
    contenders: list[Contender]
    images: pd.DataFrame  # the cohort's, with `counted`
    predicted: dict[str, pd.DataFrame]  # by contender, a row for each of `images`
    left_out: LeftOut

    @cached_property
    def people(self) -> dict[str, pd.DataFrame]:
        """By contender, a row a person: the highest `probability` (NaN if not assessed) and perhaps `referred`."""
        return {each.name: _people(self.images, self.predicted[each.name], each) for each in self.contenders}

    def assessed(self, name: str) -> pd.DataFrame:
        return self.people[name].dropna(subset="probability")

    @cached_property
    def only_referred(self) -> bool:
        """Whether only those whom one of these profiles, or the one then in use, referred seem to have been tested."""
        if self.cohort.only_referred is not None:
            return self.cohort.only_referred
        return any(
            verification.cut_off_at(each.screener.profile.threshold, self.assessed(each.name).probability.to_numpy())
            for each in self.contenders
            if each.screener
        )

    @property
    def cautions(self) -> list[str]:
        profiles = [(each.name, each.screener.profile) for each in self.contenders if each.screener]
        learners = self.images[~self.images.counted].person.nunique()
        cautions = {
            self.cohort.question: self.cohort.question,
            f"{verification.ONLY_REFERRED} The AUROC holds only among those tested.": self.only_referred,
            f"{learners} people are left out, because one of these models learnt from them.": learners,
        }
        for name, profile in profiles:
            cautions[f"{name} gives no decision in a clinic until it is calibrated there."] = profile.refusal
            unrecorded = f"Whom {name} learnt from was not recorded. If they are here, its figures flatter it."
            cautions[unrecorded] = profile.learners is None
        return [caution for caution, applies in cautions.items() if applies]

    @cached_property
    def figures(self) -> dict[str, dict[str, Estimate]]:
        """By contender, then by metric. One that cannot be known is absent."""
        return {name: dict(self._figures(name)) for name in self.people}

    def _figures(self, name: str) -> Iterator[tuple[str, Estimate]]:
        everyone, people = self.people[name], self.assessed(name)
        positive, weights, heaviest = people.positive.to_numpy(), people.weight.to_numpy(), everyone.weight.max()
        if people.positive.nunique() == 2:
            yield "auroc", metrics.auroc(positive, people.probability.to_numpy(), weights)
        if "referred" in people:
            referred = people.referred.to_numpy()
            shares = {"ppv": (positive, referred)}  # what is counted, and among whom
            if not self.only_referred:
                shares |= {"sensitivity": (referred, positive), "specificity": (~referred, ~positive)}
                shares |= {"npv": (~positive, ~referred)}
            for metric, (inside, among) in shares.items():
                if among.any():
                    yield metric, metrics.share(inside[among], weights[among], heaviest)
        yield (
            "not_assessed",
            metrics.share(everyone.probability.isna().to_numpy(), everyone.weight.to_numpy(), heaviest),
        )

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [found for pair in combinations(self.people, 2) if (found := self._compared(*pair))]

    def _compared(self, first: str, second: str) -> Comparison | None:
        one, other = self.assessed(first).align(self.assessed(second), "inner", axis=0)
        if one.positive.nunique() < 2:
            return None
        columns = (one.positive, one.probability, other.probability, one.weight)
        gain, p_value = metrics.auroc_gain(*(column.to_numpy() for column in columns))

        def mcnemar(group: pd.Series) -> float | None:
            if self.only_referred or "referred" not in one or "referred" not in other or one.weight.nunique() > 1:
                return None
            differ = one.referred[group & (one.referred != other.referred)]
            return stats.binomtest(int(differ.sum()), len(differ)).pvalue if len(differ) else 1.0

        return Comparison(first, second, len(one), gain, p_value, mcnemar(one.positive), mcnemar(~one.positive))

    @cached_property
    def by_group(self) -> dict[str, list[Subgroup]]:
        unknown = ["referred"] if self.only_referred else []
        people = {name: self.assessed(name).drop(columns=unknown, errors="ignore") for name in self.people}
        return {name: [row for row in subgroups(rows) if row.column not in people] for name, rows in people.items()}

    def worst_errors(self, name: str, count: int = 4) -> pd.DataFrame:
        """For a profile, the deciding image of the cases scored lowest and of the healthy scored highest."""
        people = self.assessed(name).sort_values("probability")
        wrong = people[people.positive != people.referred]
        chosen = [*wrong.index[wrong.positive][:count], *wrong.index[~wrong.positive][::-1][:count]]
        images = self.images.assign(probability=self.predicted[name].probability).dropna(subset="probability")
        highest = images.sort_values("probability").drop_duplicates("person", keep="last").set_index("person")
        return highest.loc[chosen].assign(positive=people.positive[chosen])

    @property
    def results(self) -> pd.DataFrame:
        """A row for each figure, with the benchmark's columns."""
        rows, methods = [], {each.name: each.method for each in self.contenders}

        def add(model: str, method: str, metric: str, people: int, **figure: Any) -> None:
            names = {"dataset": self.cohort.name, "model": model, "method": method, "metric": metric}
            rows.append(names | dict.fromkeys(("value", "low", "high")) | figure | {"people": people})

        for name, figures in self.figures.items():
            for metric, estimate in figures.items():
                counted = self.people[name] if metric == "not_assessed" else self.assessed(name)
                add(name, methods[name], metric, len(counted), **estimate.model_dump())
        for pair in self.comparisons:
            model = f"{pair.first} vs {pair.second}"
            add(model, "paired", "auroc_difference", pair.people, **pair.auroc_gain.model_dump())
            for metric in ("p_auroc", "p_sensitivity", "p_specificity"):
                if getattr(pair, metric) is not None:
                    add(model, "paired", metric, pair.people, value=getattr(pair, metric))
        return pd.DataFrame(rows)

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each image and contender. People are numbered, and `counted` is false for a head's learners."""
        images = self.images[["file", "person", "weight", "counted"]]
        images.insert(2, "label", np.where(self.images.positive, "positive", "negative"))
        tables = [images.assign(model=name).join(table[PREDICTED]) for name, table in self.predicted.items()]
        return pd.concat(tables, ignore_index=True)

    @property
    def subgroups(self) -> pd.DataFrame:
        rows = [
            {"model": name, "column": row.column, "group": row.group, "metric": metric, **estimate.model_dump()}
            | {"positives": row.positives, "negatives": row.negatives}
            for name, groups in self.by_group.items()
            for row in groups
            for metric in ("auroc", "sensitivity", "specificity")
            if (estimate := getattr(row, metric))
        ]
        names = ["model", "column", "group", "metric", "value", "low", "high", "positives", "negatives"]
        return pd.DataFrame(rows, columns=names)

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each contender, as text."""
        table = pd.DataFrame({name: {k: format(v) for k, v in row.items()} for name, row in self.figures.items()}).T
        order = ("auroc", "sensitivity", "specificity", "ppv", "npv", "not_assessed")
        return table[[metric for metric in order if metric in table]].fillna("")

    def __repr__(self) -> str:
        return self.summary.to_string()

    def _repr_html_(self) -> str:
        return self.summary.to_html()


def _people(images: pd.DataFrame, predicted: pd.DataFrame, contender: Contender) -> pd.DataFrame:
    """As at a visit: any image refers, and an unread file or an eye with no assessed image prevents clearing."""
    images = images.assign(probability=predicted.probability, blocks=predicted.blocks.eq(True))[images.counted]
    people = images.groupby("person").agg(
        dict.fromkeys(_OF_PEOPLE, "first") | {"positive": "any", "probability": "max"}
    )
    if not contender.screener:
        return people
    people["referred"] = people.probability >= contender.screener.profile.threshold
    eye_unseen = images.groupby(["person", "side"]).probability.count().eq(0).groupby("person").any()
    incomplete = eye_unseen | images.groupby("person").blocks.any()
    return people.assign(probability=people.probability.mask(incomplete & ~people.referred))
