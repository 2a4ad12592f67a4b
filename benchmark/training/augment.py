"""Random changes of pose and device for training. Images are uint8 arrays, grey or RGB."""

import cv2
import numpy as np
import torch
from numpy.random import Generator

cv2.setNumThreads(1)


def pose(
    rng: Generator, side: int, size: int, *, zoom: tuple[float, float], turn: float, move: float, stretch: float = 0.08
) -> np.ndarray:
    """A random affine map from a square of `side` pixels to one of `size`; mirrored half of the time."""
    angle = np.radians(rng.uniform(-turn, turn))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    scale = size / side * rng.uniform(*zoom) * np.exp(rng.uniform(-stretch, stretch, 2)) * (rng.choice([-1, 1]), 1)
    linear = rotation * scale[:, None]
    offset = size * (0.5 + rng.uniform(-move, move, 2)) - 0.5 - linear @ np.full(2, (side - 1) / 2)
    return np.c_[linear, offset]


def warp(image: np.ndarray, matrix: np.ndarray, size: int, fill: int = 0) -> np.ndarray:
    return cv2.warpAffine(image, matrix, (size, size), flags=cv2.INTER_CUBIC, borderValue=(fill,) * 3)


def smooth_noise(rng: Generator, size: int, cells: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)


def device(rng: Generator, image: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """Another machine's tone curve, colour, processing, sharpness, noise and compression."""
    size, colour = len(image), image.ndim == 3
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(strength * rng.uniform(-0.5, 0.5))
    if colour:
        levels = levels ** np.exp(strength * rng.normal(0, 0.12, 3)) * np.exp(strength * rng.normal(0, 0.12, 3))
        levels *= np.exp(strength * rng.uniform(-0.35, 0.2))
    else:
        steps = np.r_[0, np.exp(strength * rng.normal(0, 0.3, 5)).cumsum()]
        levels = np.interp(levels, np.linspace(0, 1, 6), steps / steps[-1])
        levels = (levels - 0.5) * np.exp(strength * rng.uniform(-0.35, 0.2)) + 0.5
    image = cv2.LUT(image, (levels.clip(0, 1) * 255).round().astype(np.uint8)[:, None])
    if colour:
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        saturation = 1 + strength * rng.uniform(-0.35, 0.2)
        image = cv2.addWeighted(image, saturation, grey, 1 - saturation, 0)
    elif rng.random() < 0.5:  # multi-scale contrast processing, which differs widely between makers
        amount = strength * rng.uniform(-0.3, 0.8)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), rng.uniform(2, 8)), -amount, 0)
    if rng.random() < 0.6:  # from blurred (-1) to sharpened
        amount = strength * rng.uniform(-1, 1)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 1.3)), -amount, 0)
    if rng.random() < 0.5:
        grain = rng.standard_normal((size, size), np.float32) * strength * rng.uniform(0, 2.5 if colour else 4)
        image = (image + (grain[..., None] if colour else grain) + 0.5).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.25:
        image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.integers(45, 95)])[1], -1)
    return image


def relabel(rng: Generator, film: np.ndarray) -> np.ndarray:
    """Wipe or add side markers in the top corners: they tell the machine, and the machine may tell the diagnosis."""
    size = len(film)
    for corner in (film[: size // 7, : size // 4], film[: size // 7, -size // 4 :]):
        if rng.random() < 0.6:
            corner[:] = cv2.medianBlur(np.ascontiguousarray(corner), 15)
    for _ in range(rng.integers(3)):
        place = (int(size * (rng.choice([0, 0.75]) + rng.uniform(0, 0.2))), int(size * rng.uniform(0.03, 0.15)))
        cv2.putText(
            film, str(rng.choice(["R", "L", "PA", "AP"])), place, 0, rng.uniform(0.25, 0.5), 255, 1, cv2.LINE_AA
        )
    return film


def opacify(rng: Generator, film: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """Whiten part or all of the lungs, as severe disease does."""
    size = len(film)
    across = np.linspace(-1, 1, size, dtype=np.float32)
    slope = rng.normal(0, 2.5) * across + rng.uniform(0, 3) * across[:, None]
    share = cv2.GaussianBlur(cv2.dilate(lungs, np.ones((9, 9))), (0, 0), size / 50) / 255
    share = share * (smooth_noise(rng, size, 4) * 0.6 + slope + rng.uniform(0, 0.8)).clip(0, rng.uniform(0.6, 0.97))
    return (film + share * (np.percentile(film, rng.uniform(65, 90)) - film).clip(0)).astype(np.uint8)


def as_batch(images: list[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.stack([np.atleast_3d(image) for image in images])).permute(0, 3, 1, 2) / 255
