"""Train the chest study's CNN."""

import copy
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional

from benchmark.data.files import picture
from benchmark.training.export import export
from benchmark.training.loop import Schedule, train, trained_on
from benchmark.training.networks import StudyCNN
from screening.models.prepare import Preparation, Views, prepare
from screening.tasks import Task

BATCH = 32


def train_study_cnn(
    table: pd.DataFrame, task: Task, how: Preparation, epochs: int, seed: int, device: str, path: Path
) -> None:
    """The study's loss, optimiser and selection by validation AUC. The last layer goes in the file's notes."""
    torch.manual_seed(seed)

    def tensors(part: str) -> tuple[Tensor, Tensor]:
        rows = table[table.split == part]
        pixels = np.stack([prepare(Views(picture(image)), how).pixels() for image in rows.image])
        return torch.from_numpy(pixels).to(device), torch.tensor(
            rows.label.map(task.classes.index).tolist(), device=device
        )

    (pixels, labels), (held_out, truth) = tensors("train"), tensors("validation")
    model = nn.Sequential(StudyCNN(), nn.Linear(64, len(task.classes))).to(device, memory_format=torch.channels_last)
    steps = epochs * math.ceil(len(labels) / BATCH)
    batches: list[Tensor] = []
    epoch_ends: list[tuple[float, nn.Sequential]] = []

    @torch.no_grad()
    def validate() -> None:
        logits = model(held_out).cpu()
        odds = logits - logits.mean(1, keepdim=True)
        areas = [roc_auc_score(truth.cpu() == label, odds[:, label]) for label in truth.unique().tolist()]
        epoch_ends.append((float(np.mean(areas)), copy.deepcopy(model)))

    def loss(_: np.random.Generator, progress: float) -> Tensor:
        if not batches:
            if progress:
                validate()
            batches.extend(torch.randperm(len(labels)).split(BATCH))
        batch = batches.pop(0)
        return functional.cross_entropy(model(_augmented(pixels[batch])), labels[batch])

    schedule = Schedule(steps=steps, decay=1e-4, anneal=False, clip=math.inf, average=0, seed=seed)
    train(model, loss, schedule, name="the study's CNN", device=device)
    validate()
    kept = max(epoch_ends, key=lambda end: end[0])[1]
    head = {"weights": kept[1].weight.tolist(), "bias": kept[1].bias.tolist()}
    notes = {"heads": json.dumps({task.name: head}), "trained_on": trained_on(table[table.split == "train"])}
    export(kept[0], (1, how.size), path, notes)


def _augmented(pixels: Tensor) -> Tensor:
    """Mirrored half of the time, turned up to 10 degrees, moved up to 5% and scaled up to 10%."""
    turn, scale, across, down, mirror = torch.rand(5, len(pixels)) * 2 - 1
    cos, sin = ((1 + 0.1 * scale) * part(turn * np.radians(10)) for part in (torch.cos, torch.sin))
    matrices = torch.stack([cos * mirror.sign(), -sin, 0.1 * across, sin * mirror.sign(), cos, 0.1 * down], 1)
    grid = functional.affine_grid(matrices.view(-1, 2, 3).to(pixels.device), list(pixels.shape), align_corners=False)
    return functional.grid_sample(pixels, grid, padding_mode="reflection", align_corners=False)
