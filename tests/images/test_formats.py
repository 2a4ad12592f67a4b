import base64
import gzip
import io
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import EYE, EYE_FILE, FILM, dicom, failure_of, save
from PIL import ExifTags, Image, ImageCms, ImageDraw

from screening.core.errors import CannotAssess
from screening.core.reasons import BLOCKS, SKIPPED, Code
from screening.images import file, read, read_shown
from screening.images.file import ImageFile, load, unpack

JPEG = EYE_FILE.read_bytes()
NOISE = np.random.default_rng(0).bytes(9000)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def difference(path, pixels=EYE):
    return np.abs(np.asarray(read(path).image, int) - pixels).mean()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("notes.txt", b"", SKIPPED),
        ("README", b"Put the disc in.", SKIPPED),
        ("people.csv", "file,person".encode("utf-16"), SKIPPED),
        ("film.png.txt", b"a note on that film", SKIPPED),
        ("BMI.txt", b"BMI 23, P5 12", SKIPPED),
        ("Thumbs.db", b"\xd0\xcf\x11\xe0" + JPEG, SKIPPED),
        ("._film.png", b"\0\5\x16\7" + NOISE, SKIPPED),
        (".DS_Store", NOISE, SKIPPED),
        ("viewer.exe", b"MZ" + JPEG, SKIPPED),
        ("people.xlsx", zipped({"[Content_Types].xml": "", "xl/workbook.xml": NOISE}), SKIPPED),
        ("IM0001", b"", Code.EMPTY),
        ("film.jpg.part", b"", Code.EMPTY),
        ("film.png", b"<html>Not found</html>", Code.UNKNOWN_FORMAT),
        ("eye.e2e", NOISE, Code.UNKNOWN_FORMAT),
        ("1.2.840.1", NOISE, Code.UNKNOWN_FORMAT),
        ("film", b"%PDF-1.4\n", Code.DOCUMENT),
        ("letter.docx", zipped({"[Content_Types].xml": "", "word/media/1.jpg": JPEG}), Code.DOCUMENT),
        ("letter.doc", b"\xd0\xcf\x11\xe0\0" + JPEG, Code.DOCUMENT),
        ("mail.eml", b"Subject: eye\n\n" + base64.encodebytes(JPEG), Code.DOCUMENT),
        ("IMG_1.CR3", b"\0\0\0\x18ftypcrx " + NOISE, Code.CAMERA_RAW),
        ("eye.mp4", b"\0\0\0\x18ftypmp42" + NOISE, Code.VIDEO),
        ("study.7z", b"7z\xbc\xaf" + NOISE, Code.ARCHIVE),
        ("study.zip", zipped({"a": JPEG})[:5000], Code.ARCHIVE),
        ("eye.jpg.gz", gzip.compress(JPEG)[:5000], Code.DAMAGED),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_what_can_hold_no_picture_is_skipped(name, content, expected):
    code = failure_of(ImageFile(name, content))
    assert code.effect is SKIPPED if expected is SKIPPED else (code, code.effect) == (expected, BLOCKS)
    assert [member.name for member in unpack(ImageFile(name, content))] == [name]


def test_a_raw_file_is_not_scored_from_its_preview(tmp_path):
    for path in (save(tmp_path / "a.tif", EYE, tiffinfo={50706: b"\1\4\0\0"}), save(tmp_path / "a.NEF", format="TIFF")):
        assert failure_of(path) is Code.CAMERA_RAW


def test_a_smaller_page_that_is_another_picture_is_not_dropped(tmp_path):
    other = Image.fromarray(EYE).convert("L").reduce(3)
    assert failure_of(save(tmp_path / "a.tif", save_all=True, append_images=[other])) is Code.SEVERAL_FRAMES


def test_what_phones_write(tmp_path):
    assert difference(save(tmp_path / "a.avif", EYE, quality=90, speed=10)) < 2
    heic = load(Path(__file__).with_name("eye.heic"), "DSC0001.HIF")  # the example eye, at 200 pixels
    assert difference(heic, np.asarray(Image.fromarray(EYE).resize((200, 200)))) < 3
    assert failure_of(ImageFile("a", heic.content[:-500] + bytes(500))) is Code.TRUNCATED


