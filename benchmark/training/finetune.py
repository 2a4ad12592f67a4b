"""Fine-tune one compact encoder on all the tasks of a recipe. It learns a map of the evidence for each class."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmark import data
from benchmark.training import speedups
from benchmark.training.crops import with_crops
from benchmark.training.export import export
from benchmark.training.loop import Schedule, train, trained_on
from benchmark.training.networks import Detector
from benchmark.training.objective import Objective
from benchmark.training.recipes import Recipe
from screening import tasks
from screening.models.encoder import digest

_FURTHER_RATE = 0.6  # of the first run's


@dataclasses.dataclass(frozen=True, kw_only=True)
class Run:
    recipe: Recipe
    steps: int
    without: str | None = None  # the site left out
    after: "Run | None" = None  # the run whose weights this one starts from

    @property
    def name(self) -> str:
        return f"{self.recipe.name}-without-{self.without}" if self.without else self.recipe.name

    @property
    def sources(self) -> list[str]:
        return [source for source in self.recipe.shares if data.site(source) != self.without]


def training_rows(root: Path, sources: list[str]) -> pd.DataFrame:
    return pd.concat(data.load(root, source).query("split == 'train'") for source in sources)


def finetune(run: Run, root: Path, locator: Path | None, work: Path, path: Path, device: str = "cpu") -> None:
    """Write the encoder to `path`, with its heads in its notes. Checkpoints go in `work`."""
    recipe = run.recipe
    model = _trained(run, root, locator, work, device)
    notes = {
        "backbone": recipe.backbone,
        "evidence": str(model.evidence.out_channels),
        "heads": json.dumps(_heads(model, recipe)),
        "trained_on": trained_on(training_rows(root, run.sources)),
        "sources": json.dumps(run.sources),
    }
    export(model, (len(recipe.preparation.mean), recipe.preparation.size), path, notes)


def _trained(run: Run, root: Path, locator: Path | None, work: Path, device: str) -> Detector:
    recipe, tables = run.recipe, []
    for source in run.sources:
        rows = training_rows(root, [source])
        tables.append(with_crops(rows, recipe.preparation, locator, tight=source == "acrima"))
    objective = Objective(recipe, pd.concat(tables, ignore_index=True), device)
    if run.after:
        model = _trained(run.after, root, locator, work, device)
    else:
        torch.manual_seed(0)
        model = Detector(recipe.preparation.region, recipe.backbone, evidence=objective.channels)
        speedups.freeze(model.body, model.body[:3], model.body[3][0])
        model.body.to(memory_format=torch.channels_last)
    schedule = Schedule(
        steps=run.steps, rate=recipe.rate * (_FURTHER_RATE if run.after else 1), seed=int(bool(run.after))
    )
    identity = digest(
        trained_on(objective.table),
        [found.tolist() for found in objective.classes],
        [recipe.shares[source] for source in run.sources],
        [recipe.backbone, recipe.batch, recipe.painted, recipe.small, recipe.preparation.size],
        run.after and [run.after.name, run.after.steps],
    )
    checkpoint = work / f"{run.name}-{run.steps}.pt"
    train(
        model,
        lambda rng, progress: objective.loss(model, rng, 1 if run.after else progress),
        schedule,
        name=run.name,
        checkpoint=checkpoint,
        identity=identity,
        device=device,
    )
    return model


def _heads(model: Detector, recipe: Recipe) -> dict[str, dict[str, list]]:
    """Each class's logit is one of the last features; the first class's is zero."""
    width = 2 * model.evidence.in_channels + model.evidence.out_channels
    heads, feature = {}, 2 * model.evidence.in_channels
    for task in map(tasks.load, recipe.tasks):
        weights = np.zeros((len(task.classes), width), int)
        for row in weights[1:]:
            row[feature] = 1
            feature += 1
        heads[task.name] = {"weights": weights.tolist(), "bias": [0] * len(weights)}
    return heads
