"""A decoded picture, and the steps that every format shares."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import Code

MAX_PIXELS = 64_000_000
MAX_BYTES = 400_000_000
WORKING_SIDE = 448


class Levels(NamedTuple):
    """Grey pixels as they are stored, and how they are shown."""

    stored: np.ndarray
    lowest: int
    table: np.ndarray  # the 8-bit grey of each stored value, from the lowest up


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # mode L or RGB
    header: Header = field(default_factory=Header)
    levels: Levels | None = None  # over the same rectangle as the image, at the file's own resolution


def check_extent(width: int, height: int, frames: int = 1) -> None:
    """Refuse from the header, before anything is decoded."""
    if frames > 1:
        raise CannotAssess(Code.SEVERAL_FRAMES, frames=frames)
    if width * height > MAX_PIXELS:
        raise too_large()


def too_large() -> CannotAssess:
    return CannotAssess(Code.TOO_MANY_PIXELS, megapixels=MAX_PIXELS // 10**6)


def halved(image: Image.Image, side: int) -> Image.Image:
    """Average blocks of 2, 4, 8... pixels, as a JPEG decoder does, so that all formats reduce alike."""
    factor = 1 << max((min(image.size) // side).bit_length() - 1, 0)
    return image.reduce(factor) if factor > 1 else image
