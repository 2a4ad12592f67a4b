"""A cohort, encoded for calibration."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from screening.calibration import scales
from screening.calibration.ages import with_ages_of
from screening.calibration.cohort import Cohort, Labelled, LeftOut, Progress, taught
from screening.calibration.heads import Start
from screening.core.errors import CannotAssess, ScreeningError
from screening.pipeline.eligibility import check_age
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.profiles.evidence import Population


@dataclass(frozen=True)
class Sample:
    """`images` has the cohort's columns, and these.

    features, appearance: None if it was not assessed, or only its recorded score is left
    log_odds: under the starting head
    old: the probability under the profile in use
    assessed; taught: whether the person taught the starting head, or the one in use
    """

    images: pd.DataFrame
    population: Population
    left_out: LeftOut


def collect(cohort: Cohort, start: Start, old: Screener | None, population: Population, progress: Progress) -> Sample:
    from_record = {"log_odds": start.base, "old": old and old.profile}
    readers = {column: scales.reader(profile) for column, profile in from_record.items() if profile}

    def recorded(column: str, image: Labelled) -> float | None:
        return readers[column](*image.recorded) if image.recorded and column in readers else None

    def measure(scan: Scan, image: Labelled) -> dict[str, Any]:
        if not scan.digest and start.base and (probability := recorded("log_odds", image)) is not None:
            log_odds = start.base.calibration.log_odds(np.clip(probability, 1e-300, 1 - 1e-15))
            return {"log_odds": log_odds, "old": recorded("old", image)}
        try:
            sight, encoded = scan.encode(start.encoder, start.task.kind, start.shrink)
        except CannotAssess as error:
            return {"cause": error.reason}
        if sight.doubt:  # it is never cleared, whatever the threshold
            return {"cause": sight.doubt}
        return {
            "picture": sight.appearance.tobytes(),
            "features": encoded.features,
            "appearance": sight.appearance,
            "log_odds": float(start.scorer.log_odds(encoded.features)) if start.scorer else None,
            "old": old.score(scan, age=image.age).probability if old else None,
        }

    blank = dict.fromkeys(("features", "appearance", "log_odds", "old"))
    images, left_out = cohort.read(lambda scan, image: blank | measure(scan, image), progress)
    population = with_ages_of(images[images.cause.isna()], population, start.task.kind)
    images["cause"] = [cause or _too_young_or_old(age, population) for cause, age in images[["cause", "age"]].values]
    images = images.astype({"log_odds": float, "old": float}).assign(assessed=images.cause.isna())
    images["taught"] = taught(images, start.base, old.profile if old else None)
    for file, positive, cause in images[~images.assessed][["file", "positive", "cause"]].values:
        why = f"{'Positive' if positive else 'Negative'} images that could not be assessed"
        left_out.setdefault(why, []).append(f"{file}: {cause}")
    if not images.assessed.any():
        ((commonest, _),) = Counter(map(str, images.cause)).most_common(1)
        raise ScreeningError(f"None of the labelled images could be assessed. {commonest}")
    return Sample(images.assign(log_odds=images.log_odds.where(images.assessed)), population, left_out)


def _too_young_or_old(age: float | None, population: Population) -> object:
    try:
        check_age(age, population)
    except CannotAssess as error:
        return error.reason
    return None
