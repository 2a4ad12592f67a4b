"""File to picture: the one reader behind every route."""

import stat
from pathlib import Path

import numpy as np

from screening.core.errors import CannotAssess, KnownOther, NotAnImage, damaged
from screening.images.picture import MAX_BYTES, WORKING_SIDE, Header, Picture
from screening.images.raster import read_raster

__all__ = ["RULE", "Header", "Picture", "read"]

# Part of every fingerprint: change it whenever the same file would give other pixels.
RULE = "modality-lut/first-voi-lut-else-first-window/invert/halve-to-448"

_DICOM_WITHOUT_PREAMBLE = (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00")
_PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom", ".gif", ".heic"}
_PICTURE_SUFFIXES |= {".heif", ".avif", ".jp2", ".j2k", ".jxl", ".jfif", ".pgm", ".ppm", ".dng", ".cr2", ".nef"}


def read(path: Path, side: int = WORKING_SIDE) -> Picture:
    """Decode an upright 8-bit picture, halved for as long as its short side stays at `side` or more.

    The format is recognised by content. Every failure is a `CannotAssess` that names its cause.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise NotAnImage("This is not an ordinary file.")
        if status.st_size == 0:
            raise CannotAssess("The file is empty. Copy or export it again.")
        with path.open("rb") as file:
            start = file.read(132)
    except OSError as error:
        raise CannotAssess(f"The file cannot be opened ({error.strerror}). Check it and try again.") from error
    try:
        if start[128:] == b"DICM" or start.startswith(_DICOM_WITHOUT_PREAMBLE):
            from screening.images.dicom import read_dicom

            if status.st_size > MAX_BYTES:
                raise CannotAssess(f"The file is over the limit of {MAX_BYTES // 10**6} MB. Export a single image.")
            picture = read_dicom(path, side)
        else:
            with path.open("rb") as file:
                picture = read_raster(file, start, side)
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
