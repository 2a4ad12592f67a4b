"""One training example from a crop, as another clinic's machine might have shown it."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from benchmark.training import augment, lesions
from benchmark.training.crops import MARGIN, TIGHT


class Example(NamedTuple):
    image: np.ndarray
    disease: np.ndarray  # true where the disease is known to lie; all false if that is not known


def film(rng: Generator, row: Any, size: int, paint: bool) -> Example:
    matrix = augment.pose(rng, len(row.crop), size, zoom=(0.88 * MARGIN, 1.12 * MARGIN), turn=10, move=0.05)
    dark, bright = np.percentile(row.crop[60:-60:4, 60:-60:4], (0.5, 99.5))  # or a pale film's detail would be lost
    stretched = cv2.addWeighted(row.crop, 225 / (bright - dark + 1), row.crop, 0, 15 - 225 * dark / (bright - dark + 1))
    image, disease = augment.warp(stretched, matrix, size), augment.warp(_boxed(row), matrix, size) > 127
    if paint:
        image, disease = lesions.infiltrate(rng, image)
    image = augment.relabel(rng, image)
    if rng.random() < 0.5:  # makers even out the film's large areas to very different degrees
        amount = rng.uniform(-0.4, 0.6)
        broad = cv2.blur(cv2.blur(image, (size // 8,) * 2), (size // 8,) * 2)
        image = cv2.addWeighted(image, 1 + amount / 2, broad, -amount, amount / 2 * float(image.mean()))
    image = augment.device(rng, image)
    return Example(_reduced(rng, image, 0.4) if rng.random() < 0.35 else image, disease)


def field(rng: Generator, row: Any, size: int, paint: bool) -> Example:
    matrix = augment.pose(rng, len(row.crop), size, zoom=(0.92, 1.18), turn=180, move=0.03, stretch=0.03)
    image, disease = cv2.warpAffine(row.crop, matrix, (size, size)), np.zeros((size, size), bool)
    if paint:
        image, disease = lesions.retinopathy(rng, image)
    if rng.random() < 0.35:
        image = lesions.reflections(rng, image)
    if rng.random() < 0.4:  # many cameras cut off the top and bottom of the circle
        cut = int(size * rng.uniform(0.02, 0.12))
        image[:cut] = image[-cut:] = 0
    image = augment.device(rng, image, 0.8)
    return Example(_reduced(rng, image, 270 / size) if rng.random() < 0.3 else image, disease)


def disc(rng: Generator, row: Any, size: int, paint: bool) -> Example:
    """Enlarged by up to 1.8, since a camera with a narrower field shows the disc larger."""
    crop = row.crop
    if row.source == "acrima" or rng.random() < 0.3:
        crop = _windowed(crop)
    zoom = MARGIN * np.exp(rng.uniform(np.log(0.85), np.log(1.8)))
    matrix = augment.pose(rng, len(crop), size, zoom=(zoom, zoom), turn=15, move=0.06)
    image = augment.device(rng, cv2.convertScaleAbs(augment.warp(crop, matrix, size), alpha=0.85))
    return Example(_reduced(rng, image, 0.5) if rng.random() < 0.3 else image, np.zeros((size, size), bool))


BY_REGION = {"lungs": film, "field": field, "disc": disc}


def _boxed(row: Any) -> np.ndarray:
    mask = np.zeros(row.crop.shape, np.uint8)
    origin, extent = np.tile(row.frame[:2], 2), np.tile(row.frame[2:] - row.frame[:2], 2)
    for box in row.boxes.values() if isinstance(row.boxes, dict) else []:
        left, top, right, bottom = ((np.array(box) - origin) / extent * len(mask)).clip(0).astype(int)
        mask[top:bottom, left:right] = 255
    return mask


def _reduced(rng: Generator, image: np.ndarray, smallest: float) -> np.ndarray:
    """As if it had been stored as a smaller JPEG."""
    side = int(len(image) * rng.uniform(min(smallest, 1), 1))
    small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    small = cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, rng.integers(60, 98)])[1], -1)
    return cv2.resize(small, image.shape[:2], interpolation=cv2.INTER_CUBIC)


def _windowed(crop: np.ndarray) -> np.ndarray:
    """Only what a tight crop would show, fading into its own colour, so that framing does not tell the source."""
    across = np.linspace(-1, 1, len(crop), dtype=np.float32) / TIGHT
    radius = np.sqrt(np.sqrt(across**4 + across[:, None] ** 4))
    shown = ((1 - radius) / 0.12).clip(0, 1)
    rim = np.full_like(crop, crop[(radius > 0.8) & (radius < 0.95)].mean(0))
    return cv2.blendLinear(crop, rim, shown, 1 - shown)
