"""Pictures of another kind, which a gate must stop: made from good images, from photographs and from nothing."""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from numpy.random import Generator

from benchmark.gates.anatomy import as_bytes
from benchmark.training.augment import smooth_noise

SIDE = 320
_PHOTOGRAPHS = (
    "astronaut.png brick.png camera.png cell.png chelsea.png coffee.png coins.png color.png grass.png gravel.png "
    "hubble_deep_field.jpg ihc.png moon.png motorcycle_left.png page.png phantom.png rocket.jpg text.png "
    "clock_motion.png"
)


def _rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def _crop(rng: Generator, image: np.ndarray, wide: tuple[float, float], high: tuple[float, float]) -> np.ndarray:
    height, width = (int(side * rng.uniform(*share)) for side, share in zip(image.shape[:2], (high, wide), strict=True))
    top, left = rng.integers(image.shape[0] - height + 1), rng.integers(image.shape[1] - width + 1)
    return cv2.resize(image[top : top + height, left : left + width], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


@cache
def _photographs() -> list[np.ndarray]:
    return [cv2.imread(str(files("skimage") / "data" / name), cv2.IMREAD_COLOR_RGB) for name in _PHOTOGRAPHS.split()]


def photograph(rng: Generator) -> np.ndarray:
    return np.rot90(
        _crop(rng, _photographs()[rng.integers(len(_photographs()))], (0.3, 1), (0.3, 1)), int(rng.integers(4))
    )


def noise(rng: Generator) -> np.ndarray:
    cells = int(np.exp(rng.uniform(np.log(2), np.log(SIDE * 2))))
    bands = [smooth_noise(rng, SIDE, min(cells, SIDE)) for _ in range(rng.choice([1, 3]))]
    return _rgb(as_bytes(np.dstack(bands).squeeze() * rng.uniform(5, 90) + rng.uniform(40, 200)))


def screenshot(rng: Generator) -> np.ndarray:
    page = np.full((SIDE * 2, SIDE * 2, 3), rng.choice([255, 240, 30, 0]), np.uint8)
    for _ in range(rng.integers(1, 9)):
        corners = rng.integers(0, SIDE * 2, (2, 2)).tolist()
        cv2.rectangle(page, *corners, rng.integers(0, 256, 3).tolist(), int(rng.choice([-1, 2])))
    for row in range(20, SIDE * 2, int(rng.integers(14, 70))):
        words = "".join(rng.choice(list("etaoin shrdlu 0123"), rng.integers(3, 70)))
        cv2.putText(
            page, words, (int(rng.integers(60)), row), 0, rng.uniform(0.4, 0.9), (int(255 - page[row, 9, 0]),) * 3
        )
    return cv2.resize(page, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def limb(rng: Generator, film: np.ndarray) -> np.ndarray:
    """Long bones in soft tissue, over the texture of a film."""
    tissue, bones = np.zeros((2, SIDE, SIDE), np.float32)
    for place in rng.uniform(0.25, 0.75, rng.integers(1, 6)) * SIDE:
        ends = [(int(place + rng.normal(0, 25)), int(y)) for y in (rng.uniform(-40, 90), rng.uniform(200, 360))]
        width = int(rng.integers(8, 45))
        cv2.line(tissue, *ends, 1, int(width * rng.uniform(2, 4)))
        cv2.line(bones, *ends, 1, width)
        cv2.line(bones, *ends, 0.6, width // 2)
        cv2.circle(bones, ends[rng.integers(2)], width, 0.85, -1)
    drawn = 90 * cv2.GaussianBlur(tissue, (0, 0), 7) + 130 * cv2.GaussianBlur(bones, (0, 0), 1.5)
    texture = _crop(rng, _rgb(film), (0.3, 0.6), (0.3, 0.6))[..., 0] / 255
    return _rgb(np.rot90(as_bytes(drawn * (0.6 + 0.7 * texture) + rng.uniform(0, 40)), rng.choice([0, 0, 1, 2])).copy())


def section(rng: Generator, film: np.ndarray) -> np.ndarray:
    """An oval body with dark cavities, as in CT or MRI."""
    body = np.zeros((SIDE, SIDE), np.float32)
    axes = (SIDE * rng.uniform(0.3, 0.5), SIDE * rng.uniform(0.25, 0.45))
    for scale, level in ((1, 0.5), (0.88, rng.uniform(0.5, 1)), (0.82, 0.55)):
        cv2.ellipse(body, ((SIDE / 2, SIDE / 2), (2 * scale * axes[0], 2 * scale * axes[1]), 0), level, -1)
    if rng.random() < 0.7:
        for sign in (-1, 1):
            centre, extent = (
                (SIDE / 2 + sign * axes[0] * 0.42, SIDE / 2),
                (axes[0] * rng.uniform(0.4, 0.7), axes[1] * 1.3),
            )
            cv2.ellipse(body, (centre, extent, -sign * 12), rng.uniform(0, 0.2), -1)
    cv2.circle(body, (SIDE // 2, int(SIDE / 2 + axes[1] * 0.55)), 16, 1, -1)
    texture = _crop(rng, _rgb(film), (0.4, 1), (0.4, 1))[..., 0]
    return _rgb(as_bytes(warped(rng, body, 0.015) * (170 + 0.6 * texture + 15 * smooth_noise(rng, SIDE, 90))))


def layers(rng: Generator) -> np.ndarray:
    """Speckled bands, as in OCT or ultrasound."""
    depth = np.linspace(0, 1, SIDE)[:, None] + 0.06 * smooth_noise(rng, SIDE, 4)[:1] - rng.uniform(0.2, 0.5)
    bands = np.interp(depth, np.linspace(0, rng.uniform(0.15, 0.6), 12), np.r_[0.1, rng.uniform(0.2, 1, 10), 0.1])
    return _rgb(as_bytes(220 * bands * rng.gamma(6, 1 / 6, bands.shape)))


def warped(rng: Generator, image: np.ndarray, amount: float) -> np.ndarray:
    side = len(image)
    y, x = (grid + side * amount * smooth_noise(rng, side, 4) for grid in np.indices((side, side), np.float32))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR)


def wrong_film(rng: Generator, film: np.ndarray) -> np.ndarray:
    """A radiograph that is not a whole, upright, positive front view."""
    third = len(film) // 3
    makers = (
        lambda: np.rot90(film, int(rng.integers(1, 4))),
        lambda: 255 - film,
        lambda: _crop(rng, film, (0.2, 0.42), (0.2, 0.5)),
        lambda: warped(rng, _crop(rng, film[:, : int(1.55 * third)], (0.85, 1), (0.8, 1)), 0.03),  # like a lateral
        lambda: _crop(rng, film[2 * third :], (0.6, 1), (0.8, 1)),  # abdomen
        lambda: _crop(rng, film[:third], (0.4, 1), (0.7, 1)),  # neck and shoulder
        lambda: _crop(rng, film[:, third : 2 * third], (0.7, 1), (0.6, 1)),  # spine
        lambda: warped(rng, np.rot90(film, int(rng.integers(1, 4))).copy(), 0.15),
    )
    return _rgb(np.ascontiguousarray(makers[rng.integers(len(makers))]()))


def wrong_fundus(rng: Generator, fundus: np.ndarray) -> np.ndarray:
    """A retina in the wrong colours, or something else that is round and orange."""
    how = rng.random()
    if how < 0.4:
        return (_rgb(fundus[..., 1].copy()), 255 - fundus, fundus[..., ::-1])[rng.integers(3)]
    picture = photograph(rng) if how < 0.85 else noise(rng)
    if rng.random() < 0.6:
        picture = as_bytes(picture.mean(2, keepdims=True) * rng.uniform((1, 0.5, 0.1), (1.5, 0.8, 0.4)))
    return picture * cv2.circle(np.zeros((SIDE, SIDE, 1), np.uint8), (SIDE // 2, SIDE // 2), SIDE // 2, 1, -1)


def other(rng: Generator, film: np.ndarray) -> np.ndarray:
    """Neither kind of image."""
    plain, textured = (photograph, photograph, photograph, noise, screenshot, layers), (limb, limb, section, section)
    drawn = rng.integers(len(plain) + len(textured))
    return np.ascontiguousarray(plain[drawn](rng) if drawn < len(plain) else textured[drawn - len(plain)](rng, film))
