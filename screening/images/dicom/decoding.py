"""Pixel data to an array of stored values."""

import io

import numpy as np
from PIL import Image
from pydicom import pixels, uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames

from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.images import damage, isolated
from screening.images.dicom.tags import number, text
from screening.images.picture import check_extent

_JPEG_2000_START = b"\xff\x4f\xff\x51"


def stored_pixels(dataset: Dataset) -> np.ndarray:
    """Rows by columns, and by three for colour, which is RGB."""
    syntax = uid.UID(dataset.file_meta.TransferSyntaxUID)
    if not syntax.is_transfer_syntax or syntax in uid.MPEGTransferSyntaxes:
        raise CannotAssess(Code.UNDECODABLE, compression=syntax.name)
    options = _description(dataset)
    if syntax.is_compressed:
        stored = _decompressed(dataset.PixelData, syntax, options)
    else:
        _check_written(dataset.PixelData, options)
        stored = _decoded(dataset.PixelData, syntax, options | {"pixel_vr": dataset["PixelData"].VR})
    if stored.ndim != (2 if options["samples_per_pixel"] == 1 else 3) and stored.shape[2:] != (3,):
        check_extent(dataset.Columns, dataset.Rows, len(stored))
    return stored


def _description(dataset: Dataset) -> dict:
    """As pydicom's decoders take it, with the only sensible value for what a device left out."""
    allocated, samples = int(dataset.BitsAllocated), int(number(dataset, "SamplesPerPixel") or 1)
    bits = max(number(dataset, "BitsStored") or allocated, (number(dataset, "HighBit") or 0) + 1)
    photometric = text(dataset, "PhotometricInterpretation") or ("MONOCHROME2" if samples == 1 else "RGB")
    return {
        "rows": dataset.Rows,
        "columns": dataset.Columns,
        "number_of_frames": 1,
        "samples_per_pixel": samples,
        "bits_allocated": allocated,
        "bits_stored": int(min(bits, allocated)),
        "pixel_representation": int(number(dataset, "PixelRepresentation") or 0),
        "planar_configuration": int(number(dataset, "PlanarConfiguration") or 0),
        "photometric_interpretation": photometric,
        "pixel_keyword": "PixelData",
    }


def _check_written(content: bytes, options: dict) -> None:
    samples = 2 if options["photometric_interpretation"] == "YBR_FULL_422" else options["samples_per_pixel"]
    planes = samples if options["planar_configuration"] else 1
    pixel_bytes, rows = samples // planes * options["bits_allocated"] // 8, options["rows"] * planes
    size = rows * options["columns"] * pixel_bytes
    if len(content) < size:
        raise CannotAssess(Code.TRUNCATED)
    if size:
        damage.check_rows(memoryview(content)[:size], rows, pixel_bytes, colour=samples > 1)


def _decompressed(content: bytes, syntax: uid.UID, options: dict) -> np.ndarray:
    frames = list(generate_frames(content, number_of_frames=1))
    check_extent(options["columns"], options["rows"], len(frames))
    (stream,) = frames
    if stream.startswith(b"\xff\xd8"):
        damage.check_jpeg(stream)
    elif _JPEG_2000_START in stream[:256]:
        damage.check_jpeg_2000(stream)
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and options["bits_stored"] <= 8:
        return _ordinary_jpeg(stream, options["photometric_interpretation"])
    # Compressed streams have their own layout, whatever the header says. Only RLE's is by plane.
    options = options | {"planar_configuration": int(syntax == uid.RLELossless)}
    # pydicom will not hand 12-bit lossy JPEG to GDCM, which decodes any JPEG by what its stream says.
    codec = uid.JPEGLossless if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) else syntax
    try:
        # These codecs can abort or hang on a damaged stream, so they run in a process of their own.
        stored = isolated.call(_decoded, content, codec, options)
    except (RuntimeError, NotImplementedError) as error:
        raise CannotAssess(Code.UNDECODABLE, compression=f"{syntax.name}, {options['bits_stored']} bits") from error
    if codec != syntax and (stored[-1] == 2 ** (options["bits_stored"] - 1)).all():  # the mid-grey of a cut stream
        raise CannotAssess(Code.TRUNCATED)
    return stored


def _decoded(content: bytes, syntax: uid.UID, options: dict) -> np.ndarray:
    return pixels.get_decoder(syntax).as_array(content, **options)[0]


def _ordinary_jpeg(stream: bytes, photometric: str) -> np.ndarray:
    image = Image.open(io.BytesIO(stream), formats=["JPEG"])
    check_extent(*image.size)
    if image.mode == "L":
        damage.check_not_grey_below(image)
        return np.asarray(image)
    # The stream knows how its colours are coded better than the header does, if it says.
    components, transform = getattr(image, "layer", ()), image.info.get("adobe_transform")
    lettered = bytes(component[0] for component in components) == b"RGB"
    if "jfif" not in image.info and (transform == 0 or (transform is None and lettered)):
        return np.asarray(image)
    subsampled = len({component[1:3] for component in components}) > 1
    image.draft("YCbCr", None)  # the samples as they are
    damage.check_not_grey_below(image)
    samples = np.array(image)
    if photometric != "RGB" or subsampled or transform or "jfif" in image.info:
        # pydicom's rounding, which is not quite Pillow's, so that all transfer syntaxes give the same pixels
        for top in range(0, len(samples), 8):
            samples[top : top + 8] = pixels.convert_color_space(samples[top : top + 8], "YBR_FULL", "RGB")
    return samples
