"""File to picture: the one reader behind every route."""

from contextlib import suppress
from pathlib import Path

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import Code
from screening.images.caption import without_caption
from screening.images.file import ImageFile, decompressed, load
from screening.images.others import reason_for
from screening.images.picture import WORKING_SIDE, Picture
from screening.images.raster import format_of, read_raster

__all__ = ["RULE", "Header", "Picture", "read", "read_header", "read_shown"]

# Part of every fingerprint: change it whenever a file that is read rightly would give other pixels.
RULE = "modality-lut/first-voi-lut-else-first-window/invert/halve-to-448"

_DICOM_WITHOUT_PREAMBLE = (b"DICM\x02\x00", b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00", b"\x00\x08\x00")


def read(file: ImageFile | Path, side: int = WORKING_SIDE) -> Picture:
    """What the models see: an upright 8-bit picture, halved for as long as its short side stays at `side` or more.

    The format is recognised by content. Every failure is a `CannotAssess` that names its cause.
    """
    picture = read_shown(load(file) if isinstance(file, Path) else file, side)
    return Picture(without_caption(picture.image), picture.header)


def read_shown(file: ImageFile, side: int) -> Picture:
    """What people see: the same picture with any caption left in, and with its stored levels if it is deep."""
    try:
        file = decompressed(file)
        if _is_dicom(file):
            from screening.images.dicom import read_dicom

            return read_dicom(file, side)
        if format_of(file.content):
            return read_raster(file, side)
        raise CannotAssess(reason_for(file))
    except CannotAssess as error:
        failure = error
    except MemoryError:
        failure = CannotAssess(Code.OUT_OF_MEMORY)
    except Exception as error:  # decoders raise all kinds, in words that are no help to a nurse
        failure = CannotAssess(Code.DAMAGED)
        failure.__cause__ = error
    failure.header = read_header(file)
    raise failure


def read_header(file: ImageFile) -> Header:
    """Without decoding the pixels. Never raises: what cannot be read is blank."""
    with suppress(Exception):
        if _is_dicom(file := decompressed(file)):
            from screening.images.dicom import read_dicom_header

            return read_dicom_header(file.content)
    return Header()


def _is_dicom(file: ImageFile) -> bool:
    return file.content[128:132] == b"DICM" or file.content.startswith(_DICOM_WITHOUT_PREAMBLE)
