"""The loss of a shipped network on one batch: its classes, the place of the disease, and side findings."""

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from benchmark.training import augment, examples, speedups, targets
from benchmark.training.networks import Detector, soft_maximum
from benchmark.training.recipes import Recipe
from benchmark.training.settings import TASKS
from screening import tasks


class Objective:
    """The evidence has a channel for each class but the first, task after task, and then for each side finding."""

    def __init__(self, recipe: Recipe, table: pd.DataFrame, device: str) -> None:
        self.recipe, self.table, self.device = recipe, table.assign(boxes=table.get("boxes")), device
        self.tasks = [tasks.load(name) for name in recipe.tasks]
        self.classes = [targets.classes(table, task) for task in self.tasks]
        self.findings = targets.findings(table, recipe.preparation.region)
        self.chances = targets.chances(table, recipe, np.hstack(self.classes))
        self.healthy = table.label.isin(("normal", "none")).to_numpy() & (table.source != "kermany").to_numpy()
        self.widths = [len(task.classes) - 1 for task in self.tasks] + [self.findings.shape[1]]
        self.channels = sum(self.widths)

    def loss(self, model: Detector, rng: Generator, progress: float) -> Tensor:
        recipe = self.recipe
        size = recipe.small[0] if progress < recipe.small[1] else recipe.preparation.size
        drawn = rng.choice(len(self.table), recipe.batch, p=self.chances)
        painted = self.healthy[drawn] & (rng.random(recipe.batch) < np.interp(progress, (0, 1), recipe.painted))
        make = examples.BY_REGION[recipe.preparation.region]
        made = [
            make(rng, row, size, paint) for row, paint in zip(self.table.iloc[drawn].itertuples(), painted, strict=True)
        ]
        pixels = model.inputs(augment.as_batch([example.image for example in made]).to(self.device))
        with speedups.half_precision(self.device):
            maps = model.body(pixels)
        evidence = model.evidence_maps(functional.dropout2d(maps.float(), 0.1))
        disease = self._tensor(np.stack([example.disease for example in made]))
        disease = functional.max_pool2d(disease, size // evidence.shape[-1]) > 0
        *by_task, side = evidence.split(self.widths, 1)
        total = _finding_loss(soft_maximum(side), self._tensor(self.findings[drawn]))
        for task, found, all_classes in zip(self.tasks, by_task, self.classes, strict=True):
            wanted = all_classes[drawn]
            wanted[painted] = [name == TASKS[task.name].painted for name in task.classes]
            refers = torch.tensor(task.refers, device=self.device)
            total = total + _class_loss(soft_maximum(found), self._tensor(wanted), refers)
            sick = self._tensor(wanted[:, task.refers].sum(1) * (wanted[:, 0] == 0))
            total = total + _place_loss(found[:, refers[1:]].logsumexp(1), disease, sick, self._tensor(painted))
        return total

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self.device)


def _class_loss(logits: Tensor, wanted: Tensor, refers: Tensor) -> Tensor:
    """Smoothed log loss of the class, averaged with that of the decision to refer."""
    scores = functional.pad(logits, (1, 0)).log_softmax(1)
    coarse = torch.where(refers, scores[:, refers].logsumexp(1, True), scores[:, ~refers].logsumexp(1, True))
    return -(wanted * (0.485 * (scores + coarse) + 0.03 * scores.mean(1, True))).sum(1).mean()


def _place_loss(evidence: Tensor, disease: Tensor, sick: Tensor, painted: Tensor) -> Tensor:
    """Where the disease's place is known, that place alone must refer, and the rest alone must not."""
    inside = soft_maximum(evidence.masked_fill(~disease, -20))
    outside = soft_maximum(evidence.masked_fill(disease, -20))
    loss = 0.4 * functional.softplus(-inside) + 0.3 * functional.softplus(outside)
    # Every painted lesion must be found, not only the plainest.
    missed = (functional.softplus(2 - evidence) * disease).sum((1, 2)) / disease.sum((1, 2)).clamp(min=1)
    return ((loss + 0.3 * painted * missed) * sick * disease.any(2).any(1)).mean()


def _finding_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), reduction="none")
    return 0.4 * (losses * ~wanted.isnan()).sum(1).mean()
