"""Train the gates: small heads on a frozen ImageNet network, which keeps them wary of things they never saw."""

import json
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.covariance import ShrunkCovariance
from torch import Tensor, nn
from torch.nn import functional

from benchmark import data
from benchmark.data.files import picture
from benchmark.gates import spoil
from benchmark.training import augment
from benchmark.training.export import export
from benchmark.training.networks import fold, stages
from screening.core.records import Kind
from screening.models.prepare import Views
from screening.pipeline.gate import FAULTS, gate_view

SOURCES = {"chest": ("kermany", "rsna", "shenzhen"), "fundus": ("odir", "refuge", "idrid")}  # the last is left out once
_SIZE, _MEANS, _GRID = 160, 1408, 160 * 25
_LOOK = slice(56, 96)  # the channel means of the stage at one eighth of the resolution
_DEEP = slice(176, _MEANS)


class GateNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = fold(stages()).requires_grad_(False)
        self.register_buffer("centre", torch.zeros(_MEANS + _GRID))
        self.register_buffer("spread", torch.ones(_MEANS + _GRID))
        self.grid = nn.Linear(160, 16)
        self.head = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(_MEANS + 16 * 25, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, len(FAULTS))
        )
        self.whiten = nn.Linear(_MEANS - _DEEP.start, _MEANS - _DEEP.start).requires_grad_(False)

    def features(self, pixels: Tensor) -> Tensor:
        """Every stage's channel means, then the last small map for its layout."""
        maps = [((pixels - 0.45) / 0.225).expand(-1, 3, -1, -1)]
        for stage in self.body:
            maps.append(stage(maps[-1]))
        return torch.cat([*(found.mean((2, 3)) for found in maps[1:]), maps[-2].flatten(1)], 1)

    def judge(self, features: Tensor) -> tuple[Tensor, Tensor]:
        scaled = (features - self.centre) / self.spread
        layout = self.grid(scaled[:, _MEANS:].reshape(-1, 160, 25).transpose(1, 2)).relu().flatten(1)
        logits = self.head(torch.cat([scaled[:, :_MEANS], layout], 1))
        return logits, self.whiten(scaled[:, _DEEP]).square().mean(1, keepdim=True).sqrt()

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.features(pixels)
        logits, novelty = self.judge(features)
        return torch.cat([logits.softmax(1), novelty, features[:, _LOOK]], 1)


