"""A decoded picture, and the steps that every format shares."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from screening.core.errors import CannotAssess
from screening.core.header import Header

MAX_PIXELS = 64_000_000
MAX_BYTES = 400_000_000
WORKING_SIDE = 448


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # mode L or RGB
    header: Header = field(default_factory=Header)


def check_extent(width: int, height: int, frames: int) -> None:
    """Refuse from the header, before anything is decoded."""
    if frames > 1:
        raise CannotAssess(f"The file holds {frames} frames. Export the one to be screened as a file of its own.")
    if width * height > MAX_PIXELS:
        raise too_large()


def too_large() -> CannotAssess:
    return CannotAssess(f"The image is too large: the limit is {MAX_PIXELS // 10**6} megapixels. Export it smaller.")


def halved(image: Image.Image, side: int) -> Image.Image:
    """Average blocks of 2, 4, 8... pixels, as a JPEG decoder does, so that all formats reduce alike."""
    factor = 1 << max((min(image.size) // side).bit_length() - 1, 0)
    return image.reduce(factor) if factor > 1 else image


def step(values: np.ndarray) -> int:
    """The spacing of the levels in use: 257 or 16 in a deep copy of an 8-bit picture, and otherwise 1."""
    return int(np.gcd.reduce(values[::17, ::17].astype(np.int64), None)) if values.dtype.kind in "iu" else 1


def display_range(low: float, high: float, step: int) -> tuple[float, float]:
    """Black and white for deep pixels that come with no window.

    A copy of an 8-bit picture is restored. Values that fill over half of an 8, 10, 12, 14 or 16-bit scale keep
    that scale; others are stretched.
    """
    if not np.isfinite([low, high]).all():
        raise CannotAssess("The image holds pixels that are not numbers. Export it again.")
    if step > 1 and 0 <= low <= high <= 255 * step:
        return 0, 255 * step
    for bits in (8, 10, 12, 14, 16):
        if low >= 0 and high < 2**bits < 2 * (high - low):
            return 0, 2**bits - 1
    return low, high


def to_bytes(values: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / ((white - black) or 1))
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)
