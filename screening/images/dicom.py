"""DICOM, through pydicom."""

import io
import re
import warnings
from datetime import date

import numpy as np
import pydicom
from PIL import Image
from pydicom import pixels, uid
from pydicom.dataset import Dataset

from screening.core import names
from screening.core.errors import CannotAssess, KnownOther, NotAnImage, damaged
from screening.images import isolated
from screening.images.picture import Header, Picture, check_extent, display_range, halved, step, to_bytes

_YEARS_PER_UNIT = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1, "": 1}
_END_OF_JPEG = b"\xff\xd9"

warnings.filterwarnings("ignore", module="pydicom")  # nonconforming headers are common and harmless here


def read_dicom(content: bytes, side: int) -> Picture:
    dataset = _open(content)
    tags = _tags(dataset)
    try:
        return Picture(_image(dataset, content, side), tags)
    except Exception as error:
        failure = damaged(error)
        failure.header = tags
        raise failure from None


def _image(dataset: Dataset, content: bytes, side: int) -> Image.Image:
    if "Rows" not in dataset or "PixelData" not in dataset:
        kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
        if kind and "Storage" in kind.name and not re.search("Image|Photography", kind.name):
            raise KnownOther(f"This is not an image (DICOM {kind.name}).")
        if kind or dataset.preamble or "Rows" in dataset:
            raise CannotAssess("The DICOM file is truncated or holds no pixels. Copy or export it again.")
        raise NotAnImage("This is not an image.")
    check_extent(dataset.Columns, dataset.Rows, int(dataset.get("NumberOfFrames") or 1))
    # Native codecs can abort or hang on a damaged stream, so they run in a process of their own.
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        return isolated.call(_decode_compressed, content, side)
    return _render(dataset, side)


def _open(content: bytes) -> Dataset:
    dataset = pydicom.dcmread(io.BytesIO(content), force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return dataset


def _decode_compressed(content: bytes, side: int) -> Image.Image:
    dataset = _open(content)
    syntax = dataset.file_meta.TransferSyntaxUID
    # Some codecs fill the rest of a cut stream with grey and report success.
    if "JPEG" in syntax.name and _END_OF_JPEG not in dataset.PixelData[-16:]:
        raise CannotAssess(f"The compressed image ({syntax.name}) is truncated. Copy or export it again.")
    try:
        return _render(dataset, side)
    except (RuntimeError, NotImplementedError) as error:
        raise CannotAssess(
            f"The compressed image ({syntax.name}, {dataset.BitsStored} bits) cannot be decoded. "
            "Export it uncompressed."
        ) from error


def _render(dataset: Dataset, side: int) -> Image.Image:
    stored = pixels.pixel_array(dataset)  # YBR arrives as RGB
    if stored.ndim != (2 if dataset.SamplesPerPixel == 1 else 3):
        check_extent(dataset.Columns, dataset.Rows, len(stored))
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, dataset)[..., :3]
    low, high = int(stored.min()), int(stored.max())
    if stored.ndim == 3:
        shown = stored if stored.dtype == np.uint8 else to_bytes(stored, *display_range(low, high, step(stored)))
    elif high - low < 2**16:  # transforming each level once is far quicker than transforming each pixel
        table = _grey_levels(np.arange(low, high + 1).astype(stored.dtype), dataset, step(stored))
        shown = table.take(np.subtract(stored, low, dtype=np.int32))
    else:
        shown = _grey_levels(stored, dataset, 1)
    return halved(Image.fromarray(shown), side)


def _grey_levels(stored: np.ndarray, dataset: Dataset, spacing: int) -> np.ndarray:
    """Modality transform, then the first VOI table or else the first window, then MONOCHROME1's inversion."""
    values = pixels.apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        table = dataset.VOILUTSequence[0]
        shown = to_bytes(
            pixels.apply_voi(np.rint(values).astype(np.int64), dataset), 0, 2 ** table.LUTDescriptor[2] - 1
        )
    elif dataset.get("WindowCenter") is not None and np.ravel(dataset.get("WindowWidth") or 0)[0] > 1:
        black, white = pixels.apply_windowing(np.array([-np.inf, np.inf]), dataset)
        shown = to_bytes(pixels.apply_windowing(values, dataset), black, white)
    elif values.dtype == np.uint8:
        shown = values
    else:
        shown = to_bytes(values, *display_range(float(values.min()), float(values.max()), spacing))
    return 255 - shown if dataset.PhotometricInterpretation == "MONOCHROME1" else shown


def _tags(dataset: Dataset) -> Header:
    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip()

    return Header(
        modality=text("Modality").upper(),
        body_part=text("BodyPartExamined").upper(),
        view=text("ViewPosition").upper(),
        age=_age(text("PatientAge"), text("PatientBirthDate"), text("StudyDate")),
        side={"L": "left", "R": "right"}.get(text("ImageLaterality") or text("Laterality"), ""),
        day=names.day_in(text("StudyDate") or text("AcquisitionDate")),
        patient_id=text("PatientID"),
        patient_name=text("PatientName"),
        birth_date=text("PatientBirthDate"),
    )


def _age(stated: str, born: str, examined: str) -> float | None:
    """Years. An age of exactly zero is what anonymisers write, so it counts as unknown."""
    if (match := re.fullmatch(r"(\d+)\s*([DWMY]?)", stated.upper())) and (int(match[1]) or match[2] in ("D", "W", "M")):
        return int(match[1]) * _YEARS_PER_UNIT[match[2]]
    try:
        days = (date.fromisoformat(examined) - date.fromisoformat(born)).days
    except ValueError:
        return None
    return days / 365.25 if days > 0 else None
