"""Train the small networks that find the lungs and the optic disc."""

from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from benchmark import data
from benchmark.data.files import picture
from benchmark.training import augment
from benchmark.training.export import export
from benchmark.training.loop import Schedule, train, trained_on
from benchmark.training.networks import Locator
from screening.models.prepare import Views

_SIDE = 256


def train_locator(region: str, root: Path, path: Path, steps: int = 450) -> None:
    torch.manual_seed(0)
    lungs = region == "lungs"
    size = 128 if lungs else 160
    table = data.load(root, "lung_masks" if lungs else "refuge").query("split == 'train'").dropna(subset="mask")
    pairs = [_pair(row.image, row.mask, lungs) for row in table.itertuples()]
    network = Locator(region)

    def loss(rng: np.random.Generator, _: float) -> torch.Tensor:
        images, targets = [], []
        for index in rng.integers(len(pairs), size=16):
            image, mask = (_film if lungs else _fundus)(rng, *pairs[index])
            images.append(augment.device(rng, cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), 1.4))
            targets.append(cv2.resize(mask, (size // 8, size // 8), interpolation=cv2.INTER_AREA))
        logits = network.logits(augment.as_batch(images))
        return functional.binary_cross_entropy_with_logits(
            logits, augment.as_batch(targets), pos_weight=torch.tensor(1.0 if lungs else 3.0)
        )

    train(network, loss, Schedule(steps=steps, rate=2e-3, decay=0.01), name=f"{region} locator")
    export(network, (1 if lungs else 3, size), path, {"trained_on": trained_on(table)})


def _pair(image: Path, mask: Path, lungs: bool) -> tuple[np.ndarray, np.ndarray]:
    source = picture(image)
    view = Views(source).base("L" if lungs else "RGB", field=not lungs)
    drawn = np.asarray(Image.open(mask).convert("L").resize(source.size, Image.Resampling.NEAREST))
    inside = Image.fromarray(drawn > 127 if lungs else drawn < 200).convert("L").crop(view.box)
    return np.array(view.image.resize((_SIDE, _SIDE))), np.array(inside.resize((_SIDE, _SIDE)))


def _film(rng: np.random.Generator, film: np.ndarray, lungs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The target is the box around both lungs, even when one is white: a crop must never drop the sick side."""
    if rng.random() < 0.5:
        film = augment.opacify(rng, film, lungs)
    matrix = augment.pose(rng, _SIDE, _SIDE, zoom=(0.6, 1.35), turn=12, move=0.12, stretch=0.22)
    left, top, width, height = cv2.boundingRect((augment.warp(lungs, matrix, _SIDE) > 127).astype(np.uint8))
    box = np.zeros_like(lungs)
    box[top : top + height, left : left + width] = 255
    return augment.warp(film, matrix, _SIDE, fill=int(rng.choice([0, 0, 0, 128, 255]))), box


def _fundus(rng: np.random.Generator, image: np.ndarray, disc: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bright decoys and a dimmed disc teach the network to follow the vessels and not brightness."""
    glow = np.zeros(disc.shape, np.float32)
    for _ in range(rng.integers(0, 4)):
        centre, axes = rng.integers(40, _SIDE - 40, 2).tolist(), rng.integers(3, 22, 2).tolist()
        cv2.ellipse(glow, centre, axes, rng.uniform(0, 180), 0, 360, rng.uniform(0.2, 0.9), -1)
    glow = cv2.GaussianBlur(glow, (0, 0), rng.uniform(1, 5))[..., None]
    dimming = 1 - rng.uniform(0, 0.35) * cv2.GaussianBlur(disc, (0, 0), 4)[..., None] / 255
    image = (image * dimming * (1 - glow) + glow * (255, 230, 170)).astype(np.uint8)
    image = cv2.GaussianBlur(image, (0, 0), 0.3 + rng.exponential(0.6))
    matrix = augment.pose(rng, _SIDE, _SIDE, zoom=(0.85, 1.5), turn=40, move=0.25)
    return augment.warp(image, matrix, _SIDE), augment.warp(disc, matrix, _SIDE)
