"""What a run collects, and what every study does with an encoder."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.studies import statistics
from benchmark.studies.statistics import Metric, Predictions
from screening import home
from screening.calibration import fit
from screening.core.errors import ScreeningError
from screening.models import catalogue, weights
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder, digest
from screening.models.runtime import Device
from screening.profiles import readiness, store, transfer
from screening.profiles.profile import Profile
from screening.profiles.scoring import Head
from screening.tasks import Task

log = logging.getLogger(__name__)
CNN = "cnn"  # among the models, the chest study's network
_QUICK_IMAGES = 72


@dataclass(frozen=True)
class Cell:
    """A row of a study's table."""

    dataset: str
    model: str
    method: str
    pretrained: bool = False  # whether the model may have met these images in its own training


@dataclass(frozen=True, eq=False)
class Score:
    """One metric of a cell, with what a paired test needs."""

    cell: Cell
    name: str  # among its rivals
    metric: str
    value: float
    resampled: np.ndarray
    by_fold: np.ndarray | None = None


@dataclass
class Run:
    data: Path
    out: Path
    models: list[str] | None  # None: the CNN, and every encoder that is on this computer
    device: Device = "auto"
    quick: bool = False
    rows: list[dict] = field(default_factory=list)
    splits: list[pd.DataFrame] = field(default_factory=list)
    predictions: list[pd.DataFrame] = field(default_factory=list)
    curves: dict[str, dict[str, Predictions]] = field(default_factory=lambda: defaultdict(dict))  # by set, then model
    scaled_curves: dict[str, dict[str, Predictions]] = field(default_factory=lambda: defaultdict(dict))
    findings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by set
    pictures: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # by set, then caption
    profiles: list[Profile] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # why -> which files
    devices: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A missing set or model is reported, and the rest goes on."""
        try:
            yield
        except ScreeningError as error:
            self.not_run[what] = str(error)
            log.warning("Not run: %s. %s", what, " ".join([str(error), *getattr(error, "__notes__", ())]))

    @property
    def with_cnn(self) -> bool:
        return not self.models or CNN in self.models

    def encoders(self, tasks: Sequence[Task]) -> Iterator[Encoder]:
        """One at a time, since some take gigabytes. Only those that were named are downloaded."""
        for name in [name for name in self.models if name != CNN] if self.models else self._installed(tasks):
            encoder = None
            with self.attempt(name):
                spec = catalogue.load(name)
                if spec.kind not in (None, tasks[0].kind):
                    raise ScreeningError(f"{spec.title} is for {spec.kind} images.")
                if spec.superseded_by:
                    log.warning("%s is superseded by %s.", name, spec.superseded_by)
                if weights.needs(spec):
                    weights.install(spec)
                encoder = Encoder(spec, self.device)
                self.devices[name] = encoder.device
            if encoder:
                log.info("Running %s", name)
                yield encoder

    def _installed(self, tasks: Sequence[Task]) -> Iterator[str]:
        in_use = {profile.encoder for task in tasks if (profile := store.find(task.name))}
        for name, spec in catalogue.available().items():
            if spec.kind not in (None, tasks[0].kind) or not (spec.general or name in in_use):
                continue
            if spec.installed:
                yield name
            else:
                wanting = readiness.describe(spec, tuple(weights.needs(spec)))
                self.not_run[name] = f"It needs {wanting}. Name it in --models to download it."

    def sample(self, table: pd.DataFrame) -> pd.DataFrame:
        """All of a set or, in a quick run, a few images of each class from each part."""
        if self.quick:
            cells = table.sample(frac=1, random_state=0).groupby(
                table.columns.intersection(["split", "label"]).tolist()
            )
            table = cells.head(_QUICK_IMAGES // cells.ngroups)
        return table.reset_index(drop=True)

    def add(self, dataset: str, model: str, method: str, metric: str, value: float, /, **more: object) -> None:
        self.rows.append(
            {"dataset": dataset, "model": model, "method": method, "metric": metric, "value": value} | more
        )

    def note(self, cell: Cell, metric: str, value: float, **more: object) -> None:
        self.add(cell.dataset, cell.model, cell.method, metric, value, pretrained=cell.pretrained, **more)

    def measure(
        self, cell: Cell, metrics: Sequence[Metric], runs: Sequence[Predictions], people: pd.Series
    ) -> dict[str, Score]:
        """Add each metric's mean over the runs, which are seeds or prompt levels."""
        scores = {}
        bounds = statistics.bootstrap(metrics, runs, people.to_numpy())
        for metric, low, high, resampled in zip(metrics, *bounds, strict=True):
            values = [metric(np.ones(len(people)), run) for run in runs]
            name, mean = metric.__name__, float(np.mean(values))
            spread = np.std(values, ddof=1) if len(runs) > 1 else np.nan
            self.note(cell, name, mean, low=low, high=high, sd=spread, images=len(people), people=people.nunique())
            scores[name] = Score(cell, cell.model, statistics.TITLES.get(name, name), mean, resampled)
        return scores

    def _images(self, dataset: str, table: pd.DataFrame) -> pd.DataFrame:
        """An image that is part of an archive goes by its person's name."""
        files = [
            image.relative_to(self.data).as_posix() if isinstance(image, Path) else person
            for image, person in zip(table.image, table.person, strict=True)
        ]
        return table[["person", "label"]].assign(dataset=dataset, file=files)[["dataset", "file", "person", "label"]]

    def save_split(self, dataset: str, table: pd.DataFrame, **columns: object) -> None:
        self.splits.append(self._images(dataset, table).assign(**columns))

    def save_predictions(
        self, cell: Cell, table: pd.DataFrame, classes: Sequence[str], runs: dict[str, Predictions]
    ) -> None:
        for name, found in runs.items():
            chosen = np.array(classes)[found.chosen]
            probabilities = {f"p_{label}": column for label, column in zip(classes, found.probabilities.T, strict=True)}
            self.predictions.append(
                self._images(cell.dataset, table).assign(
                    model=cell.model, method=cell.method, run=name, chosen=chosen, **probabilities
                )
            )

    def keep(self, profile: Profile) -> None:
        self.profiles.append(profile)
        transfer.write_profile(profile, self.out)


def indices(table: pd.DataFrame, task: Task) -> np.ndarray:
    return table.label.map(task.classes.index).to_numpy()


def is_shipped(spec: Spec) -> bool:
    return spec.folder == home.SHIPPED / "encoders"


def saw(spec: Spec, source: str) -> bool:
    """A shipped network that does not list its sets may have been trained on any public one."""
    return source in spec.pretrained_on or (is_shipped(spec) and not spec.pretrained_on)


def filled(features: np.ndarray) -> np.ndarray:
    """An image that an encoder has no view of gets the mean features, so that every model is judged on every image."""
    return np.where(np.isfinite(features), features, np.nanmean(features, 0))


def zero_shot(encoder: Encoder, task: Task, level: str | None = None) -> Head:
    """Cached like the features, so that a rerun need not load the text tower."""
    path = (
        home.folder("cache") / f"prompts-{digest(encoder.fingerprint(), task.classes, task.prompts, level)[:24]}.json"
    )
    if not path.exists():
        home.write(path, fit.zero_shot(encoder, task, level).model_dump_json())
    return Head.model_validate_json(path.read_bytes())
