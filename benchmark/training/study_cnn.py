"""Train the chest study's CNN."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional

from benchmark.data.files import picture
from benchmark.training.export import export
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
    model = nn.Sequential(StudyCNN(), nn.Linear(64, 2)).to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=1e-4)
    best, kept = -1.0, model
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).split(BATCH):
            loss = functional.cross_entropy(model(_augmented(pixels[batch])), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            score = roc_auc_score(truth.cpu(), model(held_out).diff(dim=1)[:, 0].cpu())
        if score > best:
            best, kept = score, copy.deepcopy(model)
    head = {"weights": kept[1].weight.tolist(), "bias": kept[1].bias.tolist()}
    export(kept[0], (1, how.size), path, {"heads": json.dumps({task.name: head})})


def _augmented(pixels: Tensor) -> Tensor:
    """Mirrored half of the time, turned up to 10 degrees, moved up to 5% and scaled up to 10%."""
    turn, scale, across, down, mirror = torch.rand(5, len(pixels)) * 2 - 1
    cos, sin = ((1 + 0.1 * scale) * part(turn * np.radians(10)) for part in (torch.cos, torch.sin))
    matrices = torch.stack([cos * mirror.sign(), -sin, 0.1 * across, sin * mirror.sign(), cos, 0.1 * down], 1)
    grid = functional.affine_grid(matrices.view(-1, 2, 3).to(pixels.device), list(pixels.shape), align_corners=False)
    return functional.grid_sample(pixels, grid, padding_mode="reflection", align_corners=False)
