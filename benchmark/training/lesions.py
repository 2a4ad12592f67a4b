"""Paint small lesions on healthy training images.

One label for a whole image is slow to teach a network where the disease is. A painted lesion comes with its place, so
the network learns early to notice small things; real images then teach it which of them matter.
"""

import cv2
import numpy as np
from numpy.random import Generator

from benchmark.training.augment import smooth_noise


def _spots(rng: Generator, size: int, places: np.ndarray, radii: np.ndarray, softness: float) -> np.ndarray:
    layer = np.zeros((size, size), np.float32)
    for place, radius in zip(places, radii, strict=True):
        strength = rng.uniform(0.6, 1)
        for _ in range(1 + int(radius > 2) * 3):  # the larger ones are irregular
            centre, axes = place + rng.normal(0, radius / 2.5, 2), 2 * radius * rng.uniform(0.6, 1.1, 2)
            cv2.ellipse(layer, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), strength, -1)
    return cv2.GaussianBlur(layer, (0, 0), softness)


def retinopathy(rng: Generator, fundus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Haemorrhages and often exudates. Returns the picture and where they are."""
    size = len(fundus)

    def places(count: int) -> np.ndarray:
        angle, distance = rng.uniform(0, 2 * np.pi, count), 0.38 * size * np.sqrt(rng.random(count))
        return size / 2 + distance[:, None] * np.c_[np.cos(angle), np.sin(angle)]

    count = int(rng.integers(2, 10))
    red = _spots(rng, size, places(count), 1.1 + rng.exponential(1.5, count).clip(0, 5), rng.uniform(0.7, 1.3))
    changed = fundus * (
        1 - red[..., None] * rng.uniform(0.22, 0.52) * np.array((rng.uniform(0.25, 0.6), 1, 0.8), np.float32)
    )
    bright = np.zeros_like(red)
    if rng.random() < 0.5:
        count = int(rng.integers(3, 18))
        cluster = places(1) + rng.normal(0, size * rng.uniform(0.012, 0.05), (count, 2))
        bright = _spots(rng, size, cluster, 0.8 + rng.exponential(0.8, count), rng.uniform(0.5, 1))
        changed *= 1 + bright[..., None] * rng.uniform(0.3, 0.75) * np.array(
            (0.45, 1, rng.uniform(0.1, 0.7)), np.float32
        )
    return changed.clip(0, 255).astype(np.uint8), np.maximum(red, bright) > 0.2


def reflections(rng: Generator, fundus: np.ndarray) -> np.ndarray:
    """What is not disease: the sheen of a young retina beside its vessels and around its macula, and dust."""
    size = len(fundus)
    sheen = np.zeros((size, size), np.float32)
    if rng.random() < 0.7:
        green = fundus[..., 1].astype(np.float32)
        vessels = ((cv2.blur(green, (11, 11)) - green) / (0.08 * green.mean() + 1)).clip(0, 1)
        beside = cv2.blur(np.roll(vessels, rng.integers(-4, 5, 2), (0, 1)), (5, 5)) * (1 - vessels)
        sheen += beside * smooth_noise(rng, size, 7).clip(0, 1) * rng.uniform(1, 3)
        centre, radius = size * rng.uniform(0.35, 0.65, 2), size * rng.uniform(0.05, 0.11)
        ring = np.zeros_like(sheen)
        cv2.ellipse(
            ring, (centre.tolist(), (2 * radius, 1.8 * radius), rng.uniform(0, 180)), 1, int(rng.integers(2, 7))
        )
        sheen += cv2.blur(ring, (7, 7)) * smooth_noise(rng, size, 14).clip(0, 1)
        sheen *= 0.7 + 0.3 * smooth_noise(rng, size, size // 4)
    dust = np.zeros_like(sheen)
    for place in rng.uniform(0.15, 0.85, (rng.integers(4), 2)) * size:
        cv2.circle(dust, place.astype(int).tolist(), int(size * rng.uniform(0.006, 0.035)), rng.uniform(-0.5, 0.7), -1)
    glow = (sheen.clip(0, 1.2) + cv2.blur(dust, (5, 5))) * fundus[..., 0] * rng.uniform(0.1, 0.3)
    tint = cv2.merge([glow * share for share in (rng.uniform(0.4, 0.9), 1, rng.uniform(0.7, 1.2))])
    return cv2.add(fundus, tint, dtype=cv2.CV_8U)


def infiltrate(rng: Generator, film: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A patchy, nodular or streaky shadow on a lung crop, more often high in the lung."""
    size = len(film)
    depth = rng.beta(1.3, 2.6)
    centre = size * np.array(
        [0.5 + rng.choice([-1, 1]) * (0.12 + 0.13 * depth + rng.uniform(0, 0.1)), 0.19 + 0.48 * depth]
    )
    region = _spots(rng, size, centre[None], size * rng.uniform(0.025, 0.11, 1), size * 0.018)
    region /= region.max()
    grain = smooth_noise(rng, size, int(size / rng.uniform(3, 9)))
    texture = grain.clip(0) if rng.random() < 0.65 else np.exp(-6 * smooth_noise(rng, size, size // 12) ** 2)
    if rng.random() < 0.2:  # the wall of a cavity
        wall = np.zeros_like(region)
        axes = size * rng.uniform(0.04, 0.11, 2)
        cv2.ellipse(wall, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), 1, int(rng.integers(2, 5)))
        texture = 0.5 * texture + 1.5 * cv2.GaussianBlur(wall, (0, 0), 1.2)
    haze = rng.uniform(0.2, 0.8)
    shadow = (region * (haze + (1.3 - haze) * texture) * rng.uniform(0.25, 0.6)).clip(0, 0.9)
    room = (np.percentile(film[::4, ::4], 88) - cv2.GaussianBlur(film, (0, 0), 3)).clip(0)
    return (film + shadow * room).clip(0, 255).astype(np.uint8), region > 0.5
