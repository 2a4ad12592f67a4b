"""What a site should know before it accepts a new profile."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from screening.calibration import metrics, scales
from screening.calibration.fitter import figures_of
from screening.calibration.site import Proposal
from screening.calibration.thresholds import FEWEST
from screening.profiles.evidence import Figures

_WORSE_AUROC = 0.05  # a fall this large is clear even if it could be chance
_LOSS_FOR_NOTHING = 0.10  # of specificity with no gain in sensitivity, or the reverse
_NEEDLESS_LOSS = 0.25  # of the same, when the profile in use already meets the target


class Thousand(NamedTuple):
    """What becomes of 1,000 people."""

    found: int
    missed: int
    referred: int

    @classmethod
    def of(cls, figures: Figures, prevalence: float) -> "Thousand":
        cases = round(1000 * prevalence)
        found = round(cases * figures.sensitivity.value)
        return cls(found, cases - found, found + round((1000 - cases) * (1 - figures.specificity.value)))


@dataclass(frozen=True)
class Review:
    proposal: Proposal

    @cached_property
    def both(self) -> pd.DataFrame:
        """The held-out people whom the profile in use could also assess."""
        people, old = self.proposal.people.dropna(subset="old"), self.proposal.old
        return people.assign(was_referred=people.old >= (old.threshold if old else np.inf))

    @cached_property
    def figures(self) -> dict[str, Figures]:
        """By profile, the new one last. There are none if only referred people were tested."""
        if self.proposal.only_referred:
            return {}
        new = {"New profile": self.proposal.profile.home_figures[0]}
        if self.both.positive.nunique() < 2:
            return new
        return {"Profile in use": figures_of(self.both.assign(referred=self.both.was_referred), "", score="old")} | new

    @property
    def prevalence(self) -> float:
        return float(np.average(self.proposal.people.positive, weights=self.proposal.people.weight))

    def per_thousand(self, prevalence: float) -> dict[str, Thousand]:
        return {name: Thousand.of(figures, prevalence) for name, figures in self.figures.items()}

    @property
    def guarantee(self) -> str:
        point = self.proposal.profile.operating_point
        if not point.target:
            return f"The threshold: {point}."
        if not point.confidence:
            return f"The threshold is set for a {point}."
        does = "finds at least {:.4g} of every 100 cases"
        does = does if point.rule == "sensitivity" else "clears at least {:.4g} of every 100 healthy people"
        return (
            f"With {point.confidence:.0%} confidence, the new profile {does.format(100 * point.target)} among people "
            "like these whose images can be assessed."
        )

    @property
    def changes(self) -> str:
        both = self.both
        if both.empty:
            return "There is no earlier profile to compare with."
        gained, lost = both[both.referred & ~both.was_referred], both[~both.referred & both.was_referred]
        return (
            f"{len(gained) + len(lost)} of the {len(both)} people checked change outcome: {len(gained)} are newly "
            f"referred ({gained.positive.sum()} of them positive) and {len(lost)} are no longer referred "
            f"({lost.positive.sum()} of them positive)."
        )

    @property
    def scale(self) -> str:
        """The two thresholds are on different scales, so the number may fall while fewer people are referred."""
        new, old = self.proposal.profile, self.proposal.old
        if not old or old.calibration == new.calibration:
            return ""
        if not scales.same_order(old, new):
            return "The new profile scores on a scale of its own, so do not compare the two thresholds' numbers."
        return (
            f"Scores are on a new scale, fitted to your people: the new threshold of {new.threshold:.2%} is the same "
            f"line as {scales.rescaled(new.threshold, new, old):.2%} on the old scale, where the threshold in use is "
            f"{old.threshold:.2%}."
        )

    @cached_property
    def worse(self) -> str:
        """Why the new profile is clearly worse than the one in use, on the same people; empty if it is not."""
        both = self.both
        if self.proposal.only_referred or min(both.positive.sum(), (~both.positive).sum()) < FEWEST:
            return ""
        positive, weights = both.positive.to_numpy(), both.weight.to_numpy()
        gain, _ = metrics.auroc_gain(positive, both.probability.to_numpy(), both.old.to_numpy(), weights)
        if gain.value <= -_WORSE_AUROC or (gain.high < 0 and gain.value < -0.01):
            return f"It tells cases from healthy people less well than the profile in use (AUROC {gain.value:+.2f})."
        new, old = (
            metrics.rates(positive, both[column].to_numpy(), weights) for column in ("referred", "was_referred")
        )
        finds_more, clears_more = (now.value - before.value for now, before in zip(new, old, strict=True))
        point = self.proposal.profile.operating_point
        sensitive_enough = point.rule == "sensitivity" and old[0].value >= (point.target or 1)
        specific_enough = point.rule == "specificity" and old[1].value >= (point.target or 1)
        if _is_needless(-clears_more, finds_more, sensitive_enough):
            return f"It refers {-100 * clears_more:.0f} more of every 100 healthy people, for little or no gain."
        if _is_needless(-finds_more, clears_more, specific_enough):
            return f"It misses {-100 * finds_more:.0f} more of every 100 cases, for little or no gain."
        return ""


def _is_needless(loss: float, gain: float, target_was_met: bool) -> bool:
    return (loss >= _LOSS_FOR_NOTHING and gain <= 0) or (loss >= _NEEDLESS_LOSS and target_was_met)
