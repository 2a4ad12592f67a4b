"""Picture to pixels. Every view remembers the box it shows, so that a heat map can be put back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import Field

from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.core.records import Record
from screening.models.runtime import Network

Box = tuple[float, float, float, float]  # left, top, right, bottom in picture pixels; may reach past the edges
_ALL = (0, 0, 1, 1)
FIELD_SIDE = 512
SHOWN_SIDE = 640
DISC_FLOOR = 0.5  # the locator's confidence below which no optic disc is in view
LUNGS_FLOOR = 0.8  # real films, however sick, score over 0.95


class Preparation(Record):
    region: Literal["whole", "centre", "padded", "field", "field-centre", "lungs", "disc"]
    size: int = Field(gt=0, le=2048)
    mean: tuple[float, ...]  # one value a channel, on a scale of 0..1; a single value means grey input
    std: tuple[float, ...]
    interpolation: Literal["bilinear", "bicubic"] = "bicubic"
    short_side: int | None = None  # for the centre regions: resize to this before cropping; `size` by default
    bgr: bool = False
    # Drop the detail that reduced training images lacked: of the lung crop, or else of the centre square.
    shrink: int | None = Field(default=None, gt=0)

    def normalised(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels[::-1] if self.bgr else pixels
        if not any(self.mean) and set(self.std) == {1}:
            return np.ascontiguousarray(pixels)
        mean, std = (np.array(values, np.float32)[:, None, None] for values in (self.mean, self.std))
        return (pixels - mean) / std


@dataclass(frozen=True)
class View:
    image: Image.Image
    box: Box

    def pixels(self, size: int | None = None) -> np.ndarray:
        """Channels first, in 0..1."""
        image = self.image.resize((size, size), Image.Resampling.BILINEAR) if size else self.image
        planes = np.stack([np.asarray(band) for band in image.split()])
        return np.multiply(planes, np.float32(1 / 255), dtype=np.float32)

    def part(self, fractions: Box, size: int, resample: Image.Resampling = Image.Resampling.BICUBIC) -> "View":
        origin, extent = np.tile(self.box[:2], 2), np.tile(np.subtract(self.box[2:], self.box[:2]), 2)
        inside = np.multiply(fractions, self.image.size * 2)
        image = self.image.resize((size, size), resample, box=tuple(inside))
        return View(image, tuple(origin + extent * fractions))


class Views:
    """The starting views of one picture, each made once however many models look at it."""

    def __init__(self, image: Image.Image) -> None:
        self.image = image
        self._made: dict[tuple[str, bool], View] = {}

    def base(self, mode: str, *, field: bool = False) -> View:
        if (mode, field) not in self._made:
            image = self.image if self.image.mode == mode else self.image.convert(mode)
            self._made[mode, field] = _field(image) if field else View(image, (0, 0, *image.size))
        return self._made[mode, field]

    @cached_property
    def shown(self) -> Image.Image:
        """The picture as people see it, on a page or under a heat map."""
        width, height = (max(round(side * SHOWN_SIDE / max(self.image.size)), 1) for side in self.image.size)
        return self.image.resize((width, height), Image.Resampling.BILINEAR).convert("RGB")


def prepare(views: Views, how: Preparation, locator: Network | None = None) -> View:
    view = views.base("L" if len(how.mean) == 1 else "RGB", field=how.region in ("field", "field-centre", "disc"))
    resample = Image.Resampling[how.interpolation.upper()]
    if how.shrink and how.region != "lungs":
        view = _centre(view, how.shrink, how.shrink, Image.Resampling.BICUBIC)
    if how.region in ("centre", "field-centre"):
        return _centre(view, how.short_side or how.size, how.size, resample)
    if how.region == "padded":
        longest = max(view.image.size)
        width, height = (max(int(side / (longest / how.size)), 1) for side in view.image.size)
        reach = max(view.box[2] - view.box[0], view.box[3] - view.box[1])
        image = view.image.resize((width, height), resample).crop((0, 0, how.size, how.size))
        return View(image, (*view.box[:2], view.box[0] + reach, view.box[1] + reach))
    if how.region in ("lungs", "disc"):
        assert locator
        *box, confidence = locator.run(view.pixels(locator.shape[-1]))[0].tolist()
        if how.region == "disc" and not confidence >= DISC_FLOOR:
            raise CannotAssess(Code.NO_DISC)
        if how.region == "lungs" and not confidence >= LUNGS_FLOOR:
            raise CannotAssess(Code.NOT_A_CHEST)
        view = view.part(tuple(box), how.size, resample)
        if how.shrink and how.region == "lungs":
            view = view.part(_ALL, how.shrink, Image.Resampling.BILINEAR).part(_ALL, how.size, resample)
        return view
    return view.part(_ALL, how.size, resample)


def _centre(view: View, short_side: int, size: int, resample: Image.Resampling) -> View:
    width, height = (int(side * short_side / min(view.image.size)) for side in view.image.size)
    left, top = round((width - size) / 2), round((height - size) / 2)
    image = view.image.resize((width, height), resample).crop((left, top, left + size, top + size))
    x, y = (view.box[2] - view.box[0]) / width, (view.box[3] - view.box[1]) / height
    left_edge, top_edge = view.box[0] + left * x, view.box[1] + top * y
    return View(image, (left_edge, top_edge, left_edge + size * x, top_edge + size * y))


def _field(image: Image.Image) -> View:
    box = field_box(image)
    return View(image.crop(box).resize((FIELD_SIDE, FIELD_SIDE), Image.Resampling.BICUBIC), box)


def field_box(image: Image.Image) -> tuple[int, int, int, int]:
    """The square around the lit circle of a fundus photograph, or around everything if there is none."""
    red = np.asarray(image.getchannel(0))
    dark, bright = np.percentile(red[::8, ::8], (2, 90))
    lit = red > int(dark + max(0.1 * (bright - dark), 4))
    columns, rows = (np.flatnonzero(np.count_nonzero(lit, axis) > 0.06 * lit.shape[axis]) for axis in (0, 1))
    if min(len(columns), len(rows)) < 0.2 * min(image.size):
        columns, rows = np.arange(image.width), np.arange(image.height)
    side = int(max(np.ptp(columns), np.ptp(rows))) + 1
    left, top = (int(span[0] + span[-1] + 1 - side) // 2 for span in (columns, rows))
    return left, top, left + side, top + side
