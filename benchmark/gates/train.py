"""Train a gate on the training part, and set its limits on the validation part."""

import logging
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from sklearn.covariance import ShrunkCovariance
from torch import Tensor
from torch.nn import functional

from benchmark.gates import examples, sources
from benchmark.gates.networks import Detail, GateNetwork, Overview
from benchmark.gates.sources import Original
from benchmark.training import augment, speedups
from benchmark.training.loop import Schedule, train, trained_on
from screening.core.records import Kind
from screening.pipeline.gate.network import DETAIL, OVERVIEW, interleaved

log = logging.getLogger(__name__)
_BATCH = 32
_DETAIL_WEIGHT: dict[Kind, float] = {"chest": 0, "fundus": 0.3}  # its say in whether an image is unclear


class Lessons:
    """The training images of one kind, ready to be drawn."""

    def __init__(self, root: Path, kind: Kind, most: int | None = None) -> None:
        table = sources.images(root, kind, "train").sample(frac=1, random_state=0).head(most)
        other: Kind = "fundus" if kind == "chest" else "chest"
        others = sources.images(root, other, "train").sample(min(most or 40, 40), random_state=0)
        self.kind, self.digest, self.chances = kind, trained_on(table), sources.chances(table, kind)
        self.originals = [sources.original(row, kind) for _, row in table.iterrows()]
        self.other_kind = [sources.original(row, other).case.image for _, row in others.iterrows()]

    def draw(self, rng: Generator, count: int = _BATCH) -> list[Original]:
        return [self.originals[index] for index in rng.choice(len(self.originals), count, p=self.chances)]


def _known_loss(logits: Tensor, answers: list[examples.Targets], names: tuple[str, ...]) -> Tensor:
    targets = torch.tensor([[float(answer.get(name, np.nan)) for name in names] for answer in answers])
    smoothed = targets.nan_to_num() * 0.996 + 0.002
    losses = functional.binary_cross_entropy_with_logits(logits.float(), smoothed, reduction="none")
    return (losses * targets.isfinite()).sum(1).mean()


def train_overview(lessons: Lessons, cycles: tuple[int, ...], work: Path) -> Overview:
    """The rate falls over each of `cycles` steps, and starts again at half of what it was."""
    torch.manual_seed(0)
    network = Overview().to(memory_format=torch.channels_last)

    def loss(rng: Generator, _: float) -> Tensor:
        other = lessons.other_kind[rng.integers(len(lessons.other_kind))]
        made = [examples.overview(rng, lessons.kind, real, other) for real in lessons.draw(rng)]
        pixels = augment.as_batch([case.image for case, _ in made])
        masks = augment.as_batch([case.masks for case, _ in made])
        with speedups.half_precision("cpu"):
            logits, maps = network(pixels, network.shared(pixels))
        mapping = functional.binary_cross_entropy_with_logits(maps.float(), masks, reduction="none")
        weights = torch.tensor([1.0, 6, 6, 6])[:, None, None]  # all but the organ are small
        return _known_loss(logits, [targets for _, targets in made], OVERVIEW) + (mapping * weights).sum(1).mean()

    for cycle, steps in enumerate(cycles):
        name, schedule = f"{lessons.kind} gate, overview", Schedule(steps=steps, rate=2e-3 / 2**cycle, seed=cycle)
        checkpoint = work / f"{lessons.kind}-overview-{cycle}.pt"
        train(network, loss, schedule, name=name, checkpoint=checkpoint, identity=lessons.digest)
    return network


def train_detail(lessons: Lessons, steps: int, work: Path) -> Detail:
    torch.manual_seed(0)
    network = Detail().to(memory_format=torch.channels_last)

    def loss(rng: Generator, _: float) -> Tensor:
        made = [examples.copy(rng, lessons.kind, real) for real in lessons.draw(rng, _BATCH // 2)]
        with speedups.half_precision("cpu"):
            logits = network(torch.from_numpy(np.stack([interleaved(grey) for grey, _ in made])))
        return _known_loss(logits, [targets for _, targets in made], (*DETAIL, "unclear"))

    name, schedule = f"{lessons.kind} gate, detail", Schedule(steps=steps, rate=4e-3)
    checkpoint = work / f"{lessons.kind}-detail.pt"
    return train(network, loss, schedule, name=name, checkpoint=checkpoint, identity=lessons.digest)


def assembled(lessons: Lessons, overview: Overview, detail: Detail, count: int) -> GateNetwork:
    """Joins the branches, and fits the novelty: the distance from `count` usable images, in ImageNet's features."""
    network, rng = GateNetwork(overview, detail, _DETAIL_WEIGHT[lessons.kind]).eval(), np.random.default_rng(0)
    batches = []
    with torch.no_grad():
        for _ in range(count // _BATCH):
            made = [examples.usable(rng, lessons.kind, real)[0] for real in lessons.draw(rng)]
            pixels = augment.as_batch([examples.as_viewed(case, lessons.kind).image for case in made])
            batches.append(network.deep_features(network.overview.shared(pixels)))
        features = torch.cat(batches)
        network.centre, network.spread = features.mean(0), features.std(0) + 0.1 * features.std(0).median()
        covariance = ShrunkCovariance(shrinkage=0.1).fit(
            ((features - network.centre) / network.spread).double().numpy()
        )
        network.whiten.weight.copy_(torch.from_numpy(np.linalg.cholesky(covariance.precision_).T))
    return network