def adobe_profile():
    """sRGB's profile with Adobe RGB's primaries and gamma."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    numbers = {b"rXYZ": (0.60974, 0.31111, 0.01947), b"gXYZ": (0.20528, 0.62567, 0.06087)}
    numbers |= {b"bXYZ": (0.14919, 0.06322, 0.74457), b"rTRC": (0, 563 / 256, 1, 0, 0, 0)}
    for tag, values in numbers.items():
        start = struct.unpack_from(">I", profile, profile.index(tag) + 4)[0] + 8
        fixed = [round(value * 65536) for value in values]
        struct.pack_into(f">{len(fixed)}i", profile, start, *([3 << 16, *fixed[1:]] if tag == b"rTRC" else fixed))
    return bytes(profile)


def test_adobe_rgb_is_converted_and_srgb_is_left_alone(tmp_path):
    srgb, adobe = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")), adobe_profile()
    stored = np.asarray(ImageCms.profileToProfile(Image.fromarray(EYE), srgb, io.BytesIO(adobe)))
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    assert difference(save(tmp_path / "a.bmp", stored)) > 5
    assert difference(save(tmp_path / "a.tif", stored, icc_profile=adobe)) < 1
    assert difference(save(tmp_path / "a.jpg", stored, quality=100, subsampling=0, exif=exif)) < 1.5
    assert difference(dicom(tmp_path / "a", stored, "RGB", ICCProfile=adobe)) < 1
    assert difference(save(tmp_path / "b.tif", EYE, icc_profile=srgb.tobytes())) == 0
    assert difference(save(tmp_path / "b.tif", EYE, icc_profile=b"no profile")) == 0


@pytest.mark.parametrize(
    ("ink", "paper"), [("white", "black"), ("yellow", "black"), ("black", "white"), ("red", "navy")]
)
@pytest.mark.parametrize(
    ("size", "eye_at", "text_at"),
    [((900, 600), (0, 0), (602, 20)), ((900, 600), (300, 0), (9, 90)), ((600, 800), (0, 0), (9, 610))],
)
def test_a_caption_beside_a_fundus_is_left_out(tmp_path, size, eye_at, text_at, ink, paper):
    clean, page = Image.new("RGB", size), Image.new("RGB", size, paper)
    for sheet in (clean, page):
        sheet.paste(Image.fromarray(EYE), eye_at)
    ImageDraw.Draw(page).multiline_text(text_at, "ID 000000 Eye: R\nAngle: 45\nFlash: 3\n2020-01-01", ink, font_size=36)
    path = save(tmp_path / "a.bmp", np.asarray(page))
    assert difference(path, np.asarray(clean)) < 0.4
    assert np.array_equal(read_shown(load(path), 448).image, page)


def test_a_small_label_in_a_corner_changes_nothing(tmp_path):
    page = Image.fromarray(np.pad(EYE, ((0, 0), (100, 100), (0, 0))))
    ImageDraw.Draw(page).text((5, 5), "OD", "white", font_size=24)
    assert difference(save(tmp_path / "a.bmp", np.asarray(page)), np.asarray(page)) == 0


def test_a_second_retina_is_no_caption(tmp_path):
    for other in (EYE, EYE[:, 200:400]):
        pair = np.hstack([EYE, np.zeros((600, 40, 3), np.uint8), other])
        assert difference(save(tmp_path / "a.bmp", pair), pair) == 0


def test_a_zip_gives_its_members_under_safe_names():
    members = {"DICOM/": "", "DICOM/IM1": JPEG, "../../IM2": "a", "/IM2": "b", "inner.zip": zipped({"a": JPEG})}
    found = list(unpack(ImageFile("study.zip", zipped(members))))
    names = ["study.zip/DICOM/IM1", "study.zip/IM2", "study.zip/IM2 (3)", "study.zip/inner.zip"]
    assert ([member.name for member in found], found[0].content) == (names, JPEG)
    assert failure_of(found[-1]) is Code.ARCHIVE


def test_a_damaged_member_hides_neither_itself_nor_the_others():
    content, found = zipped({"a": JPEG, "b": JPEG}), []
    with pytest.raises(CannotAssess, match="damaged"):
        found.extend(member.name for member in unpack(ImageFile("s", content[:900] + bytes(99) + content[999:])))
    assert found == ["s/b"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 1), ("MAX_UNPACKED_BYTES", 1500), ("MAX_BYTES", 999)])
def test_a_zip_past_a_limit_is_refused_unopened(monkeypatch, limit, value):
    monkeypatch.setattr(file, limit, value)
    with pytest.raises(CannotAssess, match="over the limit"):
        next(unpack(ImageFile("s.zip", zipped({"a": bytes(1000), "b": bytes(1000)}))))


def test_gzip_has_a_limit_too(monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", 1000)
    assert failure_of(ImageFile("a.gz", gzip.compress(FILM.tobytes()))) is Code.FILE_TOO_LARGE
