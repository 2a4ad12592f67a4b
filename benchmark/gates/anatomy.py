"""Where the lungs, the retina, the disc and the macula are. These labels come from the locators, not from readers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageOps

from screening import home
from screening.core.records import Kind
from screening.models.prepare import DISC_FLOOR, View, Views
from screening.models.runtime import Network

ORGAN, HIDDEN, DISC, MACULA = range(4)
_LUNG = np.array([(0.29, 0), (0.42, 0.03), (0.42, 0.45), (0.36, 0.85), (0, 1), (0.02, 0.55), (0.12, 0.18)])
_LOCATOR_MARGIN = 2.05 / 1.73  # how much larger the lung locator's box is than the lungs
_DISC_TO_FOVEA = np.array([0.36, 0.035])  # across and down, as shares of a 45 degree field


@dataclass(frozen=True)
class Labelled:
    """An image, and four masks that follow it through every change of framing."""

    image: np.ndarray
    masks: np.ndarray  # height, width, and ORGAN, HIDDEN, DISC, MACULA

    @property
    def organ(self) -> np.ndarray:
        return self.masks[..., ORGAN] > 127

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Labelled":
        return Labelled(np.ascontiguousarray(move(self.image)), np.ascontiguousarray(move(self.masks)))

    def showing(self, image: np.ndarray, hidden: np.ndarray | None = None) -> "Labelled":
        masks = self.masks
        if hidden is not None:
            masks = masks.copy()
            masks[..., HIDDEN] |= masks[..., ORGAN] * hidden
        return Labelled(as_bytes(image), masks)


def as_bytes(values: np.ndarray) -> np.ndarray:
    return values if values.dtype == np.uint8 else (values + 0.5).clip(0, 255).astype(np.uint8)


def labelled(picture: Image.Image, kind: Kind) -> Labelled:
    """The picture with the mask of its organ."""
    image = np.array(picture.convert("L" if kind == "chest" else "RGB"))
    masks = np.zeros((*image.shape[:2], 4), np.uint8)
    masks[..., ORGAN] = _lungs(image) if kind == "chest" else _retina(image)
    return Labelled(image, masks)


@cache
def _locator(region: str) -> Network:
    return Network(home.SHIPPED / "encoders" / f"{region}-locator.onnx")


def _lungs(film: np.ndarray) -> np.ndarray:
    """Two lung shapes in the locator's box. The film is padded, since the box stops at its edges."""
    padded = ImageOps.expand(Image.fromarray(film).resize((100, 100), Image.Resampling.BILINEAR), 14)
    box = _locator("lungs").run(Views(padded).base("L").pixels())[0][:4].reshape(2, 2) * 1.28 - 0.14
    extent = (box[1] - box[0]) / _LOCATOR_MARGIN
    shapes = [(box.mean(0) + (lung - 0.5) * extent) * film.shape[::-1] for lung in (_LUNG, np.abs(_LUNG - (1, 0)))]
    return cv2.fillPoly(np.zeros_like(film), np.array(shapes, np.int32), 255)


def _retina(photograph: np.ndarray) -> np.ndarray:
    red = cv2.medianBlur(np.ascontiguousarray(photograph[..., 0]), 5)
    lit = (red > max(0.08 * np.percentile(red[::4, ::4], 90), 5)).astype(np.uint8)
    outline = max(cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    return cv2.fillConvexPoly(np.zeros_like(red), cv2.convexHull(outline), 255)


def find_disc(field: Image.Image) -> np.ndarray | None:
    """The disc's centre as shares of the field. The locator's box stops at the edges, so the field is shifted."""
    locator, shift = _locator("disc"), np.zeros(2)
    small = field.resize((160, 160), Image.Resampling.BILINEAR)
    for _ in range(2):
        left, top = (shift * 160).round().astype(int)
        found = locator.run(View(small.crop((left, top, left + 160, top + 160)), (0, 0, 1, 1)).pixels())[0]
        centre = found[:4].reshape(2, 2).mean(0) + shift
        if np.abs(centre - 0.5).max() < 0.29:
            break
        shift = (centre - 0.5) / 2
    return centre if found[4] >= DISC_FLOOR else None


def find_fovea(field: Labelled, disc: np.ndarray, side: str) -> np.ndarray:
    """The darkest spot near where the fovea should be, as shares of the field."""
    expected = disc + _DISC_TO_FOVEA * (1 if side == "left" else -1, 1)
    green, lit = (
        cv2.resize(np.float32(a), (64, 64), interpolation=cv2.INTER_AREA) for a in (field.image[..., 1], field.organ)
    )
    near, around = (
        cv2.GaussianBlur(green * lit, (0, 0), s) / (cv2.GaussianBlur(lit, (0, 0), s) + 1e-3) for s in (1.5, 5)
    )
    places = (np.indices((64, 64))[::-1].transpose(1, 2, 0) + 0.5) / 64
    cost = np.log((near + 5) / (around + 5)) * (lit > 0.9) + 8 * np.square(places - expected).sum(2)
    return places.reshape(-1, 2)[cost.argmin()] if np.hypot(*(expected - 0.5)) < 0.42 else expected
