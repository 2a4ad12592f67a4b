import numpy as np
import pytest
from helpers import EYE, FILM, dicom, failure_of, rewritten, save, with_jpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pydicom import uid

from screening.core.errors import CannotAssess
from screening.core.reasons import BLOCKS, Code
from screening.images import read
from screening.images.file import ImageFile, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DEEP = FILM.astype(np.uint16) * 16
FORMS = {
    "dicom": lambda p: dicom(p / "a", DEEP, bits=12),
    "colour dicom": lambda p: dicom(p / "a", EYE, "RGB"),
    "rle": lambda p: dicom(p / "a", syntax=uid.RLELossless),
    "jpeg 2000 in dicom": lambda p: dicom(p / "a", FILM[::2, ::2], syntax=uid.JPEG2000Lossless),
    "jpeg in dicom": lambda p: with_jpeg(dicom(p / "a"), save(p / "a.jpg").read_bytes()),
    "lzw": lambda p: save(p / "a.tif", compression="tiff_lzw"),
    "progressive": lambda p: save(p / "a.jpg", EYE, progressive=True),
    "avif": lambda p: save(p / "a.avif", EYE, speed=10),
    "jp2": lambda p: save(p / "a.jp2", FILM[::2, ::2]),
    **{name: lambda p, name=name: save(p / f"a.{name}", EYE) for name in ("jpg", "png", "webp", "bmp", "tif", "ppm")},
}


@pytest.fixture(scope="module", params=FORMS)
def whole(request, tmp_path_factory):
    path = FORMS[request.param](tmp_path_factory.mktemp("whole"))
    assert min(read(path).image.size) > 200
    return load(path)


@given(st.floats(0, 0.95), st.booleans())
def test_a_cut_or_unfinished_file_is_never_a_picture_and_never_skipped(whole, share, zeroed):
    whole = whole.content
    # Less than a third of an uncompressed picture can pass for a black border, which the gate judges.
    length = max(int(len(whole) * share * (0.7 if zeroed else 1)), 140)
    with pytest.raises(CannotAssess) as failure:
        read(ImageFile("IM1", whole[:length] + bytes(len(whole) - length if zeroed else 0)))
    assert failure.value.reason.code.effect is BLOCKS
    assert "copy" in str(failure.value).lower()


@pytest.mark.parametrize("start", [500, 300])
@pytest.mark.parametrize("suffix", ["bmp", "tif", "pgm"])
def test_zeros_that_begin_in_mid_row_are_no_border(tmp_path, suffix, start):
    def unwritten(content):
        first = len(content) - (512 - start) * 480 + 200
        return content[:first] + bytes(5560) + content[first + 5560 :]

    assert failure_of(rewritten(save(tmp_path / f"a.{suffix}"), unwritten)) is Code.TRUNCATED


def test_black_borders_are_no_damage(tmp_path):
    labelled = Image.fromarray(np.pad(FILM, ((0, 100), (0, 0))))
    ImageDraw.Draw(labelled).text((20, 560), "Jg ERECT PA 120 kV", 255, font_size=30)
    turned = [Image.fromarray(np.pad(FILM, 40)).rotate(angle) for angle in (0.3, -0.3, 2, -5)]
    for image in (np.pad(FILM, ((0, 100), (0, 0))), np.pad(EYE[60:-60], ((90, 90), (0, 0), (0, 0))), labelled, *turned):
        for name in ("a.bmp", "a.tif"):
            assert np.array_equal(read(save(tmp_path / name, np.asarray(image))).image, image)
    # With tables fitted to the picture, a black border is coded as zeros.
    path = save(tmp_path / "a.jpg", np.pad(FILM, ((600, 1200), (0, 0))), optimize=True)
    assert read(path).image.height == 2312


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_cut_jpeg_with_its_end_marker_restored(tmp_path, progressive, wrapped):
    exif = Image.Exif()
    exif[274] = 6
    path = save(tmp_path / "a.jpg", EYE, progressive=progressive, exif=exif)
    stream = rewritten(path, lambda content: content[: len(content) // 3] + b"\xff\xd9").read_bytes()
    if wrapped:
        path = with_jpeg(dicom(tmp_path / "a", EYE, "YBR_FULL"), stream)
    assert failure_of(path) is Code.TRUNCATED


def test_a_hole_in_a_jpeg_but_not_what_follows_one(tmp_path):
    path = rewritten(save(tmp_path / "a.jpg", EYE, quality=95), lambda content: content + b"a film" + bytes(9000))
    assert read(path).image.size == (600, 600)
    assert failure_of(rewritten(path, lambda whole: whole[:9000] + bytes(4096) + whole[13096:])) is Code.TRUNCATED


def test_a_damaged_file_still_says_whose_it_is(tmp_path):
    with pytest.raises(CannotAssess, match="truncated") as failure:
        read(with_jpeg(dicom(tmp_path / "a", PatientID="P7"), save(tmp_path / "a.jpg").read_bytes()[:6000]))
    assert failure.value.header.patient_id == "P7"


def test_a_destroyed_dicom_file_is_not_taken_for_clutter(tmp_path):
    content = dicom(tmp_path / "a").read_bytes()
    for length in range(0, 700, 3):
        for rest in (b"", bytes(100_000)):
            (tmp_path / "IM0001").write_bytes(content[:length] + rest)
            assert failure_of(tmp_path / "IM0001").effect is BLOCKS


@given(
    st.binary(max_size=300),
    st.sampled_from([b"", b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"\x08\x00", b"II*\0", bytes(128) + b"DICM"]),
)
def test_any_bytes_give_a_reason(rest, start):
    with pytest.raises(CannotAssess, match=r"\w+ \w+"):
        read(ImageFile("a", start + rest))
