"""What an evaluation judges: profiles, zero-shot models that have none, and columns of scores in the label table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from screening.calibration.cohort import Cohort, Labelled
from screening.calibration.scorer import Scorer
from screening.calibration.start import starting_point
from screening.core.errors import CannotAssess, ScreeningError
from screening.core.outcomes import word
from screening.models import catalogue, weights
from screening.models.runtime import Device
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.profiles import store
from screening.profiles.scoring import sigmoid
from screening.tasks import Task

_SCORE = re.compile(r"score|prob|cad4tb|qxr|lunit|predict|logit|\b(cad|ai)\b")
_NO_SCORE = re.compile(
    r"\b(age|id|no|number|serial|year|years|month|months|day|days|date|weight|height|bmi|temperature|cd4|hba1c|"
    r"pressure|iop|duration|cycle|ct|threshold|x|y|w|h|width|column)\b"
)
_DISTINCT = 8  # values, for a column whose name does not say that it holds scores


@dataclass(frozen=True)
class Contender:
    name: str
    method: str
    screener: Screener | None = None
    scorer: Scorer | None = None  # with neither, it is the table's column of this name

    def predict(self, scan: Scan, image: Labelled) -> dict[str, Any]:
        """Only a profile has a threshold, and so a decision."""
        if self.screener:
            result = self.screener.score(scan, age=image.age)
            return result.row() | {"blocks": result.blocks}
        if not self.scorer:
            score = number(image.extras.get(self.name, ""))
            return {"probability": score, "reason": "The table has no score for it." if score is None else ""}
        try:
            features = scan.encode(self.scorer.encoder, self.scorer.task.kind, None)[1].features
        except CannotAssess as error:
            return {"probability": None, "reason": str(error)}
        return {"probability": float(sigmoid(self.scorer.log_odds(features)))}


def of_models(
    task: Task, models: Sequence[str], profiles: Sequence[str | Path], device: Device = "auto"
) -> list[Contender]:
    """With none named, the active profile. One that gives no decision in a clinic is judged all the same."""
    found: dict[str, Contender] = {}
    for model in models:
        if not store.find(task.name, model) and store.model_named(task, model).method == "zero-shot":
            found[model] = Contender(model, "zero-shot", scorer=starting_point(task, model, None, device).scorer)
            continue
        profile = store.resolve(task.name, model)
        if not (spec := catalogue.load(profile.encoder)).installed:
            weights.install(spec)
        found[profile.label] = Contender(model, profile.method, Screener(profile, device, on_trial=True))
    named = [store.resolve(task.name, profile=name) for name in profiles]
    if not (models or profiles):
        named = [store.resolve(task.name)]
    for profile in named:
        taken = profile.name in [contender.name for contender in found.values()]
        screener = Screener(profile, device, on_trial=True)
        found.setdefault(profile.label, Contender(profile.label if taken else profile.name, profile.method, screener))
    return list(found.values())


def of_columns(cohort: Cohort, chosen: Sequence[str]) -> list[Contender]:
    """Unless they are chosen, the numeric columns that are named as scores, or that look like them."""
    table = pd.DataFrame([image.extras for image in cohort.images]).fillna("")
    scores = {name: table[name].map(number).dropna().astype(float) for name in table}
    numeric = {word(name): name for name in table if 2 * len(scores[name]) > (table[name] != "").sum()}
    for name in chosen:
        if word(name) not in numeric:
            there = f"Choose from: {', '.join(numeric.values())}." if numeric else "The labels come with none."
            raise ScreeningError(f"There is no column of numbers called '{name}'. {there}")

    def holds_scores(heading: str) -> bool:
        values = scores[numeric[heading]]
        if _NO_SCORE.search(heading) and "score" not in heading:
            return False
        return bool(_SCORE.search(heading) or (values.nunique() >= _DISTINCT and values.between(0, 100).all()))

    headings = dict.fromkeys(map(word, chosen)) or filter(holds_scores, numeric)
    return [Contender(numeric[heading], "column") for heading in headings]


def number(cell: str) -> float | None:
    """With a decimal point or comma, and perhaps a per cent sign."""
    text = cell.strip().removesuffix("%").strip().replace(",", ".")
    return float(text) if re.fullmatch(r"[-+]?(\d{1,15}\.?\d*|\.\d+)([eE][-+]?\d\d?)?", text) else None
