"""A threshold from how many people a site can refer, or by value, with what it is expected to miss."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from screening.calibration import metrics, registered, scales, tradeoffs, verification
from screening.calibration.cohort import Progress, no_progress
from screening.calibration.site import site_name
from screening.calibration.thresholds import FEWEST, HAIR
from screening.core.errors import ScreeningError
from screening.core.period import ALL_TIME, Period
from screening.models.runtime import Device
from screening.pipeline.features import CachedScan, FeatureCache
from screening.pipeline.parallel import in_order
from screening.pipeline.screener import Screener
from screening.profiles import identity, store
from screening.profiles.evidence import OperatingPoint
from screening.profiles.profile import Profile
from screening.register import Register, visits

_MOST_RESCORED = 2000  # visits, the latest, of those that another head screened


@dataclass(frozen=True)
class Workload:
    """A period's visits as the active profile scores them. `probability` is NaN where it cannot assess one."""

    profile: Profile
    visits: pd.DataFrame
    registered: int  # with those that could not be scored again

    @classmethod
    def of(
        cls, task: str, period: Period = ALL_TIME, device: Device = "auto", progress: Progress = no_progress
    ) -> "Workload":
        profile, register = store.resolve(task), Register()
        table = registered.visit_table(register, task, period)
        count, read = len(table), scales.reader(profile)
        known = [read(label, probability) for label, probability in table[["profile", "probability"]].values]
        others = table.index[[probability is None for probability in known]]
        table["probability"] = pd.Series(known, table.index, float)
        again = _scored_again(register, others[-_MOST_RESCORED:], profile, device, progress) if len(others) else {}
        table.loc[list(again), "probability"] = list(again.values())
        table = table.drop(others.difference(list(again)))
        if profile.learners:
            table["tested"] &= ~np.isin(identity.person_codes(table.patient_id.str.casefold()), profile.learners)
        return cls(profile, table.assign(weight=verification.weights(table)), count)

    @property
    def only_referred(self) -> bool:
        return bool(self.visits.tested.any() and not self.visits.weight.any())

    @property
    def confirmed(self) -> pd.DataFrame:
        """The assessed visits whose results can be counted, with their weights."""
        table = self.visits.assign(weight=self.visits.tested * 1.0) if self.only_referred else self.visits
        return table[table.weight > 0].dropna(subset="probability")

    @property
    def notes(self) -> str:
        """On the visits that no threshold can refer."""
        unassessed, lost = self.visits.probability.isna().sum(), self.registered - len(self.visits)
        notes = {
            "The register has no visit to count.": not self.registered,
            f"{unassessed:,} visits could not be assessed, and need a retake or a clinician besides.": unassessed,
            f"{lost:,} visits that another model screened were not scored again, and are left out.": lost,
        }
        return " ".join(note for note, applies in notes.items() if applies)

    def every_threshold(self, test_cost: float | None) -> pd.DataFrame:
        people = self.confirmed
        if not people.positive.any():
            raise ScreeningError("The table takes confirmed cases, and the register has none in this period.")
        thresholds = tradeoffs.every_threshold(people)
        return tradeoffs.table(people, thresholds, test_cost=test_cost, only_referred=self.only_referred)

    def referred(self, threshold: float) -> int:
        return int((self.visits.probability >= threshold).sum())

    def with_threshold(
        self, *, refer_share: float | None = None, refer_count: int | None = None, value: float | None = None
    ) -> Profile:
        """A new profile. A share or count is of this period's visits, and is never exceeded among them."""
        if [refer_share, refer_count, value].count(None) != 2:
            raise ScreeningError("Give one of a share to refer, a number to refer and a value.")
        if value is None:
            share = self._share(refer_share, refer_count)
            value, point = self._threshold_for(share), OperatingPoint(rule="capacity", target=share)
        elif 0 < value < 1:
            point = OperatingPoint(rule="manual")
        else:
            raise ScreeningError(f"A threshold lies between 0 and 1, such as 0.3, and {value:g} does not.")
        return self.profile.with_threshold(value, point, site_name(), self.expectation(value))

    def _share(self, share: float | None, count: int | None) -> float:
        if self.visits.probability.count() < FEWEST:
            raise ScreeningError(
                f"A threshold from capacity takes at least {FEWEST} assessed visits for {self.profile.task.title} in "
                f"the register, and there are {self.visits.probability.count()}. Screen more people first."
            )
        if count is not None and not 0 < count < self.registered:
            raise ScreeningError(f"The number to refer must be from 1 to {self.registered - 1:,}: fewer than all.")
        share = (count or 0) / self.registered if share is None else share
        if not 0 < share < 1:
            raise ScreeningError(f"The share to refer lies between 0 and 1, such as 0.15, and {share:g} does not.")
        return share

    def _threshold_for(self, share: float) -> float:
        scores = np.sort(self.visits.probability.dropna())[::-1]
        places = math.floor(share * len(self.visits) + 1e-9)
        if places >= len(scores):
            return max(float(scores[-1]) * (1 - HAIR), 1e-300)
        referred = scores[scores > scores[places]]
        if not len(referred):
            raise ScreeningError(f"That would refer none of these {len(self.visits):,} visits. Allow more.")
        return float(referred[-1] + scores[places]) / 2

    def expectation(self, threshold: float) -> str:
        """What this threshold misses: measured where the site's results allow, and otherwise estimated."""
        confirmed = self.confirmed
        cases = confirmed[confirmed.positive]
        missed = (cases.probability < threshold).to_numpy()
        if len(cases) >= FEWEST and not self.only_referred:
            share = metrics.share(missed, cases.weight.to_numpy(), confirmed.weight.max())
            return (
                f"By the site's confirmed results, it is expected to miss {100 * share.value:.0f} of every 100 cases "
                f"(95% interval {100 * share.low:.0f} to {100 * share.high:.0f})."
            )
        low, high = self._estimated_misses(threshold)
        known = f" It would clear {missed.sum()} of the {len(cases)} cases confirmed so far." if len(cases) else ""
        return (
            f"It is expected to miss roughly {100 * low:.0f} to {100 * high:.0f} of every 100 cases. That is an "
            f"estimate from the model's earlier evidence, not a measurement here. It will be worse if the disease is "
            f"common here, or harder to see.{known}"
        )

    def _estimated_misses(self, threshold: float) -> tuple[float, float]:
        """The least and most, if the two outcomes' log-odds are normal and as far apart as in the evidence."""
        evidence = self.profile.evidence
        figures = [each for each in evidence.figures if each.setting in ("home", "unseen")]
        aurocs = np.clip([(each.auroc.low, each.auroc.value) for each in figures], 0.501, 0.999)
        gaps = 2**0.5 * stats.norm.ppf(aurocs)
        if self.visits.probability.count() >= FEWEST:
            # The site's own share referred allows for a shift in scores. While cases are rare, it is the healthy's.
            share = np.clip(self.referred(threshold) / self.visits.probability.count(), 1e-4, 1 - 1e-4)
            misses = stats.norm.sf(gaps + stats.norm.ppf(share))
        else:
            moved = special.logit(threshold) - special.logit(evidence.threshold or self.profile.threshold)
            found = np.clip([(each.sensitivity.low, each.sensitivity.value) for each in figures], 0.005, 0.995)
            misses = stats.norm.sf(stats.norm.ppf(found) - moved / gaps)
        return float(misses.min()), float(misses.max())


def _scored_again(
    register: Register, visit_ids: pd.Index, profile: Profile, device: Device, progress: Progress
) -> dict[int, float]:
    """The highest probability of each visit whose images can still be had."""
    screener, found = Screener(profile, device), {}

    def highest(visit_id: int) -> float | None:
        visit = loaded[visit_id]
        scans = [CachedScan(registered.scan_of(register, file), cache) for file in visit.files if file.digest]
        if not all(scan.digest for scan in scans):
            return None
        probabilities = (screener.score(scan, age=visit.age).probability for scan in scans)
        return max((each for each in probabilities if each is not None), default=math.nan)

    loaded = {visit_id: visits.load(register, visit_id) for visit_id in visit_ids}
    with FeatureCache() as cache:
        for done, (visit_id, probability) in enumerate(zip(loaded, in_order(highest, loaded), strict=True), 1):
            if probability is not None:
                found[visit_id] = probability
            progress(done, len(loaded))
    return found
