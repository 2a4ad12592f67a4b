"""Put a cohort to every contender, in one pass over its images."""

from typing import Any

import pandas as pd

from screening.calibration.cohort import Cohort, Labelled, Progress, taught
from screening.calibration.contenders import Contender
from screening.calibration.evaluation import PREDICTED, Evaluation
from screening.core.errors import CannotAssess, ScreeningError
from screening.pipeline.scan import Scan
from screening.tasks import Task


def judge(task: Task, cohort: Cohort, contenders: list[Contender], progress: Progress) -> Evaluation:
    cohort.check_both_outcomes()
    screeners = [each.screener for each in contenders if each.screener]

    def measure(scan: Scan, image: Labelled) -> dict[str, Any]:
        row: dict[str, Any] = {"predicted": [each.predict(scan, image) for each in contenders]}
        if not screeners:
            return row
        try:  # the gate's view is the same for any copy of a picture, whatever its format
            sight, _ = scan.encode(screeners[0].encoder, task.kind, screeners[0].profile.shrink)
            row["picture"] = sight.appearance.tobytes()
        except CannotAssess as error:
            row["cause"] = error.reason
        return row

    images, left_out = cohort.read(measure, progress)
    images["counted"] = ~taught(images, *(screener.profile for screener in screeners))
    if not images.counted.all():
        left_out["Images of people whom one of these models learnt from"] = images.file[~images.counted].tolist()
    if images[images.counted].groupby("person").positive.any().nunique() < 2:
        causes = "; ".join(f"{why.lower()}: {len(what)}" for why, what in left_out.items())
        raise ScreeningError(f"No positive or no negative person is left to judge the models on ({causes}).")
    predicted = {
        each.name: pd.DataFrame([row[place] for row in images.predicted], columns=[*PREDICTED, "blocks"]).astype(
            {"probability": float}
        )
        for place, each in enumerate(contenders)
    }
    evaluation = Evaluation(task, cohort, contenders, images.drop(columns="predicted"), predicted, left_out)
    if not any("auroc" in figures for figures in evaluation.figures.values()):
        reasons = predicted[contenders[0].name].reason.replace("", None).mode()
        raise ScreeningError(f"No positive or no negative person could be assessed. {' '.join(reasons[:1])}")
    return evaluation
