"""The one training loop. It resumes exactly where it was interrupted."""

import dataclasses
import io
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from benchmark.data import files
from screening import home
from screening.core.errors import ScreeningError
from screening.models.encoder import digest

log = logging.getLogger(__name__)
Model = TypeVar("Model", bound=nn.Module)
Loss = Callable[[Generator, float], Tensor]  # from a step's random numbers, and the share of the steps already taken
_SECONDS_BETWEEN_CHECKPOINTS = 60


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    rate: float = 1e-3
    decay: float = 0.05  # AdamW's, of the weights
    anneal: bool = True  # a short warm-up, then a cosine; otherwise a constant rate
    clip: float = 2.0  # the gradient's greatest norm
    average: float = 0.08  # the result is a moving average over about this share of the steps
    seed: int = 0

    def rate_at(self, step: int) -> float:
        if not self.anneal:
            return self.rate
        warm = min((step + 1) / (0.03 * self.steps), 1)
        return self.rate * warm * (0.51 + 0.49 * math.cos(math.pi * step / self.steps))


def trained_on(table: pd.DataFrame) -> str:
    """A digest of the content and label of every image, in any order. Each network keeps it in its notes."""
    return digest(sorted(zip(table.image.map(files.digest), table.label.astype(str), strict=True)))


def train(
    model: Model,
    loss: Loss,
    schedule: Schedule,
    *,
    name: str,
    checkpoint: Path | None = None,
    identity: str = "",
    device: str = "cpu",
) -> Model:
    """Train `model` in place and return it averaged, for evaluation. `loss` draws a batch and runs the model on it.

    A checkpoint is resumed only under the same schedule and `identity`, a digest of the data and other settings.
    """
    model.to(device).train()
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, weight_decay=schedule.decay, fused=device != "mps")
    memory = 1 - 1 / max(schedule.average * schedule.steps, 1)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(memory), use_buffers=True)
    state: dict[str, nn.Module | torch.optim.Optimizer] = {"model": model, "optimiser": optimiser, "average": average}
    key = digest(identity, dataclasses.asdict(schedule))
    first, saved_at, recent = _resume(checkpoint, key, state), time.monotonic(), []
    for step in range(first, schedule.steps):
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**32)))
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        optimiser.zero_grad()
        value = loss(rng, step / schedule.steps)
        if not value.isfinite():
            raise ScreeningError(f"Training {name} diverged at step {step + 1}. Try a lower learning rate.")
        value.backward()
        nn.utils.clip_grad_norm_(parameters, schedule.clip)
        optimiser.step()
        average.update_parameters(model)
        recent.append(value.item())
        if step + 1 == schedule.steps or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            minutes_left = (time.monotonic() - saved_at) / len(recent) * (schedule.steps - step - 1) / 60
            progress = f"step {step + 1} of {schedule.steps}, loss {np.mean(recent):.3f}, {minutes_left:.0f} min left"
            log.info("%s: %s", name, progress)
            _save(checkpoint, {"key": key, "step": step + 1} | {k: part.state_dict() for k, part in state.items()})
            saved_at, recent = time.monotonic(), []
    model.load_state_dict(average.module.state_dict())
    return model.eval()


def _save(checkpoint: Path | None, state: dict[str, object]) -> None:
    if checkpoint:
        file = io.BytesIO()
        torch.save(state, file)
        home.write(checkpoint, file.getvalue())


def _resume(checkpoint: Path | None, key: str, state: dict[str, nn.Module | torch.optim.Optimizer]) -> int:
    """The number of steps already taken."""
    if not checkpoint or not checkpoint.exists():
        return 0
    saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if saved["key"] != key:
        log.info("%s is from other data or settings, so training starts again", checkpoint)
        return 0
    for name, part in state.items():
        part.load_state_dict(saved[name])
    return saved["step"]
