"""Simulated changes of device: an image that a reader could still use, from another machine."""

import io
from collections.abc import Callable

from PIL import Image, ImageEnhance, ImageFilter, ImageOps


def _curve(image: Image.Image, *gammas: float, gain: float = 1) -> Image.Image:
    bands = len(image.getbands())
    return image.point([round(255 * gain * (v / 255) ** gamma) for gamma in (gammas * 3)[:bands] for v in range(256)])


def _compressed(image: Image.Image) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=40)
    return Image.open(file)


SHIFTS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "contrast": lambda image: _curve(ImageEnhance.Contrast(image).enhance(1.35), 1, gain=0.75),
    "darker": lambda image: _curve(image, 1.6),
    "lighter": lambda image: _curve(image, 0.65),
    "field of view": lambda image: ImageOps.crop(image, min(image.size) // 14),
    "borders": lambda image: ImageOps.expand(image, (image.width // 6, image.height // 20, 0, image.height // 4)),
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(min(image.size) / 400)),
    "compression": _compressed,
    "colour": lambda image: _curve(image.convert("RGB"), 1.25, 0.9, 0.7),
}
