"""A site's labelled images, encoded once and sorted into people."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedKFold

from screening.calibration.ages import with_ages_of
from screening.calibration.labels import Labels
from screening.core.errors import CannotAssess, NotAnImage, ScreeningError
from screening.core.names import person_in, side_in
from screening.core.records import Kind
from screening.models.encoder import Encoder
from screening.pipeline.eligibility import check_age
from screening.pipeline.parallel import in_order
from screening.pipeline.screener import Scan, Screener
from screening.profiles.evidence import Population

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Sample:
    images: pd.DataFrame  # file, person, positive, grade (-1 if unknown), extras, and `old`: the probability in use
    features: np.ndarray
    looks: np.ndarray
    population: Population
    left_out: dict[str, list[str]]
    origin: str = ""  # of the labels


def collect(
    folder: Path,
    labels: Labels,
    encoder: Encoder,
    kind: Kind,
    population: Population,
    shrink: int | None,
    old: Screener | None,
    progress: Progress,
) -> Sample:
    def encode(name: str) -> dict | CannotAssess:
        case, label = Scan.of(folder / name, name), labels.by_file[name]
        try:
            sight, encoded = case.encode(encoder, kind, shrink)
        except CannotAssess as error:
            return error.with_traceback(None)
        return {
            "file": name,
            "positive": label.positive,
            "grade": -1 if label.grade is None else label.grade,
            "person": labels.people.get(name) or case.header.patient_id or (side_in(name) and person_in(name)) or name,
            "age": case.header.age,
            "pixels": hashlib.sha256(case.views.base("L").image.tobytes()).digest(),
            "features": encoded.features,
            "look": sight.appearance,
            "old": old.score(case).probability if old else None,
            "extras": labels.extras.get(name, {}),
        }

    encoded, left_out = [], defaultdict(list, labels.left_out)

    def leave_out(name: str, why: CannotAssess) -> None:
        if isinstance(why, NotAnImage):
            left_out["Files that are not images"].append(name)
        else:
            side = "Positive" if labels.by_file[name].positive else "Negative"
            left_out[f"{side} images that could not be assessed"].append(f"{name}: {why}")

    for done, (name, row) in enumerate(zip(labels.by_file, in_order(encode, labels.by_file), strict=True), 1):
        if isinstance(row, dict):
            encoded.append(row)
        else:
            leave_out(name, row)
        progress(done, len(labels.by_file))
    population, rows = with_ages_of(pd.DataFrame(encoded), population, kind) if encoded else population, []
    for row in encoded:
        try:
            check_age(row["age"], population)
            rows.append(row)
        except CannotAssess as error:
            leave_out(row["file"], error)
    if not rows:
        reasons = Counter(
            line.split(": ", 1)[-1] for why, lines in left_out.items() if "assessed" in why for line in lines
        )
        raise ScreeningError(
            f"None of the labelled images could be assessed. {max(reasons, key=reasons.__getitem__, default='')}"
        )
    images = _without_copies(pd.DataFrame(rows), left_out)
    if images.empty:
        raise ScreeningError("Every image has a copy with another label. Check the labels.")
    features, looks = np.stack(images.pop("features").tolist()), np.stack(images.pop("look").tolist())
    return Sample(images.astype({"old": float}), features, looks, population, dict(left_out), labels.origin)


def _without_copies(images: pd.DataFrame, left_out: dict[str, list[str]]) -> pd.DataFrame:
    """People who share a picture are one person. A picture counts once, or not at all if its labels differ."""
    same = DisjointSet([*images.person, *images.pixels])
    for person, pixels in zip(images.person, images.pixels, strict=True):
        same.merge(person, pixels)
    images["person"] = pd.factorize(np.array([same[person] for person in images.person], object))[0]
    conflict = images.groupby("pixels")[["positive", "grade"]].transform("nunique").max(axis=1) > 1
    repeat = images.pixels.duplicated() & ~conflict
    for why, which in (("Copies with conflicting labels", conflict), ("Copies of another image", repeat)):
        if which.any():
            left_out[why] += images.file[which].tolist()
    return images[~(conflict | repeat)].drop(columns="pixels").reset_index(drop=True)


def by_person(images: pd.DataFrame) -> pd.DataFrame:
    """One `raw` score each: the highest. A positive person counts as found only through an image of the disease."""
    counted = images[images.positive == images.groupby("person").positive.transform("any")]
    return counted.groupby("person").agg({"positive": "max", "raw": "max", "old": "max", "extras": "first"})


def folds(images: pd.DataFrame) -> list[np.ndarray]:
    """Five masks over the images, with each person in one."""
    sick = images.groupby("person").positive.any()
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(sick, sick)
    return [images.person.isin(sick.index[test]).to_numpy() for _, test in splits]
