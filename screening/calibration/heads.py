"""Keep the head or learn a new one, and say who is left to set the threshold."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from screening.calibration import fit, metrics
from screening.calibration.cohort import learner_codes
from screening.calibration.fitter import by_person
from screening.calibration.scorer import Scorer
from screening.calibration.thresholds import FEWEST
from screening.core.errors import ScreeningError
from screening.models.encoder import Encoder
from screening.profiles.profile import Profile
from screening.tasks import Task

FOR_A_PROBE = 30  # people of each outcome, besides those set aside, to challenge an existing head
_GAIN = 0.005  # of cross-validated AUROC, by which a probe must win


@dataclass(frozen=True)
class Start:
    """What a calibration starts from."""

    encoder: Encoder
    task: Task
    shrink: int | None = None
    scorer: Scorer | None = None  # None for an encoder that has no head yet
    base: Profile | None = None  # whose head that is


@dataclass(frozen=True)
class Choice:
    scorer: Scorer
    held_out: pd.DataFrame  # the images of the people who had no part in it, with their `log_odds`
    why: str


def choose(start: Start, images: pd.DataFrame, needed: dict[bool, int]) -> Choice:
    """`needed` people of each outcome are held out, and never one who taught an earlier head."""
    assessed, unseen = images[images.assessed], images[~images.taught]
    if start.scorer and (assessed.grade < 0).any():
        return Choice(start.scorer, unseen, "The labels give no classes, so the model's way of scoring is kept.")
    if start.scorer and assessed.features.isna().any():
        return Choice(start.scorer, unseen, "Not every image was kept, so the model's way of scoring is kept.")

    learning = assessed[~assessed.person.isin(_set_aside(assessed, needed))]
    held_out = images[~images.person.isin(learning.person) & ~images.taught]
    # The head in use knows those who taught it, so only other people can judge between it and a new one.
    judges = learning[~learning.taught]
    if not start.scorer or start.scorer.learners is None:
        if fewest(learning) >= (FOR_A_PROBE if start.scorer else FEWEST):
            return _learnt(
                start, learning, held_out, f"The model learnt from {learning.person.nunique()} other people."
            )
        if not start.scorer:
            counts = outcomes(assessed).value_counts()
            raise ScreeningError(
                f"This model has no head yet. Learning one takes about {max(needed.values()) + FEWEST} people of each "
                f"outcome, and there are {counts[True]} positive and {counts[False]} negative."
            )
    if fewest(learning) < FOR_A_PROBE or fewest(judges) < FEWEST:
        return Choice(start.scorer, unseen, "Too few people can be spared to teach the model, so its scoring is kept.")

    tried = pd.Series(np.nan, learning.index)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    for others, own in folds.split(learning, learning.positive, learning.person):
        tried.iloc[own] = _probe(start, learning.iloc[others]).log_odds(_features(learning.iloc[own]))
    new, old = _auroc(judges.assign(log_odds=tried)), _auroc(judges)
    why = f"Taught on {learning.person.nunique()} other people, the model reached AUROC {new:.3f} against {old:.3f}"
    if new > old + _GAIN:
        return _learnt(start, learning, held_out, f"{why} before, so the new head is used.")
    return Choice(start.scorer, held_out, f"{why} before, so the existing head is kept.")


def outcomes(images: pd.DataFrame) -> pd.Series:
    """For each person, whether they are positive."""
    return images.groupby("person").positive.any()


def fewest(images: pd.DataFrame) -> int:
    positive = outcomes(images)
    return int(min(positive.sum(), (~positive).sum()))


def _set_aside(images: pd.DataFrame, needed: dict[bool, int]) -> pd.Index:
    """Half of the people or more, and the same share of each outcome, which keeps the prevalence."""
    everyone = outcomes(images).value_counts()
    free = outcomes(images[~images.taught]).sample(frac=1, random_state=0)
    counts = free.value_counts()
    share = max(max(needed[outcome], everyone[outcome] / 2) / counts[outcome] for outcome in needed)
    aside = (counts * share - 1e-9).map(math.ceil)
    return free.index[free.groupby(free).cumcount() < free.map(aside)]


def _features(images: pd.DataFrame) -> np.ndarray:
    return np.stack(images.features.tolist())


def _probe(start: Start, images: pd.DataFrame) -> Scorer:
    task, grades = start.task, images.grade.to_numpy()
    if (grades < 0).any():
        outcome_only = {"classes": ("negative", "positive"), "referable": ("positive",), "synonyms": {}, "prompts": {}}
        task, grades = task.model_copy(update=outcome_only), images.positive.to_numpy(int)
    head = fit.probe(start.encoder.part(_features(images), "pooled"), grades, len(task.classes))
    earlier = start.scorer.learners if start.scorer else ()  # who may have taught the encoder too
    learners = tuple(sorted({*learner_codes(images), *(earlier or ())}))
    return Scorer(start.encoder, task, "probe", head, shrink=start.shrink, learners=learners)


def _learnt(start: Start, learning: pd.DataFrame, held_out: pd.DataFrame, why: str) -> Choice:
    scorer, assessed = _probe(start, learning), held_out[held_out.assessed]
    return Choice(
        scorer, held_out.assign(log_odds=pd.Series(scorer.log_odds(_features(assessed)), assessed.index)), why
    )


def _auroc(images: pd.DataFrame) -> float:
    people = by_person(images[["person", "positive", "log_odds", "weight"]], "log_odds")
    return metrics.auroc(people.positive.to_numpy(), people.log_odds.to_numpy(), people.weight.to_numpy()).value
