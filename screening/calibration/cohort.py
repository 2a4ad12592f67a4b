"""Images with known results, from a folder or the register, read once and sorted into people."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from screening.calibration.labels import HOW_TO_EXPLAIN, Labels
from screening.calibration.layout import people_by_layout
from screening.calibration.vocabulary import Label
from screening.core.errors import ScreeningError
from screening.core.header import Side
from screening.core.names import side_in
from screening.core.reasons import SKIPPED, Reason
from screening.pipeline.features import CachedScan, FeatureCache
from screening.pipeline.parallel import in_order
from screening.pipeline.scan import Scan
from screening.profiles import identity
from screening.profiles.profile import Profile

Progress = Callable[[int, int], None]
LeftOut = dict[str, list[str]]  # why -> what


def no_progress(done: int, total: int) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Labelled:
    file: str
    open: Callable[[], Scan]
    label: Label
    patient_id: str = ""  # as a table or the register states it
    by_layout: str = ""  # who it is to judge by folders and names, for an image with no ID
    side: Side = ""
    age: float | None = None
    extras: Mapping[str, str] = field(default_factory=dict)
    weight: float = 1  # for how many people this one stands
    recorded: tuple[str, float] | None = None  # the label of the profile that screened it, and its probability


@dataclass(frozen=True, kw_only=True)
class Cohort:
    name: str
    origin: str  # where the labels came from
    images: list[Labelled]
    left_out: LeftOut
    question: str = ""  # about labels that were not understood
    only_referred: bool | None = None  # whether only referred people were tested; None if nothing records it
    not_assessed: float = 0  # the share of visits, which can exceed that of the people with a result

    @classmethod
    def of_folder(cls, folder: Path, labels: Labels) -> "Cohort":
        layout = people_by_layout({name: labels.class_folders.get(name, []) for name in labels.by_file})
        images = [
            Labelled(
                file=name,
                open=partial(Scan.of, folder / name, name),
                label=label,
                patient_id=labels.people.get(name, ""),
                by_layout=layout[name],
                side=side_in(name),
                extras=labels.extras.get(name, {}),
            )
            for name, label in labels.by_file.items()
        ]
        return cls(
            name=folder.resolve().name,
            origin=labels.origin,
            images=images,
            left_out=dict(labels.left_out),
            question=labels.question,
        )

    def check_both_outcomes(self) -> None:
        for positive, name in ((True, "positive"), (False, "negative")):
            if not any(image.label.positive == positive for image in self.images):
                raise self.refusal(f"The labels hold only one class: nobody is {name}.")

    def refusal(self, problem: str) -> ScreeningError:
        """With the labels that were not understood, which may be its cause."""
        error = ScreeningError(f"{problem} {self.question}".strip())
        if self.question:
            error.add_note(HOW_TO_EXPLAIN)
        return error

    def read(
        self, measure: Callable[[Scan, Labelled], dict[str, Any]] | None = None, progress: Progress = no_progress
    ) -> tuple[pd.DataFrame, LeftOut]:
        """One row an image, with `file`, `person` (a number), `positive`, `grade`, `digest` and what `measure` adds.

        That may include `cause`, the reason why it was not assessed, and `picture`, by which copies are known.
        """
        rows: list[dict[str, Any]] = []
        left_out = defaultdict(list, {why: list(what) for why, what in self.left_out.items()})
        with FeatureCache() as cache:
            for done, row in enumerate(in_order(partial(_row, measure, cache), self.images), 1):
                cause: Reason | None = row["cause"]
                if cause and cause.code.effect is SKIPPED:
                    left_out["Files that are not images"].append(row["file"])
                else:
                    rows.append(row | {"place": done - 1})
                progress(done, len(self.images))
        if not rows:
            raise ScreeningError("None of the labelled files is an image.")
        images = _without_copies(_with_people(pd.DataFrame(rows)), left_out)
        if images.empty:
            raise ScreeningError("Every image has a copy with another label. Check the labels.")
        return images, dict(left_out)


def _row(measure: Callable[[Scan, Labelled], dict[str, Any]] | None, cache: FeatureCache, image: Labelled) -> dict:
    scan = CachedScan(image.open(), cache)
    measured, header = measure(scan, image) if measure else {}, scan.header
    return {
        "file": image.file,
        "digest": scan.digest,
        "picture": scan.digest or image.file,
        "positive": image.label.positive,
        "grade": -1 if image.label.grade is None else image.label.grade,
        "stated_id": image.patient_id.casefold(),
        "header_id": header.patient_id.casefold(),
        "by_layout": image.by_layout,
        "side": image.side or header.side,
        "age": image.age if header.age is None else header.age,
        "sex": header.sex,
        "device": header.device,
        "extras": image.extras,
        "weight": image.weight,
        "cause": None,
    } | measured


def _with_people(images: pd.DataFrame) -> pd.DataFrame:
    """An ID comes before the layout, and people who share a picture are one person."""
    ((commonest, count),) = Counter(images.header_id).most_common(1)
    if count > max(20, len(images) / 4):  # an anonymiser has given everyone one ID
        images["header_id"] = images.header_id.replace(commonest, "")
    images["patient_id"] = images.stated_id.where(images.stated_id != "", images.header_id)
    names = [
        (patient_id, "" if patient_id else layout) for patient_id, layout in images[["patient_id", "by_layout"]].values
    ]
    same = DisjointSet([*names, *images.picture])
    for name, picture in zip(names, images.picture, strict=True):
        same.merge(name, picture)
    numbers: dict[object, int] = {}
    images["person"] = [numbers.setdefault(same[name], len(numbers)) for name in names]
    return images.drop(columns=["stated_id", "header_id"])


def _without_copies(images: pd.DataFrame, left_out: LeftOut) -> pd.DataFrame:
    """A picture counts once, or not at all if its labels differ."""
    conflict = images.groupby("picture")[["positive", "grade"]].transform("nunique").max(axis=1) > 1
    repeat = images.picture.duplicated() & ~conflict
    for why, which in (("Copies with conflicting labels", conflict), ("Copies of another image", repeat)):
        if which.any():
            left_out[why] += images.file[which].tolist()
    return images[~(conflict | repeat)].drop(columns="picture").reset_index(drop=True)


def learner_codes(images: pd.DataFrame) -> tuple[int, ...]:
    """What a profile keeps of the people whom its head learnt from."""
    people = identity.person_codes(filter(None, images.patient_id))
    return tuple(sorted({*identity.image_codes(images.digest), *people}))


def taught(images: pd.DataFrame, *profiles: Profile | None) -> pd.Series:
    """For each image, whether its person is one whom any of these profiles' heads learnt from."""
    codes = {code for profile in profiles if profile for code in profile.learners or ()}
    if not codes:
        return pd.Series(False, images.index)
    by_image = pd.Series(identity.image_codes(images.digest), images.index).isin(codes)
    by_id = pd.Series(identity.person_codes(images.patient_id), images.index).isin(codes)
    return (by_image | by_id).groupby(images.person).transform("any")
