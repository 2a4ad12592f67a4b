import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pydicom
import pytest
from helpers import EYE, FILM, dicom, packaged, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from screening.core.errors import CannotAssess, NotAnImage
from screening.images import isolated, read

DEEP = FILM.astype(np.uint16) * 16


def table(values, bits):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), 0, bits])
    item.add_new("LUTData", "OW", np.asarray(values, "<u2").tobytes())
    return [item]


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
}


@pytest.mark.parametrize("how", COPIES)
def test_a_lossless_copy_reads_and_scores_the_same(how, tmp_path, tb):
    path = COPIES[how](tmp_path)
    assert np.abs(np.asarray(read(path).image.convert("L"), int) - FILM)[1:].max() <= 1
    assert tb.score(path).probability == pytest.approx(tb.score(save(tmp_path / "plain.png")).probability, abs=0.02)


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


@given(
    st.sampled_from(["dicom", "rle", "jpeg-ls", "jpeg 2000", "tiff", "bmp", "webp", "16 bits", "jpeg"]),
    st.floats(0, 0.95),
)
def test_a_truncated_file_is_never_a_picture_and_never_skipped(tmp_path, how, share):
    content = (save(tmp_path / "a.jpg") if how == "jpeg" else COPIES[how](tmp_path)).read_bytes()
    (tmp_path / "cut").write_bytes(content[: max(int(len(content) * share), 140)])
    with pytest.raises(CannotAssess) as failure:
        read(tmp_path / "cut")
    assert not isinstance(failure.value, NotAnImage)


def test_a_cut_stream_inside_a_whole_dicom_file_is_refused(tmp_path):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", PatientID="P7"))
    dataset.PixelData = encapsulate([save(tmp_path / "a.jpg").read_bytes()[:6000]])
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(tmp_path / "a")
    with pytest.raises(CannotAssess, match="truncated") as failure:
        read(tmp_path / "a")
    assert failure.value.header.patient_id == "P7"


def test_twelve_bit_jpeg_names_its_cause():
    from pydicom.data import get_testdata_file

    with pytest.raises(CannotAssess, match=r"JPEG Extended.*12 bits.*uncompressed"):
        read(Path(get_testdata_file("JPGExtended.dcm")))


@given(
    st.binary(max_size=300),
    st.sampled_from([b"", b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"\x08\x00", bytes(128) + b"DICM"]),
)
def test_any_bytes_give_a_reason(tmp_path, rest, start):
    (tmp_path / "a").write_bytes(start + rest)
    with pytest.raises(CannotAssess, match=r"\w+ \w+"):
        read(tmp_path / "a")


def test_clutter_is_skipped_but_a_broken_picture_is_not(tmp_path, tb):
    for name, decision in (
        ("notes.txt", "skipped"),
        ("viewer.exe", "skipped"),
        ("film.png", "cannot_assess"),
        ("eye.heic", "cannot_assess"),
    ):
        (tmp_path / name).write_text("not a picture")
        assert tb.score(tmp_path / name).decision == decision
    (tmp_path / "empty").touch()
    assert "empty" in tb.score(tmp_path / "empty").reason
    assert tb.score(tmp_path / "vanished.png").decision == "cannot_assess"


def test_a_crashing_decoder_costs_one_image():
    with pytest.raises(CannotAssess, match="crashed"):
        isolated.call(os.abort)
    assert read(packaged("RG1_J2KI.dcm")).image.size == (461, 489)


@pytest.mark.parametrize(("stated", "years"), [("045Y", 45), ("006M", 0.5), ("000D", 0), ("000Y", None), ("", None)])
def test_age(stated, years, tmp_path):
    assert read(dicom(tmp_path / "a", PatientAge=stated)).header.age == years


def test_a_cut_jpeg_with_its_end_marker_restored_is_refused(tmp_path):
    content = save(tmp_path / "a.jpg", EYE).read_bytes()
    (tmp_path / "a.jpg").write_bytes(content[: len(content) * 4 // 5] + b"\xff\xd9")
    with pytest.raises(CannotAssess, match="truncated"):
        read(tmp_path / "a.jpg")


def test_a_destroyed_dicom_file_is_not_taken_for_clutter(tmp_path, tb):
    for content in (bytes(5000), *(dicom(tmp_path / "a").read_bytes()[:length] for length in range(100, 400, 7))):
        (tmp_path / "IM0001").write_bytes(content)
        assert tb.score(tmp_path / "IM0001").decision == "cannot_assess"


def test_a_deep_copy_of_a_faint_picture_is_not_stretched(tmp_path):
    faint = FILM // 3 + 70
    for path in (
        save(tmp_path / "a.png", faint.astype(np.uint16) * 257),
        dicom(tmp_path / "a", faint.astype(np.uint16) * 16, bits=12),
    ):
        assert np.array_equal(read(path).image, faint)
