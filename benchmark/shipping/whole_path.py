"""Figures as a clinic would meet them: each file through the gate and the screener, each person by the one rule."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.data.files import picture
from benchmark.shifts import SHIFTS
from screening.calibration import metrics
from screening.core.header import Side
from screening.core.results import Result
from screening.core.rule import decide
from screening.core.visits import Visit, VisitFile
from screening.pipeline.features import CachedScan, FeatureCache
from screening.pipeline.parallel import in_order
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.profiles.evidence import Figures, Setting


def screened(screener: Screener, rows: pd.DataFrame, *, shifted: bool = False) -> pd.DataFrame:
    """Adds each image's `result`. If `shifted`, the images take the simulated changes of device in turn."""
    changes = list(SHIFTS.values())

    def score(numbered: tuple[int, Path]) -> Result:
        number, image = numbered
        scan = Scan.of(changes[number % len(changes)](picture(image)) if shifted else image)
        return screener.score(CachedScan(scan, cache))

    with FeatureCache() as cache:
        return rows.assign(result=list(in_order(score, enumerate(rows.image))))


def people(screener: Screener, images: pd.DataFrame) -> pd.DataFrame:
    """One row a person. An eye's side is the set's, and someone with one eye in the set counts as having only that."""
    kind, rows = screener.profile.task.kind, {}
    images = images.assign(side=images.reindex(columns=["side"]).side.fillna("left"))
    for person, own in images.groupby("person"):
        files = tuple(
            VisitFile(
                name=str(row.Index), digest=str(row.Index), results={screener.task: row.result}, chosen_side=row.side
            )
            for row in own.itertuples()
        )
        only_eye: Side = own.side.iloc[0] if own.side.nunique() == 1 else ""
        outcome = decide(Visit(person=str(person), kind=kind, files=files, only_eye=only_eye), screener.task)
        score = np.nan if outcome.probability is None else outcome.probability
        rows[person] = {"positive": own.positive.any(), "score": score, "referred": outcome.decision == "refer"}
    return pd.DataFrame.from_dict(rows, orient="index")


def figures(screener: Screener, images: pd.DataFrame, setting: Setting, title: str) -> Figures:
    found = people(screener, images)
    return metrics.figures(setting, title, *(found[column].to_numpy() for column in ("positive", "score", "referred")))
