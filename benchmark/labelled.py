"""A researcher's labelled folder, read as `screening calibrate` reads it: through the gate, and by person."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from screening import api
from screening.calibration import site, start, thresholds
from screening.calibration.cohort import Cohort, learner_codes, no_progress, taught
from screening.calibration.heads import Start, fewest, outcomes
from screening.calibration.sample import collect
from screening.calibration.scorer import Scorer
from screening.cli.common import progress_bar
from screening.core.errors import ScreeningError
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder
from screening.models.runtime import Device
from screening.pipeline.screener import Screener
from screening.profiles import store
from screening.profiles.evidence import OperatingPoint, Population
from screening.tasks import Task

log = logging.getLogger(__name__)
FEWEST = 25  # people of each outcome, so that ten of them can be held out to judge a model
FEWEST_OF_A_CLASS = 10  # people; with fewer, only the outcome is learnt


@dataclass(frozen=True)
class LabelledFolder:
    """`table` has the assessed images, with `image`, `label` and `person` among its columns."""

    task: Task
    cohort: Cohort
    active: Screener | None  # None also if it learnt from nearly all of these people
    population: Population
    table: pd.DataFrame
    classes: dict[str, tuple[str, ...]]  # for each label, the task's classes that it stands for
    left_out: dict[str, list[str]]

    @classmethod
    def read(cls, folder: Path, task_name: str, source: api.Source, device: Device) -> "LabelledFolder":
        if not folder.is_dir():
            raise ScreeningError(f"There is no folder {folder}.")
        task, active = store.task(task_name), start.in_use(task_name, device)
        cohort = api.labelled(folder, task, **source)
        cohort.check_both_outcomes()
        gated = (
            Start(active.encoder, task, active.profile.shrink)
            if active
            else start.starting_point(task, None, None, device)
        )
        population = active.profile.population if active else Population(description="")
        with progress_bar("Reading") as progress:
            sample = collect(cohort, gated, active, population, progress)
        images = sample.images[sample.images.assessed].reset_index(drop=True)
        if fewest(images) < FEWEST:
            positive = outcomes(images)
            raise ScreeningError(
                f"This takes at least {FEWEST} positive and {FEWEST} negative people whose images can be assessed, "
                f"and there are {positive.sum()} and {(~positive).sum()}. `screening evaluate` works with fewer."
            )
        if fewest(images[~images.taught]) < thresholds.FEWEST:
            log.warning("The active model learnt from nearly all of these people, so nothing is compared with it.")
            active, images = None, images.assign(taught=False)
        label, classes = _labels(images, task)
        table = images.assign(image=[folder / name for name in images.file], label=label)
        return cls(
            task=task,
            cohort=cohort,
            active=active,
            population=population,
            table=table.drop(columns=["features", "appearance"]),
            classes=classes,
            left_out=sample.left_out,
        )

    @property
    def learnable(self) -> Task:
        """The task with the classes that the labels can teach."""
        if tuple(self.classes) == self.task.classes:
            return self.task
        referable = tuple(label for label, group in self.classes.items() if group[0] in self.task.referable)
        changes = {"classes": tuple(self.classes), "referable": referable, "synonyms": {}, "prompts": {}}
        return self.task.model_copy(update=changes)

    def met_by(self, encoder: str) -> pd.Series:
        """For each image, whether its person is known to have trained this network."""
        trained = [p for p in store.everything()[0] if (p.encoder, p.method) == (encoder, "cnn")]
        return taught(self.table, *trained)

    def features(self, encoder: Encoder, files: pd.Series) -> np.ndarray:
        """A row for each file; NaN where this encoder has no view of it."""
        with progress_bar("Encoding") as progress:
            images = collect(self.cohort, Start(encoder, self.task), None, self.population, progress).images
        found = images.dropna(subset="features")
        return pd.DataFrame(np.stack(found.features.tolist()), found.file).reindex(files).to_numpy()

    def propose(
        self, encoder: Encoder, scorer: Scorer | None, learnt_from: pd.DataFrame | None = None
    ) -> site.Proposal:
        """A profile, fitted and compared with the active one on people whom neither has learnt from.

        With no `scorer`, a probe is learnt from about half of the people.
        """
        spent = self.table.person[self.met_by(encoder.spec.name)].tolist()
        if scorer and learnt_from is not None:
            scorer = replace(scorer, learners=learner_codes(learnt_from))
            spent += learnt_from.person.tolist()
        begin = Start(encoder, self.task, scorer=scorer)
        sample = collect(self.cohort, begin, self.active, self.population, no_progress)
        images = sample.images
        # People are numbered afresh at each reading, so they are found again by their files.
        spent_files = self.table.file[self.table.person.isin(spent)]
        images = images.assign(taught=images.taught | images.person.isin(images.person[images.file.isin(spent_files)]))
        if scorer:  # with no classes to learn from, its head is kept
            images = images.assign(grade=-1)
        cases = outcomes(images[images.assessed & ~images.taught]).sum()
        point = self._point(cases if scorer else cases - thresholds.FEWEST)
        old = self.active.profile if self.active else None
        return site.from_sample(replace(sample, images=images), self.cohort, begin, old, point, site.site_name())

    def _point(self, cases: int) -> OperatingPoint:
        """The task's sensitivity, guaranteed if there are enough cases for that."""
        enough = cases >= thresholds.people_needed(self.task.sensitivity)
        confidence = thresholds.CONFIDENCE if enough else None
        return OperatingPoint(rule="sensitivity", target=self.task.sensitivity, confidence=confidence)


def overlap_cautions(*specs: Spec) -> list[str]:
    """A published or shipped network keeps no record of single images, so only the user can know of an overlap."""
    return [
        f"{spec.name} was trained on {', '.join(spec.pretrained_on)}. If your images are from there, that flatters it."
        for spec in {spec.name: spec for spec in specs}.values()
        if spec.pretrained_on
    ]


def _labels(images: pd.DataFrame, task: Task) -> tuple[np.ndarray, dict[str, tuple[str, ...]]]:
    """The classes that occur, if every image has one and each has enough people. Otherwise negative and positive."""
    people = images.groupby("grade").person.nunique()
    if len(people) > 2 and people.index.min() >= 0 and people.min() >= FEWEST_OF_A_CLASS:
        return np.array(task.classes)[images.grade], {task.classes[n]: (task.classes[n],) for n in people.index}
    healthy = tuple(name for name in task.classes if name not in task.referable)
    names = (*healthy, *task.referable) if len(task.classes) == 2 else ("negative", "positive")
    return np.array(names)[images.positive.astype(int)], dict(zip(names, (healthy, task.referable), strict=True))
