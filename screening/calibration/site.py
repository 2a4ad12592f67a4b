"""Recalibrate on a site's own people."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from screening import settings
from screening.calibration import fit, metrics, thresholds, verification
from screening.calibration.cohort import Cohort, LeftOut, Progress
from screening.calibration.fitter import by_person, figures_of, fit_scores
from screening.calibration.heads import Choice, Start, choose, outcomes
from screening.calibration.sample import Sample, collect
from screening.calibration.thresholds import FEWEST
from screening.core.errors import ScreeningError
from screening.pipeline.gate import gate_for
from screening.pipeline.screener import Screener
from screening.profiles import identity
from screening.profiles.evidence import Evidence, OperatingPoint, Population
from screening.profiles.profile import Profile

_FOR_AN_APPEARANCE = 60  # images
_PERSON_COLUMNS = ["person", "positive", "weight", "log_odds", "old", "extras", "age", "sex", "device"]

_IF_ONLY_REFERRED = (
    "If only people who had been referred were tested and labelled, the missed cases are absent and sensitivity "
    "is overstated. Label everyone in a period, or a random sample of them."
)
_THESE_PEOPLE = "The figures cover assessed images from this population only."
_BY_HAND = "The threshold was set by hand on these same people, so sensitivity and specificity are optimistic."
_UNKNOWN_LEARNERS = (
    "It was not recorded whom this head learnt from, so no guarantee is given: if they are among the people it was "
    "judged on, the figures flatter it."
)
_OWN_LIMITS = (_IF_ONLY_REFERRED, _THESE_PEOPLE, _BY_HAND, _UNKNOWN_LEARNERS, verification.ONLY_REFERRED)


@dataclass(frozen=True)
class Proposal:
    """A new profile beside the one in use. Nothing is stored until `store.add` or `screener.activate`."""

    profile: Profile
    old: Profile | None  # the active one
    people: pd.DataFrame  # held out and assessed, as the fitter gives them, with `old`: the probability in use
    left_out: LeftOut
    summary: str  # what the labels held, and what became of the head
    question: str = ""  # about labels that were not understood
    only_referred: bool = False  # then no sensitivity is known, and the threshold in use is kept

    @property
    def unchanged(self) -> bool:
        return self.profile.operating_point.rule == "kept"

    @property
    def cautions(self) -> list[str]:
        """The limits of this calibration, without those of the model that it started from."""
        return [limit for limit in self.profile.evidence.limits if limit in _OWN_LIMITS]

    def at_threshold(self, threshold: float) -> "Proposal":
        """With a threshold moved by hand, which gives up the guarantee."""
        people = self.people.assign(referred=self.people.probability >= threshold)
        profile = self.profile.with_threshold(threshold, OperatingPoint(rule="manual"), self.profile.site)
        if not self.only_referred:
            (fitted,) = profile.evidence.figures
            figures = figures_of(people, fitted.data).model_copy(update={"not_assessed": fitted.not_assessed})
            changes = {"figures": (figures,), "threshold": None, "limits": (*profile.evidence.limits, _BY_HAND)}
            profile = profile.replaced(evidence=profile.evidence.model_copy(update=changes)).named_by_content()
        return replace(self, profile=profile, people=people)


def site_name(given: str = "") -> str:
    return " ".join(given.split()) or settings.load().clinic or "an unnamed site"


def propose(
    cohort: Cohort, start: Start, old: Screener | None, point: OperatingPoint, site: str, progress: Progress
) -> Proposal:
    cohort.check_both_outcomes()
    earlier = start.base or (old.profile if old else None)
    population = earlier.population if earlier else Population(description="")
    sample = collect(cohort, start, old, population, progress)
    return from_sample(sample, cohort, start, old.profile if old else None, point, site)


def from_sample(
    sample: Sample, cohort: Cohort, start: Start, old: Profile | None, point: OperatingPoint, site: str
) -> Proposal:
    """Fix the scoring on one part of the people, then calibrate it and set the threshold on the rest."""
    assessed = sample.images[sample.images.assessed]
    _check_direction(assessed)
    if _only_referred(cohort, assessed, old):
        return _threshold_kept(sample, cohort, start, old, site)
    taught = assessed[assessed.taught].person.nunique()
    stay_out = f"{taught} people taught the model earlier, and so cannot judge it." if taught else ""
    _check_counts(outcomes(assessed[~assessed.taught]), point, cohort, stay_out)

    heaviest = assessed.weight.max() / assessed.weight.min()
    choice = choose(start, sample.images, {positive: _needed(point, positive, heaviest) for positive in (True, False)})
    if choice.scorer.learners is None:
        point = point.model_copy(update={"confidence": None})
    fitted = fit_scores(choice.held_out[_PERSON_COLUMNS].assign(site=site).drop(columns="old"), point)
    if point.confidence and not fitted.point.confidence:
        raise _with_way_out(
            cohort,
            f"A {point} takes more results than these, because one person tested stands for up to {heaviest:.3g} who "
            "were not. Wait for more or raise the audit share",
        )
    (figures,) = fitted.figures
    if not figures.auroc.above_chance:
        cause = "The labels look reversed" if figures.auroc.high < 0.5 else "The model is near chance on these images"
        raise ScreeningError(f"{cause} (AUROC {figures.auroc}). Check the labels and the task, or try another model.")

    figures = figures.model_copy(update={"not_assessed": max(figures.not_assessed or 0, cohort.not_assessed)})
    origin = {"store": identity.store_token(create=True), "representative": cohort.only_referred is False}
    calibration = fitted.calibration.model_copy(update=origin)
    counted = f"{len(assessed)} images of {assessed.person.nunique()} people"
    evidence = _evidence(start, choice, cohort, f"{counted}: {site}.").model_copy(update={"figures": (figures,)})
    population = _population(sample, start, site)
    profile = choice.scorer.profile(replace(fitted, calibration=calibration), population, evidence, site)
    people = fitted.people.assign(old=by_person(choice.held_out[["person", "positive", "old"]], "old").old)
    summary = (cohort.origin, f"There are {counted}{_mixed(assessed)}.", stay_out, choice.why, population.age_limits)
    return Proposal(
        profile,
        old,
        people.dropna(subset="log_odds"),
        sample.left_out,
        " ".join(filter(None, summary)),
        cohort.question,
    )


def _only_referred(cohort: Cohort, assessed: pd.DataFrame, old: Profile | None) -> bool:
    if cohort.only_referred is not None or not old:
        return bool(cohort.only_referred)
    return verification.cut_off_at(old.threshold, assessed.groupby("person").old.max().dropna().to_numpy())


def _threshold_kept(sample: Sample, cohort: Cohort, start: Start, old: Profile | None, site: str) -> Proposal:
    """Any higher threshold would lose cases on top of an unknown number, so the one in use stays."""
    if not (old and start.base and start.base.name == old.name):
        raise ScreeningError(
            f"{verification.ONLY_REFERRED} Another model cannot be fitted to them. {verification.CURE}"
        )
    people = by_person(sample.images[_PERSON_COLUMNS], "log_odds", "old").dropna(subset="old")
    people = people.assign(
        probability=people.old, held_out_probability=people.old, referred=people.old >= old.threshold
    )
    limits = tuple(dict.fromkeys((*old.evidence.limits, verification.ONLY_REFERRED)))
    limited = old.replaced(evidence=old.evidence.model_copy(update={"limits": limits}))
    profile = limited.with_threshold(old.threshold, OperatingPoint(rule="kept"), site)
    return Proposal(profile, old, people, sample.left_out, cohort.origin, only_referred=True)


def _evidence(start: Start, choice: Choice, cohort: Cohort, data: str) -> Evidence:
    """The terms and limits of the model that it started from still hold."""
    earlier = start.base.evidence if start.base else Evidence(data=(), figures=())
    encoder = f"Encoder: {start.encoder.spec.title}; {start.encoder.spec.licence}."
    limits = [_THESE_PEOPLE]
    if cohort.only_referred is None:
        limits.append(_IF_ONLY_REFERRED)
    if choice.scorer.learners is None:
        limits.append(_UNKNOWN_LEARNERS)
    limits += [limit for limit in earlier.limits if limit not in _OWN_LIMITS]
    return Evidence(data=tuple(dict.fromkeys((data, *earlier.data, encoder))), figures=(), limits=tuple(limits))


def _population(sample: Sample, start: Start, site: str) -> Population:
    seen = sample.images.appearance[sample.images.assessed].dropna()
    changes: dict[str, object] = {"description": f"people screened at {site}"}
    if len(seen) >= _FOR_AN_APPEARANCE:  # with fewer, it goes on knowing what the earlier profile knew
        changes["gate"] = gate_for(start.task.kind).appearance_id
        changes["appearances"] = (fit.appearance(np.stack(seen.tolist())),)
    return sample.population.model_copy(update=changes)


def _mixed(images: pd.DataFrame) -> str:
    both = (images.groupby("person").positive.nunique() > 1).sum()
    return f"; {both} have images of both outcomes and count as positive" if both else ""


def _needed(point: OperatingPoint, positive: bool, heaviest: float = 1) -> int:
    if point.target and point.confidence and positive == (point.rule == "sensitivity"):
        return max(round(heaviest * thresholds.people_needed(point.target)), FEWEST)
    return FEWEST


def _check_counts(positives: pd.Series, point: OperatingPoint, cohort: Cohort, stay_out: str) -> None:
    for positive, name in ((True, "positive"), (False, "negative")):
        count, needed = int((positives == positive).sum()), _needed(point, positive)
        if count < needed:
            aim = f"A {point}" if needed > FEWEST else "Calibration"
            problem = f"{aim} takes at least {needed} {name} people who can be assessed, and there are {count}."
            problem = f"{problem} {stay_out}".strip()
            if count < FEWEST:
                raise cohort.refusal(f"{problem} Gather more results.")
            raise _with_way_out(cohort, f"{problem} Gather more results")


def _with_way_out(cohort: Cohort, problem: str) -> ScreeningError:
    error = cohort.refusal(f"{problem}, or accept a point estimate with no guarantee.")
    error.add_note("For a point estimate, add --point-estimate.")
    return error


def _check_direction(images: pd.DataFrame) -> None:
    """A new head would learn reversed labels as readily as right ones, so ask the model in use."""
    scored = images.dropna(subset="old")
    if scored.positive.nunique() == 2:
        found = metrics.auroc(scored.positive.to_numpy(), scored.old.to_numpy())
        if found.high < 0.5:
            raise ScreeningError(
                f"The labels look reversed: the model in use scores the negatives higher (AUROC {found})."
            )
