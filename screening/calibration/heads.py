"""Keep the head or learn a new one, and say who is left to set the threshold."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from screening.calibration import fit, metrics
from screening.calibration.sample import Sample, by_person, folds
from screening.calibration.thresholds import FEWEST
from screening.core.errors import ScreeningError
from screening.models.encoder import Encoder
from screening.profiles.profile import Method
from screening.profiles.scoring import Head, referral_log_odds
from screening.tasks import Task

FOR_A_PROBE = 30  # people of each outcome, besides those set aside, to challenge an existing head
_GAIN = 0.005  # of cross-validated AUROC, by which a probe must win


@dataclass(frozen=True)
class Scoring:
    """Everything that puts people in order. `head` is None for an encoder that has none yet."""

    encoder: Encoder
    task: Task
    method: Method
    head: Head | None
    class_temperature: float = 1
    shrink: int | None = None

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        assert self.head
        logits = self.head.logits(self.encoder.part(features, self.head.feature))
        return referral_log_odds(logits / self.class_temperature, self.task.refers)

    def probed(self, features: np.ndarray, grades: pd.Series) -> "Scoring":
        head = fit.probe(self.encoder.part(features, "pooled"), grades.to_numpy(), len(self.task.classes))
        return replace(self, method="probe", head=head, class_temperature=1)


def choose(start: Scoring, sample: Sample, needed: dict[bool, int]) -> tuple[Scoring, np.ndarray, str]:
    """The frozen scoring, which images had no part in it, and why. `needed` people of each outcome must have none."""
    images, everyone = sample.images, np.ones(len(sample.images), bool)
    if (images.grade < 0).any():
        if start.head:
            return start, everyone, "The labels give no classes, so the head is kept and everyone sets the threshold."
        sides = {"classes": ("negative", "positive"), "referable": ("positive",), "synonyms": {}, "prompts": {}}
        start, images = (
            replace(start, task=start.task.model_copy(update=sides)),
            images.assign(grade=images.positive * 1),
        )

    # The same share of each outcome is set aside, which keeps the prevalence.
    sick = images.groupby("person").positive.any().sample(frac=1, random_state=0)
    counts = sick.value_counts()
    share = max(0.5, *(needed[side] / counts[side] for side in needed))
    aside = (counts * share - 1e-9).map(math.ceil)
    if (counts - aside).min() < (FOR_A_PROBE if start.head else FEWEST):
        if start.head:
            return start, everyone, "Too few people can be spared for a new head, so everyone sets the threshold."
        raise ScreeningError(
            f"This model has no head yet. Learning one takes about {max(needed.values()) + FEWEST} people of each "
            f"outcome, and there are {counts[True]} positive and {counts[False]} negative."
        )
    held_out = images.person.isin(sick.index[sick.groupby(sick).cumcount() < sick.map(aside)]).to_numpy()
    learning, features = images[~held_out], sample.features[~held_out]
    learners = learning.person.nunique()
    if not start.head:
        return (
            start.probed(features, learning.grade),
            held_out,
            f"A head was learnt from {learners} other people.",
        )

    tried = np.zeros(len(learning))
    for test in folds(learning):
        tried[test] = start.probed(features[~test], learning.grade[~test]).log_odds(features[test])
    new, old = _auroc(learning, tried), _auroc(learning, start.log_odds(features))
    why = f"In cross-validation on {learners} other people, a new head reached AUROC {new:.3f} against {old:.3f}"
    if new > old + _GAIN:
        return start.probed(features, learning.grade), held_out, f"{why}, so it is used."
    return start, held_out, f"{why}, so the existing head is kept."


def _auroc(images: pd.DataFrame, raw: np.ndarray) -> float:
    people = by_person(images.assign(raw=raw))
    return metrics.auroc(people.positive.to_numpy(), people.raw.to_numpy()).value
