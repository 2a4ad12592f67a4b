"""Colour to sRGB, in which the models were trained."""

import io
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageFilter

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_ADOBE_GAMMA = 563 / 256
_ADOBE_TO_SRGB = np.array([[1.39836, -0.39836, 0], [0, 1, 0], [0, -0.04293, 1.04293]], np.float32)  # in linear light


def in_srgb(image: Image.Image, profile: bytes | None, *, adobe: bool = False) -> Image.Image:
    """By the embedded ICC profile. A camera set to Adobe RGB embeds none, and only says so: that is `adobe`."""
    if profile and image.mode == "RGB" and (transform := _transform(profile)):
        return transform.apply(image)
    return image.filter(_from_adobe()) if adobe and not profile and image.mode == "RGB" else image


@lru_cache(maxsize=16)
def _transform(profile: bytes) -> "ImageCmsTransform | None":
    """None for a profile that is unusable, or is sRGB under any name: converting would only add rounding."""
    from PIL import ImageCms

    try:
        source, target = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(source, target, "RGB", "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None
    colours = (32 + 192 * _cube(5)).astype(np.uint8)[None]
    return transform if np.abs(np.asarray(transform.apply(Image.fromarray(colours)), int) - colours).max() > 3 else None


@cache
def _from_adobe() -> ImageFilter.Color3DLUT:
    linear = (_cube(65) ** _ADOBE_GAMMA @ _ADOBE_TO_SRGB.T).clip(0, 1)
    return ImageFilter.Color3DLUT(65, np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear))


def _cube(steps: int) -> np.ndarray:
    """Evenly spaced colours in 0..1, with red changing fastest."""
    return np.indices((steps,) * 3, np.float32).reshape(3, -1).T[:, ::-1] / (steps - 1)
