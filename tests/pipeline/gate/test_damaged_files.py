"""Files damaged at random never clear anyone. The profile here would clear every image that radiied it."""

import io

import numpy as np
import pytest
from helpers import EYE, FILM, dicom
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from screening import Screener

PIXELS = {"chest": FILM, "fundus": EYE}
KINDS = pytest.mark.parametrize("kind", PIXELS)


@pytest.fixture(scope="module")
def clears(tb, dr):
    screeners = {s.profile.task.kind: Screener(s.profile.replaced(threshold=1 - 1e-9)) for s in (tb, dr)}
    return lambda kind, image: screeners[kind].score(image).decision == "no_referral"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    made = {}
    for kind, pixels in PIXELS.items():
        path = dicom(tmp_path_factory.mktemp(kind) / "a", pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2")
        made[kind, "DICOM"] = path.read_bytes()
        for form in ("PNG", "JPEG", "TIFF", "BMP"):
            file = io.BytesIO()
            Image.fromarray(pixels).save(file, form, **({"quality": 90} if form == "JPEG" else {}))
            made[kind, form] = file.getvalue()
    return made


def test_the_whole_files_are_cleared(clears, files):
    assert all(clears(kind, content) for (kind, _), content in files.items())


@KINDS
@given(
    form=st.sampled_from(["DICOM", "PNG", "JPEG", "TIFF", "BMP"]),
    kept=st.floats(0.05, 0.65),
    end=st.sampled_from(["cut", "zeroed", "grey", "white", "noise"]),
)
def test_a_file_whose_end_is_lost(clears, files, kind, form, kept, end):
    whole = files[kind, form]
    lost = len(whole) - int(kept * len(whole))
    filling = {"cut": b"", "zeroed": b"\0", "grey": b"\x80", "white": b"\xff"}
    tail = np.random.default_rng(0).bytes(lost) if end == "noise" else filling[end] * lost
    assert not clears(kind, whole[:-lost] + tail)


@KINDS
@given(turns=st.integers(0, 3), lost=st.floats(0.35, 0.7))
def test_a_cropped_picture(clears, kind, turns, lost):
    turned = np.rot90(PIXELS[kind], turns)
    assert not clears(kind, np.ascontiguousarray(np.rot90(turned[int(lost * len(turned)) :], -turns)))


@KINDS
@given(
    centre=st.tuples(st.floats(0.25, 0.75), st.floats(0.25, 0.65)),
    radii=st.tuples(st.floats(0.12, 0.3), st.floats(0.12, 0.3)),
    colour=st.tuples(*[st.integers(0, 255)] * 3),
    shape=st.sampled_from(["rectangle", "ellipse"]),
)
def test_a_covered_picture(clears, kind, centre, radii, colour, shape):
    image = Image.fromarray(PIXELS[kind]).convert("RGB")
    box = np.r_[np.subtract(centre, radii), np.add(centre, radii)] * (image.size * 2)
    getattr(ImageDraw.Draw(image), shape)(box.tolist(), colour)
    assert not clears(kind, image)
