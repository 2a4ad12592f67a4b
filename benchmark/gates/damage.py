"""The ways in which an image of the right kind is spoilt. Each takes a dose, so that its harm can be measured."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from benchmark.gates.anatomy import ORGAN, Labelled, as_bytes
from benchmark.training.augment import smooth_noise

Change = Callable[[Generator, Labelled, float], Labelled]
TOP, RIGHT, BOTTOM, LEFT = range(4)  # the quarter turns that bring each edge to the top


def _spread(values: np.ndarray, image: np.ndarray) -> np.ndarray:
    """One plane for all of the image's channels."""
    return values[..., None] if image.ndim == 3 else values


def _filling(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Black, white, grey, a colour of the image's own or any other; flat, grainy or pure noise."""
    colours = (
        0,
        0,
        255,
        128,
        image[len(image) // 2, rng.integers(image.shape[1])],
        rng.integers(0, 256, image.shape[2:]),
    )
    colour, grain = colours[rng.integers(len(colours))], rng.choice([0, 0, 0, 0, 3, 12, 90])
    if not grain:
        return np.broadcast_to(np.uint8(colour), image.shape)
    if grain == 90:
        return rng.integers(0, 256, image.shape, np.uint8)
    return as_bytes(colour + grain * rng.standard_normal(image.shape, np.float32))


def _from_edge(rng: Generator, case: Labelled, dose: float, edges: tuple[int, ...]) -> tuple[int, int]:
    """One of the edges, and how many lines from it hold `dose` of the organ's extent."""
    edge = int(rng.choice(edges))
    rows = np.flatnonzero(np.rot90(case.organ, edge).any(1))
    return edge, int(rows[0] + dose * np.ptp(rows))


def cut(rng: Generator, case: Labelled, dose: float, edges: tuple[int, ...] = (TOP, RIGHT, BOTTOM, LEFT)) -> Labelled:
    edge, lines = _from_edge(rng, case, dose, edges)
    return case.moved(lambda pixels: np.rot90(np.rot90(pixels, edge)[lines:], -edge))


cut_top, cut_bottom = partial(cut, edges=(TOP,)), partial(cut, edges=(BOTTOM,))
cut_side = partial(cut, edges=(LEFT, RIGHT))


def cut_all_round(rng: Generator, case: Labelled, dose: float) -> Labelled:
    left, top, width, height = cv2.boundingRect(np.uint8(case.organ))
    x, y = int(dose * width), int(dose * height)
    return case.moved(lambda pixels: pixels[top + y : top + height - y, left + x : left + width - x])


def blank_end(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """As a file that was never written to its end: filled, or with its last good line repeated."""
    edge, lines = _from_edge(rng, case, dose, (BOTTOM, BOTTOM, BOTTOM, TOP, LEFT, RIGHT))
    image, hidden = case.image.copy(), np.zeros_like(case.organ)
    turned = np.rot90(image, edge)
    turned[:lines] = turned[lines] if rng.random() < 0.12 else _filling(rng, turned)[:lines]
    np.rot90(hidden, edge)[:lines] = True
    return case.showing(image, hidden)


def covered(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """A box, oval, band or polygon over `dose` of the organ."""
    organ, shape = case.organ, rng.choice(["box", "box", "oval", "band", "polygon"])
    y, x = np.unravel_index(rng.choice(np.flatnonzero(organ)), organ.shape)
    aspect = np.exp(rng.uniform(-0.5, 0.5) + (rng.choice([-1.3, 1.3]) if shape == "band" else 0))
    angles = np.arange(0, 360, {"oval": 15, "polygon": 72}.get(shape, 90)) + 45
    corners = np.c_[np.cos(np.radians(angles)) * aspect, np.sin(np.radians(angles)) / aspect]
    if shape == "polygon":
        corners += rng.normal(0, 0.25, corners.shape)
    wanted = dose * np.count_nonzero(organ)
    radius, hidden = np.sqrt(wanted / 3), np.zeros(organ.shape, np.uint8)
    while np.count_nonzero(hidden & organ) < wanted and radius < 4 * len(organ):
        hidden = cv2.fillPoly(hidden, [np.int32(corners * radius + (x, y))], 1)
        radius *= 1.12
    filling = _filling(rng, case.image)
    if dose > 0.04 and rng.random() < 0.15:  # smeared, as a name is when it is hidden
        filling = cv2.resize(cv2.resize(case.image, (12, 12), interpolation=cv2.INTER_AREA), organ.shape[::-1])
    cover = hidden
    if rng.random() < 0.15:  # with a soft edge
        cover = cv2.blur(np.float32(hidden), (len(organ) // 40 + 1,) * 2)
    cover = _spread(cover, case.image)
    return case.showing(filling * cover + case.image * (1 - cover), hidden)


def _curved(case: Labelled, curve: Callable[[np.ndarray], np.ndarray], lost: np.ndarray | None = None) -> Labelled:
    return case.showing(cv2.LUT(case.image, as_bytes(255 * curve(np.linspace(0, 1, 256)))), lost)


def _level(case: Labelled, share: float) -> tuple[np.ndarray, float]:
    """The plane that holds the detail, and the level below which `share` of the organ lies."""
    plane = case.image[..., 1] if case.image.ndim == 3 else case.image
    return plane / 255, float(np.quantile(plane[case.organ][::7], share)) / 255


def blacked_out(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """A window whose black lies above `dose` of the organ."""
    plane, black = _level(case, dose)
    width = max((1 - black) * rng.uniform(0.7, 1.1), 0.05)
    return _curved(case, lambda levels: (levels - black) / width, plane <= black)


def whited_out(rng: Generator, case: Labelled, dose: float) -> Labelled:
    plane, white = _level(case, 1 - dose)
    return _curved(case, lambda levels: levels / max(white, 0.02), plane >= white)


def raw_values(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """Intensity at the detector, with no logarithm taken. `dose` is the attenuation from black to white."""
    rate = dose * rng.choice([-1, -1, 1])
    return _curved(case, lambda levels: np.expm1(rate * levels) / np.expm1(rate))


def dark(rng: Generator, case: Labelled, dose: float) -> Labelled:
    return _curved(case, lambda levels: levels * (1 - dose))


def washed_out(rng: Generator, case: Labelled, dose: float) -> Labelled:
    veil = rng.uniform(0.4, 1)
    return _curved(case, lambda levels: levels * (1 - dose) + dose * veil)


def few_levels(rng: Generator, case: Labelled, dose: float) -> Labelled:
    return _curved(case, lambda levels: np.round(levels * 255 / dose) * dose / 255)


def _inside(case: Labelled, image: np.ndarray) -> Labelled:
    """What happens in the eye leaves the camera's black surround, and its sharp edge, as they were."""
    return case.showing(cv2.copyTo(as_bytes(image), case.masks[..., ORGAN], case.image.copy()))


def blurred(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """Out of focus or shaken. `dose` is the standard deviation, in hundredths of the width."""
    sigma = dose / 100 * case.image.shape[1]
    if rng.random() < 0.25:
        shake = np.ones((1, int(5.5 * sigma) + 1))
        image = cv2.filter2D(case.image, -1, (shake if rng.random() < 0.5 else shake.T) / shake.size)
    else:
        image = cv2.GaussianBlur(case.image, (0, 0), sigma)
    return _inside(case, image) if image.ndim == 3 and rng.random() < 0.6 else case.showing(image)


def hazy(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """Light scattered in a cloudy lens takes `dose` of the retina's contrast."""
    colour = np.mean(case.image[case.organ][::31], 0) * rng.uniform(0.8, 1.3) + rng.uniform(0, 50) * rng.uniform(
        0.5, 1, 3
    )
    soft = cv2.GaussianBlur(case.image, (0, 0), 0.3 + dose * rng.uniform(0, 0.005) * case.image.shape[1])
    return _inside(case, soft * np.float32(1 - dose) + np.float32(dose * colour))


def shadowed(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """The soft shadow of a small pupil or an eyelid, or a glare, over `dose` of the retina."""
    height, width = case.organ.shape
    y, x = np.mgrid[-1:1:32j, -1:1:32j].astype(np.float32)
    angle, bow = rng.uniform(0, 2 * np.pi), rng.uniform(-0.8, 0.8)
    depth = x * np.cos(angle) + y * np.sin(angle) + bow * (x * x + y * y) + 0.1 * smooth_noise(rng, 32, 3)
    depth = cv2.resize(np.float32(depth), (width, height))
    beyond = depth - np.quantile(depth[case.organ][::7], 1 - dose)
    share = (1 + beyond / np.float32(rng.uniform(0.05, 0.4))).clip(0, rng.uniform(0.93, 1))[..., None]
    colour = np.float32(rng.uniform(0, 10, 3) if rng.random() < 0.65 else rng.uniform((220, 190, 150), 255))
    return _inside(case.showing(case.image, beyond > 0), case.image * (1 - share) + colour * share)


def grainy(rng: Generator, case: Labelled, dose: float) -> Labelled:
    return case.showing(case.image + dose * rng.standard_normal(case.image.shape, np.float32))


def padded(rng: Generator, case: Labelled, dose: float, level: int) -> Labelled:
    """Borders on two opposite edges or all four, each `dose` of the width."""
    x, y = np.multiply([(1, 0), (0, 1), (1, 1)][rng.integers(3)], int(dose * case.image.shape[1])).tolist()
    image, masks = (
        cv2.copyMakeBorder(pixels, y, y, x, x, cv2.BORDER_CONSTANT, value=(value,) * 4)
        for pixels, value in ((case.image, level), (case.masks, 0))
    )
    return Labelled(image, masks)


white_border, black_border = partial(padded, level=255), partial(padded, level=0)


def jpeg(image: np.ndarray, quality: float) -> np.ndarray:
    return cv2.imdecode(
        cv2.imencode(".jpg", image[..., ::-1] if image.ndim == 3 else image, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[
            1
        ],
        cv2.IMREAD_COLOR_RGB if image.ndim == 3 else cv2.IMREAD_GRAYSCALE,
    )


def copied(rng: Generator, case: Labelled, dose: float, *, quality: int, enlarged: bool = False) -> Labelled:
    """A JPEG copy whose longer side is `dose` pixels."""
    size = case.organ.shape[::-1]
    small = case.moved(
        lambda pixels: cv2.resize(pixels, None, fx=dose / max(size), fy=dose / max(size), interpolation=cv2.INTER_AREA)
    )
    small = small.showing(jpeg(small.image, quality))
    return small.moved(lambda pixels: cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)) if enlarged else small


def compressed(rng: Generator, case: Labelled, dose: float) -> Labelled:
    """`dose` is the JPEG quality."""
    return case.showing(jpeg(case.image, dose))
