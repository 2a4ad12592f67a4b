"""DICOM, through pydicom."""

import io
import re
import warnings

import numpy as np
from PIL import Image
from pydicom import pixels, uid
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import read_partial

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import Code
from screening.images.colour import in_srgb
from screening.images.dicom import geometry, grey
from screening.images.dicom.decoding import stored_pixels
from screening.images.dicom.header import header_of
from screening.images.dicom.tags import lift_functional_groups, number, text, value
from screening.images.file import ImageFile
from screening.images.others import embeds_picture, reason_for
from screening.images.picture import Picture, check_extent, halved
from screening.images.tone import display_range, render, step, to_bytes

OUR_MANUFACTURER = "screening"
_PIXEL_DATA, _AFTER_PATIENT = 0x7FE00010, 0x00110000
_VOLUMES = {"CT", "MR", "NM", "OPT", "PT", "US", "XA"}

warnings.filterwarnings("ignore", module="pydicom")  # nonconforming headers are common and harmless here


def read_dicom_header(content: bytes) -> Header:
    try:
        return header_of(_parsed(content, before=_PIXEL_DATA))
    except Exception:  # the patient comes early, and may have been spared
        return header_of(_parsed(content, before=_AFTER_PATIENT))


def read_dicom(file: ImageFile, side: int) -> Picture:
    try:
        dataset = _parsed(file.content)
    except Exception:
        _check_is_image(_parsed(file.content, before=_AFTER_PATIENT), file)
        raise
    _check_is_image(dataset, file)
    header = header_of(dataset)
    frames = int(number(dataset, "NumberOfFrames") or 1)
    if frames > 1 and header.modality in _VOLUMES:
        raise CannotAssess(Code.OTHER_MODALITY, stated=header.modality)
    check_extent(dataset.Columns, dataset.Rows, frames)
    stored = stored_pixels(dataset)
    visible = geometry.shutter(dataset, stored.shape[:2])
    levels = None
    if text(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        deep = stored.dtype != np.uint8
        shown = to_bytes(stored, *display_range(int(stored.min()), int(stored.max()), step(stored))) if deep else stored
    else:
        padding = grey.padding(dataset, stored)
        visible = geometry.within(visible, padding)
        shown, levels = render(stored, grey.rendering(dataset, selective=header.modality in _VOLUMES), padding, visible)
    shown, levels = geometry.only_visible(shown, levels, visible)
    image = geometry.with_square_pixels(halved(Image.fromarray(shown), side), dataset)
    image = in_srgb(image, value(dataset, "ICCProfile"), adobe=text(dataset, "ColorSpace") == "ADOBERGB")
    return Picture(image, header, levels)


def _parsed(content: bytes, before: int = 2**32) -> Dataset:
    """Up to a tag, and without any value that was cut short: half of a patient ID is somebody else's."""
    if content.startswith(b"DICM"):
        content = bytes(128) + content
    if content.endswith(bytes(64)) and not re.search(rb"\xe0\x7f\x10\x00|\x7f\xe0\x00\x10", content):
        content = content.rstrip(b"\0")  # megabytes of zeros would be parsed as elements, eight bytes at a time
    started = False

    def stop(tag: int, vr: str | None, length: int) -> bool:
        nonlocal started
        started = started or tag > 0
        return tag >= before or (started and tag == 0)

    dataset = read_partial(io.BytesIO(content), stop, force=True)
    for element in list(dataset.elements()):
        if isinstance(element, RawDataElement) and len(element.value or b"") < element.length < 0xFFFFFFFF:
            del dataset[element.tag]
    if not value(dataset.file_meta, "TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    lift_functional_groups(dataset)
    return dataset


def _check_is_image(dataset: Dataset, file: ImageFile) -> None:
    kind = uid.UID(text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID"))
    standard = kind.type == "SOP Class" and "Storage" in kind.name
    if text(dataset, "Manufacturer").casefold() == OUR_MANUFACTURER:
        raise CannotAssess(Code.OWN_RESULT)
    if kind in (uid.EncapsulatedPDFStorage, uid.EncapsulatedCDAStorage):
        raise CannotAssess(Code.DOCUMENT)
    if standard and not re.search("Image|Photography", kind.name):
        raise CannotAssess(Code.DICOM_OBJECT, kind=kind.name.removesuffix(" Storage"))
    if "For Processing" in kind.name or "PROCESSING" in text(dataset, "PresentationIntentType").upper():
        raise CannotAssess(Code.FOR_PROCESSING)
    if "Rows" in dataset and "PixelData" in dataset:
        return
    if standard or "Rows" in dataset or "SamplesPerPixel" in dataset:
        raise CannotAssess(Code.TRUNCATED)
    if kind and kind.is_private and "SOPInstanceUID" in dataset:  # a vendor's own object
        if embeds_picture(file.content):
            raise CannotAssess(Code.UNKNOWN_FORMAT)
        raise CannotAssess(Code.DICOM_OBJECT, kind=kind)
    raise CannotAssess(
        Code.TRUNCATED if kind or value(dataset, "Modality") or b"DICM" in file.content[:132] else reason_for(file)
    )
