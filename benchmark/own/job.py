"""From a labelled folder to a stored encoder and profile."""

import json
import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.fitting import trained_head
from benchmark.labelled import LabelledFolder
from benchmark.own.network import BATCH, StartingPoint, fine_tune
from benchmark.training.export import export
from benchmark.training.loop import Schedule, trained_on
from screening import home
from screening.api import Source
from screening.calibration.heads import fewest, outcomes
from screening.calibration.scorer import Scorer
from screening.calibration.site import Proposal
from screening.calibration.thresholds import FEWEST
from screening.core.errors import ScreeningError, with_advice
from screening.models import catalogue, weights
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder, digest
from screening.models.runtime import Device, Network
from screening.profiles import transfer
from screening.reports.calibration import Pages
from screening.tables.writing import write_frame

log = logging.getLogger(__name__)
HELD_OUT = 0.4  # of the people of each outcome: they set the threshold and judge the network


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    start: str | None
    steps: int | None
    rate: float
    out: Path
    device: Device

    def run(self, path: Path, task: str, source: Source) -> Proposal:
        if not re.fullmatch("[a-z0-9][a-z0-9_-]{0,39}", self.name):
            raise ScreeningError("The name may hold up to 40 small letters, digits, hyphens and underscores.")
        device = weights.accelerator(self.device)
        folder = LabelledFolder.read(path, task, source, self.device)
        start = StartingPoint.named(self.start, folder.task)
        table = folder.table.assign(split=split(folder.table, folder.table.taught | folder.met_by(start.name)))
        learning = table[table.split == "train"]
        schedule = Schedule(steps=self.steps or max(20 * len(learning) // BATCH, 200), rate=self.rate)
        identity = digest(trained_on(learning), folder.learnable.classes, task, start.name, schedule.steps, self.rate)
        self._check_name(identity)
        write_frame(table[["file", "person", "label", "split"]], self.out / "splits.csv")
        log.info("Training on %d people, with %d held out", *(table.groupby("split").person.nunique()[::-1]))

        spec = start.spec_for(self.name, self.out / "encoders")
        checkpoint = home.folder("cache") / f"train-{identity[:16]}.pt"
        network, head = fine_tune(start, learning, folder.learnable, schedule, checkpoint=checkpoint, device=device)
        notes = start.notes | {"heads": json.dumps({task: head.model_dump()}), "identity": identity}
        export(network, (len(spec.preparation.mean), spec.preparation.size), spec.folder / spec.weights, notes)
        return self._stored(folder, spec, learning)

    def _check_name(self, identity: str) -> None:
        """The same training may run again under its name. No other may, since profiles rest on the name."""
        if known := catalogue.available().get(self.name):
            notes = Network(known.folder / known.weights).notes if known.loader == "onnx" and known.installed else {}
            if notes.get("identity") != identity:
                message = f"Another encoder is already called {self.name}. Choose another name."
                raise with_advice(message, f"models remove {self.name}")

    def _stored(self, folder: LabelledFolder, spec: Spec, learning: pd.DataFrame) -> Proposal:
        encoder, task = Encoder(spec), folder.learnable
        proposal = folder.propose(encoder, Scorer(encoder, task, "cnn", trained_head(encoder, task)), learning)
        for earlier in self.out.glob(f"profiles/{task.name}-{spec.name}-cnn-*.json"):
            earlier.unlink()
        transfer.write_encoder(spec, spec.folder)
        transfer.write_profile(proposal.profile, self.out)
        home.write(self.out / "report.html", Pages(proposal).document)
        stored = transfer.import_model(self.out)
        return replace(proposal, profile=next(p for p in stored if p.fingerprint == proposal.profile.fingerprint))


def split(table: pd.DataFrame, met: pd.Series) -> np.ndarray:
    """By person and outcome. Whoever trained the starting network or the active model is never held out."""
    positive = outcomes(table).sample(frac=1, random_state=0)
    wanted = (positive.value_counts() * HELD_OUT).round()
    free = positive[~positive.index.isin(table.person[met])]
    held_out = free.index[free.groupby(free).cumcount() < free.map(wanted)]
    if fewest(table[table.person.isin(held_out)]) < FEWEST:
        raise ScreeningError(
            "Nearly all of these people trained the starting network, so too few are left to judge the result. "
            "Add other people, or start from another network."
        )
    return np.where(table.person.isin(held_out), "test", "train")
