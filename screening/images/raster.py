"""PNG, JPEG, TIFF, BMP and WebP, through Pillow."""

import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from screening.core.errors import CannotAssess, KnownOther, NotAnImage
from screening.images.picture import Picture, check_extent, display_range, halved, step, to_bytes, too_large

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF8", b"\0\0\0\x0cjP")
_TIFF_PHOTOMETRIC = 262
OVERLAY_MARK = "screening overlay"

warnings.filterwarnings("ignore", module="PIL")  # about metadata, or a size past our own limit


def read_raster(file: BinaryIO, start: bytes, side: int) -> Picture:
    """From an open file: given a path, Pillow maps it into memory and garbles a turned TIFF."""
    try:
        opened = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise too_large() from error
    except UnidentifiedImageError as error:
        if start.startswith(_SIGNATURES):
            raise CannotAssess("The image is damaged or of an unsupported kind. Export it again as PNG.") from error
        raise NotAnImage("This is not an image.") from error
    with opened:
        if opened.info.get("Comment") == OVERLAY_MARK:
            raise KnownOther("This is a heat map that screening drew.")
        # A camera's MPO file is one JPEG photograph followed by its previews.
        check_extent(*opened.size, frames=1 if opened.format == "MPO" else getattr(opened, "n_frames", 1))
        deep_colour = opened.mode in ("RGB", "RGBA") and ";16" in str(opened.tile)
        opened.draft(None, (side, side))
        opened.load()
        ImageOps.exif_transpose(opened, in_place=True)
        image = _eight_bit(opened)
        if deep_colour and np.asarray(image).max() < 64:
            raise CannotAssess("This 16-bit colour file uses too little of its range. Export it with 8 bits.")
        return Picture(halved(image, side).copy())


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        grey = Image.fromarray(to_bytes(values, *display_range(float(values.min()), float(values.max()), step(values))))
        # Pillow applies TIFF's "white is zero" to 8-bit files only.
        return ImageOps.invert(grey) if getattr(image, "tag_v2", {}).get(_TIFF_PHOTOMETRIC) == 0 else grey
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    if image.mode == "P" and np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).max() == 0:
        return image.convert("L")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
