import gzip
import os
import struct
import zlib

import numpy as np
import pydicom
import pytest
from helpers import EYE, FILM, dicom, item, packaged, rewritten, save
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from screening.core.errors import CannotAssess
from screening.images import isolated, read

DEEP = FILM.astype(np.uint16) * 16


def table(values, bits, word="<u2", first=0):
    lookup = Dataset()
    lookup.add_new("LUTDescriptor", "US", [len(values), first, bits])
    lookup.add_new("LUTData", "OW", np.asarray(values, word).tobytes())
    return [lookup]


def palette(path):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[FILM])
    image.putpalette(np.repeat(order, 3).tobytes())
    image.save(path / "a.png")
    return path / "a.png"


def jpeg_lossless(path):
    import gdcm

    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(dicom(path / "plain", DEEP, bits=12)))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path / "a"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    return path / "a"


def no_preamble(path):
    dataset = pydicom.dcmread(dicom(path / "a"))
    dataset.preamble, dataset.file_meta = None, pydicom.dataset.FileMetaDataset()
    dataset.save_as(path / "b", implicit_vr=True, little_endian=True)
    return path / "b"


BAND = FILM.astype(np.uint16) + 1000  # the picture in a narrow band, which only the right transform recovers
BAND[0, :2] = 0, 4095
RAMP = (np.arange(4096) - 1000).clip(0, 255) * 257
WINDOW = {"WindowCenter": 1128, "WindowWidth": 256}
COPIES = {
    "tiff": lambda p: save(p / "a.tif", compression="tiff_lzw"),
    "bmp": lambda p: save(p / "a.bmp"),
    "webp": lambda p: save(p / "a.webp", lossless=True),
    "wrong extension": lambda p: save(p / "a.dcm", format="PNG"),
    "rgb": lambda p: save(p / "a.png", np.dstack([FILM] * 3)),
    "alpha": lambda p: save(p / "a.png", np.dstack([FILM, np.full_like(FILM, 255)])),
    "palette": palette,
    "16 bits": lambda p: save(p / "a.png", FILM.astype(np.uint16) * 257),
    "12 in 16 bits": lambda p: save(p / "a.png", DEEP),
    "16-bit tiff": lambda p: save(p / "a.tif", FILM.astype(np.uint16) * 257),
    "dicom": lambda p: dicom(p / "a"),
    "no preamble": no_preamble,
    "monochrome1": lambda p: dicom(p / "a", 4095 - DEEP, "MONOCHROME1", 12),
    "monochrome1 window": lambda p: dicom(
        p / "a", 2255 - BAND.clip(1000, 1255), "MONOCHROME1", 12, WindowCenter=1128, WindowWidth=256
    ),
    "window": lambda p: dicom(p / "a", BAND, bits=12, WindowCenter=1128, WindowWidth=256),
    "first of several windows": lambda p: dicom(p / "a", BAND, bits=12, WindowCenter=[1128, 40], WindowWidth=[256, 80]),
    "voi table": lambda p: dicom(p / "a", BAND, bits=12, VOILUTSequence=table(RAMP, 16)),
    "table before window": lambda p: dicom(
        p / "a", BAND, bits=12, VOILUTSequence=table(RAMP, 16), WindowCenter=9, WindowWidth=9
    ),
    "modality table": lambda p: dicom(p / "a", BAND, bits=12, ModalityLUTSequence=table(RAMP, 16)),
    "signed and rescaled": lambda p: dicom(
        p / "a", FILM.astype(np.int16) - 300, RescaleSlope=2, RescaleIntercept=600, WindowCenter=256, WindowWidth=511
    ),
    "rle": lambda p: dicom(p / "a", DEEP, bits=12, syntax=uid.RLELossless),
    "jpeg-ls": lambda p: dicom(p / "a", DEEP, bits=12, syntax=uid.JPEGLSLossless),
    "jpeg 2000": lambda p: dicom(p / "a", DEEP, bits=12, syntax=uid.JPEG2000Lossless),
    "jpeg lossless": jpeg_lossless,
    "png without its last chunk": lambda p: rewritten(save(p / "a.png"), lambda content: content[:-12]),
    "pgm": lambda p: save(p / "a.pgm"),
    "16-bit pgm": lambda p: save(p / "a.pgm", DEEP),
    "jp2": lambda p: save(p / "a.jp2"),
    "tiff with a preview": lambda p: save(p / "a.tif", save_all=True, append_images=[Image.fromarray(FILM).reduce(8)]),
    "tiff after its preview": lambda p: save(
        p / "a.tif", np.asarray(Image.fromarray(FILM).reduce(4)), save_all=True, append_images=[Image.fromarray(FILM)]
    ),
    "gzip": lambda p: rewritten(dicom(p / "a.dcm.gz"), gzip.compress),
    "prefix without preamble": lambda p: rewritten(dicom(p / "a"), lambda content: content[128:]),
    "zeros after the end": lambda p: rewritten(dicom(p / "a"), lambda content: content + bytes(3_000_000)),
    "presentation inverse": lambda p: dicom(p / "a", 4095 - DEEP, bits=12, PresentationLUTShape="INVERSE"),
    "inverse said twice": lambda p: dicom(p / "a", 4095 - DEEP, "MONOCHROME1", 12, PresentationLUTShape="INVERSE"),
    "8-bit voi table": lambda p: dicom(p / "a", BAND, bits=12, VOILUTSequence=table(RAMP // 257, 8)),
    "8-bit voi table in bytes": lambda p: dicom(p / "a", BAND, bits=12, VOILUTSequence=table(RAMP // 257, 8, "u1")),
    "voi table uses 12 of 16 bits": lambda p: dicom(p / "a", BAND, bits=12, VOILUTSequence=table(RAMP / 16.004, 16)),
    "12-bit modality table": lambda p: dicom(p / "a", BAND, bits=12, ModalityLUTSequence=table(RAMP // 257 * 16, 12)),
    "signed table": lambda p: dicom(
        p / "a", BAND.astype(np.int16) - 2000, VOILUTSequence=table(RAMP, 16, first=2**16 - 2000)
    ),
    "empty tags": lambda p: dicom(p / "a", BAND, bits=12, VOILUTFunction="", RescaleSlope=None, **WINDOW),
    "window in shared groups": lambda p: dicom(
        p / "a", BAND, bits=12, SharedFunctionalGroupsSequence=item(FrameVOILUTSequence=item(**WINDOW))
    ),
    "rescale for each frame": lambda p: dicom(
        p / "a",
        FILM,
        PerFrameFunctionalGroupsSequence=item(
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=1000),
            FrameVOILUTSequence=item(**WINDOW),
        ),
    ),
    "high bits": lambda p: dicom(p / "a", DEEP * 16, BitsStored=12, HighBit=15),
    "window misses the pixels": lambda p: dicom(p / "a", DEEP, WindowCenter=30000, WindowWidth=2500),
    "window blacks out the lungs": lambda p: dicom(p / "a", DEEP, WindowCenter=3300, WindowWidth=1600),
    "window whitens the lungs": lambda p: dicom(p / "a", DEEP, WindowCenter=800, WindowWidth=1600),
    "window far too wide": lambda p: dicom(p / "a", DEEP, WindowCenter=32768, WindowWidth=65536),
    "8 bits with a 12-bit window": lambda p: dicom(p / "a", WindowCenter=2048, WindowWidth=4096),
    "hot pixel": lambda p: save(p / "a.png", np.where(BAND == 4095, 65535, DEEP).astype(np.uint16)),
    "padding": lambda p: dicom(p / "a", np.pad(DEEP, 20, constant_values=65535), PixelPaddingValue=65535),
    "padding range": lambda p: dicom(
        p / "a",
        np.pad(np.pad(DEEP.astype(np.int16), 9, constant_values=-900), 9, constant_values=-1000),
        PixelPaddingValue=-1000,
        PixelPaddingRangeLimit=-900,
    ),
    "shutter": lambda p: dicom(
        p / "a",
        np.pad(FILM, ((10, 20), (30, 40)), constant_values=255),
        ShutterShape="RECTANGULAR",
        ShutterLeftVerticalEdge=31,
        ShutterRightVerticalEdge=510,
        ShutterUpperHorizontalEdge=11,
        ShutterLowerHorizontalEdge=522,
    ),
    "shutter of zeros": lambda p: dicom(
        p / "a", ShutterShape="CIRCULAR", CenterOfCircularShutter=[0, 0], RadiusOfCircularShutter=0
    ),
}


@pytest.mark.parametrize("how", COPIES)
def test_a_lossless_copy_reads_the_same(how, tmp_path):
    if how == "jpeg-ls":
        pytest.importorskip("jpeg_ls")
    assert np.abs(np.asarray(read(COPIES[how](tmp_path)).image.convert("L"), int) - FILM)[1:].max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_exif_orientation_is_undone(orientation, suffix, tmp_path):
    stored = {
        1: FILM,
        2: FILM[:, ::-1],
        3: FILM[::-1, ::-1],
        4: FILM[::-1],
        5: FILM.T,
        6: np.rot90(FILM),
        7: FILM[::-1, ::-1].T,
        8: np.rot90(FILM, -1),
    }
    exif = Image.Exif()
    exif[274] = orientation
    found = read(save(tmp_path / f"a.{suffix}", stored[orientation], exif=exif)).image
    assert np.abs(np.asarray(found, int) - FILM).mean() < (2.5 if suffix == "jpg" else 1e-9)


def test_colour_dicom_keeps_its_colours(tmp_path):
    for pixels, photometric in ((EYE, "RGB"), (convert_color_space(EYE, "RGB", "YBR_FULL"), "YBR_FULL")):
        assert np.abs(np.asarray(read(dicom(tmp_path / "a", pixels, photometric)).image, int) - EYE).max() <= 2
    dataset = pydicom.dcmread(dicom(tmp_path / "a", EYE, "RGB"))
    dataset.PixelData = encapsulate([save(tmp_path / "a.jpg", EYE, quality=95, subsampling=1).read_bytes()])
    dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = "YBR_FULL_422", uid.JPEGBaseline8Bit
    dataset.save_as(tmp_path / "b")
    assert np.abs(np.asarray(read(tmp_path / "b").image, int) - EYE).mean() < 2


def test_a_large_jpeg_scores_like_its_decoded_copy(tmp_path, dr):
    Image.fromarray(EYE).resize((2400, 2400)).save(tmp_path / "a.jpg", quality=92)
    Image.open(tmp_path / "a.jpg").save(tmp_path / "a.bmp")
    assert read(tmp_path / "a.jpg").image.size == read(tmp_path / "a.bmp").image.size == (600, 600)
    assert dr.score(tmp_path / "a.jpg").probability == pytest.approx(dr.score(tmp_path / "a.bmp").probability, abs=0.02)


def test_several_frames_are_refused(tmp_path):
    frames = [Image.fromarray(FILM)] * 2
    for path in (
        dicom(tmp_path / "a", np.stack([FILM] * 3)),
        save(tmp_path / "a.tif", save_all=True, append_images=frames),
    ):
        with pytest.raises(CannotAssess, match="3 frames"):
            read(path)


@pytest.mark.parametrize("side", [9000, 60000])
def test_an_oversized_image_is_refused_from_its_header(side, tmp_path):
    content = bytearray(save(tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    for path in (tmp_path / "a.png", dicom(tmp_path / "a", Rows=side, Columns=side)):
        with pytest.raises(CannotAssess, match="64 megapixels"):
            read(path)


def test_a_crashing_decoder_costs_one_image():
    with pytest.raises(CannotAssess, match="crashed"):
        isolated.call(os.abort)
    assert read(packaged("RG1_J2KI.dcm")).image.size == (461, 489)


def test_a_deep_copy_of_a_faint_picture_is_not_stretched(tmp_path):
    faint = FILM // 3 + 70
    for path in (
        save(tmp_path / "a.png", faint.astype(np.uint16) * 257),
        dicom(tmp_path / "a", faint.astype(np.uint16) * 16, bits=12),
    ):
        assert np.array_equal(read(path).image, faint)
