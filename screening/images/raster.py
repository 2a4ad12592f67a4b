"""PNG, JPEG, TIFF and the other formats of cameras and scanners, through Pillow."""

import io
import re
import warnings

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, ImageSequence

from screening.core.errors import CannotAssess
from screening.core.formats import CAMERA_RAW_SUFFIXES
from screening.core.reasons import Code
from screening.images import damage, file, isolated
from screening.images.colour import in_srgb
from screening.images.picture import Picture, check_extent, halved, too_large
from screening.images.tone import Rendering, render

OVERLAY_MARK = "screening overlay"
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "PPM": rb"P[2356]\s+(#.*?\n\s*)*\d+\s",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "AVIF": rb"....ftyp(....){0,6}avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
}
_CRASH_PRONE = {"HEIF", "JPEG2000"}
_END_OF_PNG = b"\0\0\0\0IEND\xaeB`\x82"
_TAG = ExifTags.Base

warnings.filterwarnings("ignore", module="PIL")  # about metadata, or a size past our own limit


def format_of(content: bytes) -> str:
    """Blank for any other."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, content[:512], re.DOTALL)), "")


def read_raster(source: file.ImageFile, side: int) -> Picture:
    kind = format_of(source.content)
    if kind == "TIFF" and (source.suffix in CAMERA_RAW_SUFFIXES or source.content[8:10] == b"CR"):
        raise CannotAssess(Code.CAMERA_RAW)
    if kind in _CRASH_PRONE:
        return isolated.call(_decode, source.content, kind, side)
    return _decode(source.content, kind, side)


def _decode(content: bytes, kind: str, side: int) -> Picture:
    opened = _open(content, kind)
    if opened.info.get("Comment") == OVERLAY_MARK:
        raise CannotAssess(Code.OWN_RESULT)
    if kind == "TIFF":
        opened.seek(_main_page(_open(content, kind)))
    # A camera's MPO file is one JPEG photograph followed by its previews.
    check_extent(*opened.size, frames=1 if kind in ("JPEG", "TIFF") else getattr(opened, "n_frames", 1))
    _check_written(opened, content, kind)
    deep_colour = opened.mode in ("RGB", "RGBA") and ";16" in str(opened.tile)
    opened.draft(None, (side, side))
    opened.load()
    damage.check_not_grey_below(opened)
    ImageOps.exif_transpose(opened, in_place=True)
    if opened.mode.startswith(("I", "F")):
        # Pillow applies TIFF's "white is zero" to 8-bit files only.
        inverted = getattr(opened, "tag_v2", {}).get(_TAG.PhotometricInterpretation) == 0
        shown, levels = render(np.asarray(opened), Rendering(inverted=inverted))
        return Picture(halved(Image.fromarray(shown), side), levels=levels)
    image = _eight_bit(opened)
    if deep_colour and np.asarray(image).max() < 64:
        raise CannotAssess(Code.FAINT_DEEP_COLOUR)
    image = halved(image, side)
    return Picture(in_srgb(image, opened.info.get("icc_profile"), adobe=_is_adobe_rgb(opened)).copy())


def _open(content: bytes, kind: str) -> ImageFile.ImageFile:
    if kind == "HEIF":
        from pi_heif import register_heif_opener

        register_heif_opener(thumbnails=False, depth_images=False)
    try:
        return Image.open(io.BytesIO(content), formats=[kind])
    except Image.DecompressionBombError as error:
        raise too_large() from error


def _main_page(opened: ImageFile.ImageFile) -> int:
    """A TIFF's largest page, if the others are previews of it."""
    tags = opened.getexif()
    if _TAG.DNGVersion in tags or (_TAG.SubIFDs in tags and tags.get(_TAG.NewSubfileType, 0) & 1):
        raise CannotAssess(Code.CAMERA_RAW)  # its first page is a preview, and the sensor's values lie below that
    areas = [page.width * page.height for page in ImageSequence.Iterator(opened)]
    largest = areas.index(max(areas))

    def outline(page: int) -> np.ndarray:
        opened.seek(page)
        check_extent(*opened.size)
        return np.asarray(opened.convert("F").resize((24, 24), Image.Resampling.BOX)).ravel()

    if len(areas) > 1:
        if len(areas) > 8 or 2 * sorted(areas)[-2] > areas[largest]:
            raise CannotAssess(Code.SEVERAL_FRAMES, frames=len(areas))
        with np.errstate(all="ignore"):
            likeness = np.corrcoef([outline(page) for page in range(len(areas))])[largest]
        if not likeness.min() > 0.97:
            raise CannotAssess(Code.SEVERAL_FRAMES, frames=len(areas))
    return largest


def _check_written(opened: ImageFile.ImageFile, content: bytes, kind: str) -> None:
    if kind == "JPEG":
        damage.check_jpeg(content)
    elif kind == "PNG":
        _open(content + _END_OF_PNG, kind).verify()  # decoding skips the checksums; some writers skip the last chunk
    elif kind == "WEBP":
        damage.check_compressed(content[: 8 + int.from_bytes(content[4:8], "little")])
    elif kind == "PPM" or (kind in ("BMP", "TIFF") and opened.tile[0][0] == "raw"):
        pixels = memoryview(content)[min(tile[2] for tile in opened.tile) :]
        pixel_bytes, spare = divmod(len(pixels) // opened.height, opened.width)
        in_rows = sum(tile[1][3] - tile[1][1] for tile in opened.tile if tile[1]) == opened.height
        if in_rows and pixel_bytes and spare < 4 and len(pixels) % opened.height < 4:
            damage.check_rows(pixels, opened.height, pixel_bytes, colour=pixel_bytes > 2)
        elif kind == "TIFF" and content.endswith(bytes(max(len(pixels) // 3, 1))):  # tiles, or planes
            raise CannotAssess(Code.TRUNCATED)
    else:
        damage.check_compressed(content)


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    if image.mode == "P" and np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).max() == 0:
        return image.convert("L")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _is_adobe_rgb(opened: Image.Image) -> bool:
    """As the camera file standard, DCF, says it: an uncalibrated colour space with the index R03."""
    try:
        exif = opened.getexif()
        space = exif.get_ifd(ExifTags.IFD.Exif).get(_TAG.ColorSpace)
        return space == 2 or (space == 0xFFFF and exif.get_ifd(ExifTags.IFD.Interop).get(1) == "R03")
    except Exception:  # broken notes do not spoil the pixels
        return False
