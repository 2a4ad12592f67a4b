"""What a run collects, and what both studies do with an encoder."""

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
from screening.core.records import Kind
from screening.models import catalogue, weights
from screening.models.encoder import Encoder, digest
from screening.models.runtime import Device
from screening.profiles.profile import Profile
from screening.profiles.scoring import Head
from screening.tasks import Task

log = logging.getLogger(__name__)
_QUICK_IMAGES = 72


@dataclass
class Run:
    data: Path
    out: Path
    models: list[str] | None  # None: whatever is installed
    device: Device = "auto"
    quick: bool = False
    rows: list[dict] = field(default_factory=list)
    curves: dict[str, dict[str, Predictions]] = field(default_factory=lambda: defaultdict(dict))  # by set, then model
    pictures: dict[str, str] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)
    devices: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A missing set or model is reported, and the rest goes on."""
        try:
            yield
        except ScreeningError as error:
            self.not_run[what] = str(error)
            log.warning("Not run: %s. %s", what, error)

    def encoders(self, kind: Kind) -> Iterator[Encoder]:
        known = catalogue.available()
        suited = [name for name, spec in known.items() if spec.kind in (None, kind) and spec.loader != "onnx"]
        for name in [name for name in self.models if name != "cnn"] if self.models else suited:
            encoder = None
            with self.attempt(name):
                if self.models:
                    weights.install(known[name])
                encoder = Encoder(known[name], self.device)
                self.devices[name] = encoder.device
            if encoder:
                log.info("Running %s", name)
                yield encoder

    def sample(self, table: pd.DataFrame) -> pd.DataFrame:
        """All of a set or, in a quick run, a few images of each class from each part."""
        if self.quick:
            cells = table.sample(frac=1, random_state=0).groupby(["split", "label"])
            table = cells.head(_QUICK_IMAGES // cells.ngroups)
        return table.reset_index(drop=True)

    def add(self, dataset: str, model: str, method: str, metric: str, value: float, /, **more: object) -> None:
        self.rows.append(
            {"dataset": dataset, "model": model, "method": method, "metric": metric, "value": value} | more
        )

    def measure(
        self,
        cell: tuple[str, str, str],
        metrics: Sequence[Metric],
        runs: Sequence[Predictions],
        people: np.ndarray,
        **more: object,
    ) -> np.ndarray:
        """Add each metric's mean over the runs (seeds or prompt levels), and return the first one's resamples."""
        lows, highs, resampled = statistics.bootstrap(metrics, runs, people)
        for metric, low, high in zip(metrics, lows, highs, strict=True):
            values = [metric(np.ones(len(people)), run) for run in runs]
            spread = np.std(values, ddof=1) if len(runs) > 1 else np.nan
            self.add(
                *cell,
                metric.__name__,
                float(np.mean(values)),
                low=low,
                high=high,
                sd=spread,
                images=len(people),
                **more,
            )
        return resampled[0]

    def keep(self, profile: Profile) -> None:
        self.profiles.append(profile)
        home.write(self.out / "profiles" / f"{profile.name}.json", profile.to_json())


def indices(table: pd.DataFrame, task: Task) -> np.ndarray:
    return table.label.map(task.classes.index).to_numpy()


def zero_shot(encoder: Encoder, task: Task, level: str | None = None) -> Head:
    """Cached like the features, so that a rerun need not load the text tower."""
    path = (
        home.folder("cache") / f"prompts-{digest(encoder.fingerprint(), task.classes, task.prompts, level)[:24]}.json"
    )
    if not path.exists():
        home.write(path, fit.zero_shot(encoder, task, level).model_dump_json())
    return Head.model_validate_json(path.read_bytes())
