"""The one fitter: from scores that no head was fitted on, to a calibration, a threshold and held-out figures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from screening.calibration import fit, metrics, thresholds
from screening.core.errors import ScreeningError
from screening.profiles.evidence import Figures, OperatingPoint, Setting
from screening.profiles.scoring import Calibration


@dataclass(frozen=True)
class Fit:
    calibration: Calibration
    threshold: float  # a probability
    point: OperatingPoint  # without its confidence, if there were too few people for it
    people: pd.DataFrame  # as `by_person`, with `probability`, and the held-out `referred` and `held_out_probability`
    figures: tuple[Figures, ...]  # for each site, with each person judged by a threshold set on other people
    sites_left_out: tuple[Figures, ...]  # for each of several sites, judged by a threshold set on the other sites

    @property
    def near_chance_somewhere(self) -> bool:
        return not all(figures.auroc.above_chance for figures in self.figures)


def by_person(images: pd.DataFrame, *scores: str) -> pd.DataFrame:
    """One row a person, with the highest of each column of `scores` and the first of every other column.

    A positive person counts as found only through an image of the disease.
    """
    counted = images[images.positive == images.groupby("person").positive.transform("any")]
    how = {column: "max" if column in scores else "first" for column in counted.columns.drop("person")}
    return counted.groupby("person", sort=False).agg(how)


def fit_scores(images: pd.DataFrame, point: OperatingPoint, *, every_site: bool = False) -> Fit:
    """`images` has `person`, `positive` and `log_odds`, which is NaN for an image that was not assessed.

    With a column `weight`, each tested person stands for that many. With a column `site`, the sites count equally
    whatever their size; or, with `every_site`, the threshold is the one that meets the target at each of them.
    """
    people = by_person(images.assign(site=images.get("site", ""), weight=images.get("weight", 1.0)), "log_odds")
    assessed = people.dropna(subset="log_odds")
    if assessed.positive.value_counts().reindex([True, False], fill_value=0).min() < 2:
        raise ScreeningError("Fitting takes at least two positive and two negative people who could be assessed.")
    scores = _Scores.of(assessed, point, every_site)
    if not scores.can_guarantee():
        point = point.model_copy(update={"confidence": None})
        scores = _Scores.of(assessed, point, every_site)

    everyone = np.arange(len(assessed))
    calibration = scores.calibration(everyone)
    people["probability"] = calibration.probability(assessed.log_odds)
    people["held_out_probability"] = pd.Series(scores.held_out_probabilities(), assessed.index)
    people["referred"] = people.index.isin(assessed.index[scores.held_out_referrals()])
    sites = {str(site): rows for site, rows in people.groupby("site") if _has_both_outcomes(rows)}
    left_out = []
    for site, rows in sites.items():
        if _has_both_outcomes(assessed[others := scores.site != site]):
            left_out.append(figures_of(rows.assign(referred=rows.log_odds >= scores.cut(others)), site, "unseen"))
    return Fit(
        calibration=calibration,
        threshold=float(np.clip(calibration.probability(scores.cut(everyone)), 1e-300, 1 - 1e-15)),
        point=point,
        people=people,
        figures=tuple(figures_of(rows, site) for site, rows in sites.items()),
        sites_left_out=tuple(left_out),
    )


def figures_of(people: pd.DataFrame, data: str, setting: Setting = "home", score: str = "log_odds") -> Figures:
    """From the columns `positive`, `referred`, `weight` and the score."""
    positive, scores, referred = (people[column].to_numpy() for column in ("positive", score, "referred"))
    return metrics.figures(setting, data, positive, scores, referred, weights=people.weight.to_numpy())


def _has_both_outcomes(people: pd.DataFrame) -> bool:
    return people.dropna(subset="log_odds").positive.nunique() == 2


@dataclass(frozen=True)
class _Scores:
    """Assessed people as arrays, from any part of which a calibration or a threshold can be fitted."""

    positive: np.ndarray
    log_odds: np.ndarray
    weight: np.ndarray
    site: np.ndarray
    group: np.ndarray  # the target is met in each group
    point: OperatingPoint

    @classmethod
    def of(cls, people: pd.DataFrame, point: OperatingPoint, every_site: bool) -> "_Scores":
        # Each outcome keeps its total weight, and so the prevalence stays, but its sites share that equally.
        outcome = people.groupby("positive")
        total = outcome.weight.transform("sum") / outcome.site.transform("nunique")
        weight = people.weight * (total / people.groupby(["positive", "site"]).weight.transform("sum"))
        separately = every_site and point.target is not None
        return cls(
            positive=people.positive.to_numpy(bool),
            log_odds=people.log_odds.to_numpy(float),
            weight=(people.weight if separately else weight).to_numpy(float),
            site=people.site.to_numpy(str),
            group=pd.factorize(people.site)[0] * separately,
            point=point,
        )

    def _groups(self, which: np.ndarray) -> list[np.ndarray]:
        """The indices of each group that has anyone of the outcome that the target is about."""
        indices = np.arange(len(self.group))[which]
        about = self.positive[indices] == (self.point.rule != "specificity")
        return [indices[self.group[indices] == group] for group in np.unique(self.group[indices[about]])]

    def can_guarantee(self) -> bool:
        groups = self._groups(np.arange(len(self.group)))
        return all(thresholds.can_guarantee(self.positive[rows], self.point, self.weight[rows]) for rows in groups)

    def cut(self, which: np.ndarray) -> float:
        cuts = [
            thresholds.threshold(self.positive[rows], self.log_odds[rows], self.point, self.weight[rows])
            for rows in self._groups(which)
        ]
        return max(cuts) if self.point.rule == "specificity" else min(cuts)

    def calibration(self, which: np.ndarray) -> Calibration:
        return fit.calibration(self.log_odds[which], self.positive[which], self.weight[which])

    def held_out_referrals(self) -> np.ndarray:
        """Leaving out one person at a time, or a two-hundredth of them when there are more."""
        referred = np.zeros(len(self.positive), bool)
        for others, own in KFold(min(len(referred), 200), shuffle=True, random_state=0).split(referred):
            referred[own] = self.log_odds[own] >= self.cut(others)
        return referred

    def held_out_probabilities(self) -> np.ndarray:
        probabilities = np.zeros(len(self.positive))
        folds = StratifiedKFold(min(5, *np.bincount(self.positive)), shuffle=True, random_state=0)
        for others, own in folds.split(self.positive, self.positive):
            probabilities[own] = self.calibration(others).probability(self.log_odds[own])
        return probabilities
