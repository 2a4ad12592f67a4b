"""File to picture: the one reader behind every route."""

import io
from pathlib import Path

import numpy as np

from screening.core.errors import CannotAssess, KnownOther, NotAnImage, damaged
from screening.core.header import Header
from screening.images.file import ImageFile, load
from screening.images.picture import WORKING_SIDE, Picture
from screening.images.raster import read_raster

__all__ = ["RULE", "Header", "Picture", "read"]

# Part of every fingerprint: change it whenever the same file would give other pixels.
RULE = "modality-lut/first-voi-lut-else-first-window/invert/halve-to-448"

_DICOM_WITHOUT_PREAMBLE = (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00")
_PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom", ".gif", ".heic"}
_PICTURE_SUFFIXES |= {".heif", ".avif", ".jp2", ".j2k", ".jxl", ".jfif", ".pgm", ".ppm", ".dng", ".cr2", ".nef"}


def read_header(file: ImageFile) -> Header:
    """Without decoding the pixels. Never raises: what cannot be read is blank."""
    if not (file.content[128:132] == b"DICM" or file.content.startswith(_DICOM_WITHOUT_PREAMBLE)):
        return Header()
    from screening.images import dicom

    try:
        return dicom._tags(dicom._open(file.content))
    except Exception:
        return Header()


def read(file: ImageFile | Path, side: int = WORKING_SIDE) -> Picture:
    """Decode an upright 8-bit picture, halved for as long as its short side stays at `side` or more.

    The format is recognised by content. Every failure is a `CannotAssess` that names its cause.
    """
    file = load(file) if isinstance(file, Path) else file
    path, start = Path(file.name), file.content[:132]
    if not start:
        raise CannotAssess("The file is empty. Copy or export it again.")
    try:
        if start[128:] == b"DICM" or start.startswith(_DICOM_WITHOUT_PREAMBLE):
            from screening.images.dicom import read_dicom

            picture = read_dicom(file.content, side)
        else:
            picture = read_raster(io.BytesIO(file.content), start, side)
    except NotAnImage as error:
        # What is named like a picture, or starts blank like DICOM, is somebody's examination and not clutter.
        named = path.suffix.lower() in _PICTURE_SUFFIXES and not path.name.startswith("._")
        if not isinstance(error, KnownOther) and (named or not any(start[:128])):
            raise CannotAssess(
                "The file is damaged or in an unsupported format. Export it as DICOM, PNG, JPEG, TIFF, BMP or WebP."
            ) from error
        raise
    except Exception as error:
        raise damaged(error) from None
    _check_whole(picture)
    return picture


def _check_whole(picture: Picture) -> None:
    """JPEG decoders fill what is missing from a cut stream with flat mid-grey, and report success."""
    width, height = picture.image.size
    top, bottom = (np.asarray(picture.image.crop((0, y, width, y + 1)), int) for y in (0, height - 1))
    if np.abs(bottom - 128).max() <= 1 < np.abs(top - 128).max():
        failure = CannotAssess("The image is truncated: its lower part is missing. Copy or export it again.")
        failure.header = picture.header
        raise failure
