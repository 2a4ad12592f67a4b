"""An image in memory takes the same path as its file."""

import numpy as np
import pytest
from helpers import EYE, FILM, dicom, save
from PIL import Image

from screening import ScreeningError


def test_a_file_its_bytes_its_image_and_its_array_score_alike(tmp_path, tb, dr):
    for screener, pixels in ((tb, FILM), (tb, FILM.astype(np.uint16) * 16), (dr, EYE)):
        path = save(tmp_path / "image.png", pixels)
        forms = (path, str(path), path.read_bytes(), Image.open(path), pixels, pixels[None])
        (probability,) = {screener.score(form).probability for form in forms}
        assert screener.profile.probabilities(screener.features(pixels))[0] == probability


@pytest.mark.parametrize("unusable", [b"", np.zeros((3, 300, 300)), np.array(["text"]), np.full((300, 300), np.nan)])
def test_what_is_no_picture_gets_no_verdict_and_no_features(unusable, tb):
    assert tb.score(unusable).decision == "cannot_assess"
    with pytest.raises(ScreeningError):
        tb.features(unusable)


def test_an_age_that_is_given_counts_unless_the_header_has_one(tmp_path, tb):
    assert tb.score(FILM, age=8).reason_code == "too_young"
    assert tb.score(dicom(tmp_path / "film", PatientAge="008Y"), age=40).reason_code == "too_young"


def test_a_result_shows_in_a_notebook_with_its_name_as_text(tmp_path, tb):
    assert "&lt;b&gt;.png</td>" in tb.score(save(tmp_path / "<b>.png"))._repr_html_()
