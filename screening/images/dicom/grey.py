"""The standard's steps from stored values to grey: modality transform, window or table, then polarity."""

import numpy as np
from pydicom import pixels
from pydicom.dataset import Dataset

from screening.images.dicom.tags import items, number, numbers, text, value
from screening.images.tone import Curve, Rendering, to_bytes


def rendering(dataset: Dataset, *, selective: bool) -> Rendering:
    # The standard pairs MONOCHROME1 with INVERSE, and the two are one inversion. Either alone is one too.
    inverted = text(dataset, "PhotometricInterpretation") == "MONOCHROME1"
    inverted = inverted or text(dataset, "PresentationLUTShape") == "INVERSE"
    window = _voi_table(dataset) or _window(dataset)
    return Rendering(modality=_modality(dataset), window=window, inverted=inverted, selective=selective)


def padding(dataset: Dataset, stored: np.ndarray) -> np.ndarray | None:
    """Where the pixels only fill the frame."""
    if (first := number(dataset, "PixelPaddingValue")) is None:
        return None
    last = number(dataset, "PixelPaddingRangeLimit")
    # Devices write either as signed or not, whatever the pixels are.
    low, high = np.sort(np.array([first, first if last is None else last], np.int64).astype(stored.dtype))
    found = (stored >= low) & (stored <= high)
    return found if found.any() else None


def _modality(dataset: Dataset) -> Curve:
    if table := _table(dataset, "ModalityLUTSequence"):
        first, entries, _ = table
        return lambda stored: entries.take(stored.astype(np.int64) - first, mode="clip")
    slope, intercept = number(dataset, "RescaleSlope"), number(dataset, "RescaleIntercept")
    if slope and intercept is not None:
        return lambda stored: stored.astype(np.float64) * slope + intercept
    return np.asarray


def _voi_table(dataset: Dataset) -> Curve | None:
    if not (table := _table(dataset, "VOILUTSequence")):
        return None
    first, entries, bits = table
    used = int(entries.max()).bit_length()
    white = 2 ** (bits if bits - 2 < used <= bits else max(used, 1)) - 1  # devices declare 16 bits and use 12
    return lambda values: to_bytes(entries.take(np.rint(values).astype(np.int64) - first, mode="clip"), 0, white)


def _table(dataset: Dataset, keyword: str) -> tuple[int, np.ndarray, int] | None:
    """The first value mapped, the entries and their declared bits, of a sequence's first lookup table."""
    item = next(iter(items(dataset, keyword)), Dataset())
    descriptor, data = numbers(item, "LUTDescriptor"), value(item, "LUTData")
    if len(descriptor) != 3 or not data:
        return None
    count, first, bits = int(descriptor[0]) % 2**16 or 2**16, int(descriptor[1]), int(descriptor[2])
    if isinstance(data, bytes):
        entries = np.frombuffer(data, "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2")
    else:
        entries = np.array(data, np.int64).ravel().astype(np.uint16)
    if bits == 8 and len(entries) < count:  # two entries to a word
        entries = entries.astype("<u2").view(np.uint8)
    signed = number(dataset, "PixelRepresentation") or (number(dataset, "RescaleIntercept") or 0) < 0
    entries = entries[:count].astype(np.uint8 if bits == 8 and entries.max() < 256 else np.uint16)
    return first - 2**16 if signed and first >= 2**15 else first, entries, bits


def _window(dataset: Dataset) -> Curve | None:
    function = text(dataset, "VOILUTFunction").upper()
    function = function if function in ("LINEAR_EXACT", "SIGMOID") else "LINEAR"
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    if centre is None or width is None or width <= (1 if function == "LINEAR" else 0):
        return None
    window = Dataset()
    window.WindowCenter, window.WindowWidth, window.VOILUTFunction = centre, width, function
    window.PhotometricInterpretation = "MONOCHROME2"
    window.BitsStored = int(number(dataset, "BitsStored") or 16)
    window.PixelRepresentation = int(number(dataset, "PixelRepresentation") or 0)
    if number(dataset, "RescaleSlope") and number(dataset, "RescaleIntercept") is not None:
        window.RescaleSlope, window.RescaleIntercept = dataset.RescaleSlope, dataset.RescaleIntercept
    black, white = pixels.apply_windowing(np.array([-np.inf, np.inf]), window)
    return lambda values: to_bytes(pixels.apply_windowing(values, window), black, white)