def train_gate(kind: Kind, root: Path, path: Path, left_out_path: Path, count: int = 7000) -> None:
    """Write the gate, and to `left_out_path` one that never saw the last of its sources."""
    torch.manual_seed(0)
    network = GateNetwork().eval()
    parts = [_examples(network, kind, root, part, n) for part, n in (("train", count), ("validation", count // 3))]
    for target, left_out in ((left_out_path, SOURCES[kind][-1]), (path, None)):
        network = GateNetwork()
        training, validation = ((x[sources != left_out], y[sources != left_out]) for x, y, sources in parts)
        _fit(network, *training)
        with torch.no_grad():
            logits, novelty = network.judge(validation[0][validation[1] == 0])
        # Set on good images under changes of device, so that few are stopped at a new site.
        good = min(float(logits.softmax(1)[:, 0].quantile(0.015)), 0.8)
        limits = {"good": good, "novelty": float(novelty.quantile(0.995))}
        export(network, (1 if kind == "chest" else 3, _SIZE), target, {"limits": json.dumps(limits)})


def _fit(network: GateNetwork, features: Tensor, faults: Tensor) -> None:
    good = features[faults == 0]
    network.centre, network.spread = good.mean(0), 0.5 * (good.std(0) + features.std(0)) + 1e-3
    covariance = ShrunkCovariance(shrinkage=0.1).fit(((good - network.centre) / network.spread)[:, _DEEP].numpy())
    network.whiten.weight.copy_(torch.from_numpy(np.linalg.cholesky(covariance.precision_).T))
    network.whiten.bias.zero_()
    steps = 1500
    optimiser = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=steps)
    network.train()
    for _ in range(steps):
        drawn = torch.randint(len(features), (64,))
        loss = functional.cross_entropy(network.judge(features[drawn])[0], faults[drawn], label_smoothing=0.02)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    network.eval()


def good_images(root: Path, kind: Kind, part: str, most: int) -> pd.DataFrame:
    """Good images. An eye behind a cataract is not one: lesions could hide in the haze."""
    table = pd.concat(data.load(root, source) for source in SOURCES[kind]).query("split == @part")
    if "keywords" in table:
        table = table[~table.keywords.str.contains("cataract|opacity", na=False)]
    table = table.sample(frac=1, random_state=0).groupby("source").head(most)
    views = (gate_view(Views(picture(image)), kind).image.resize((spoil.SIDE,) * 2) for image in table.image)
    return table.assign(pixels=[np.array(view) for view in views])


def _examples(network: GateNetwork, kind: Kind, root: Path, part: str, count: int) -> tuple[Tensor, Tensor, np.ndarray]:
    rng = np.random.default_rng(len(part))
    own, foreign = (
        good_images(root, kind, part, 700),
        good_images(root, "fundus" if kind == "chest" else "chest", part, 60),
    )
    shares = (0.5, 0.32, 0.1, 0.03, 0.05) if part == "train" else (1, 0, 0, 0, 0)
    faults, drawn = rng.choice(len(FAULTS), count, p=shares), own.iloc[rng.integers(len(own), size=count)]
    features = []
    for start in range(0, count, 32):
        batch = []
        for fault, image in zip(faults[start : start + 32], drawn.pixels.iloc[start : start + 32], strict=True):
            made = Image.fromarray(
                example(rng, kind, FAULTS[fault], image, foreign.pixels.iloc[rng.integers(len(foreign))])
            )
            batch.append(gate_view(Views(made), kind).pixels(_SIZE))
        with torch.no_grad():
            features.append(network.features(torch.from_numpy(np.stack(batch)).to(memory_format=torch.channels_last)))
    return torch.cat(features), torch.from_numpy(faults), drawn.source.to_numpy()


def example(rng: np.random.Generator, kind: Kind, fault: str, image: np.ndarray, foreign: np.ndarray) -> np.ndarray:
    """A square `image` as another device might show it, with the named fault. `foreign` is of the other kind."""
    chest = kind == "chest"
    if fault == "wrong":
        how = rng.random()
        if how < 0.08:
            image = foreign
        elif how < 0.55:
            image = spoil.other(rng, image if chest else foreign)
        else:
            image = (spoil.wrong_film if chest else spoil.wrong_fundus)(rng, image)
        return augment.device(rng, _framed(rng, np.ascontiguousarray(image), chest), 0.7)
    if chest and rng.random() < 0.12:  # severe disease must pass
        lung = cv2.ellipse(np.zeros_like(image), (int(rng.choice([95, 225])), 150), (50, 110), 0, 0, 360, 255, -1)
        image = augment.opacify(rng, image, lung)
    image = augment.device(rng, _framed(rng, image, chest), rng.uniform(0.3, 1.3))
    spoilers = {"blurred": spoil.blurred, "dark": spoil.dark, "washed out": spoil.washed_out}
    return spoilers[fault](rng, image) if fault in spoilers else image


def _framed(rng: np.random.Generator, image: np.ndarray, chest: bool) -> np.ndarray:
    """Another field of view, with the borders that collimators, scanners and cameras leave."""
    if rng.random() < 0.3:
        return image
    side = len(image)
    if chest:
        matrix = augment.pose(rng, side, side, zoom=(0.68, 1.15), turn=6 * rng.random(), move=0.08, stretch=0.15)
        return augment.warp(image, matrix, side, fill=int(rng.choice([0, 0, 0, 0, 30, 255])))
    image = augment.warp(image, augment.pose(rng, side, side, zoom=(0.95, 1.3), turn=25, move=0.03, stretch=0.03), side)
    if rng.random() < 0.5:
        cut = int(side * rng.uniform(0.02, 0.16))
        image[:cut] = image[-cut:] = 0
    return image
