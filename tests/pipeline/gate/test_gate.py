import io
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import EYE, EYE_FILE, FILM, FILM_FILE
from PIL import Image, ImageFilter, ImageOps

from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.models.prepare import Views
from screening.pipeline.gate import gate_for

PICTURES = {"chest": Image.fromarray(FILM), "fundus": Image.fromarray(EYE)}


def sight(kind, image):
    return gate_for(kind).check(Views(image))


def objection(kind, image):
    """Why the image cannot clear anyone, if it cannot."""
    try:
        doubt = sight(kind, image).doubt
    except CannotAssess as error:
        return error.reason.code
    return doubt and doubt.code


def copy(image, side, quality):
    file = io.BytesIO()
    ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS).save(file, "JPEG", quality=quality)
    return Image.open(file)


def part(image, *fractions):
    return tuple(int(share * side) for share, side in zip(fractions, image.size * 2, strict=True))


def painted(image, colour, *fractions):
    image = image.copy()
    image.paste(colour, part(image, *fractions))
    return image


def toned(image, curve):
    return Image.fromarray((255 * curve(np.asarray(image) / 255)).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("chest", lambda _: Image.open(FILM_FILE)),
        ("chest", lambda film: copy(film, 224, 85)),
        ("chest", lambda film: ImageOps.expand(film, (60, 0, 20, 120))),
        ("chest", lambda film: painted(film, 0, 0, 0, 0.18, 0.06)),  # a name blanked out
        ("chest", lambda film: toned(film, lambda x: x**1.6)),
        ("fundus", lambda _: Image.open(EYE_FILE)),
        ("fundus", lambda eye: copy(eye, 400, 75)),
        ("fundus", lambda eye: copy(ImageOps.expand(eye, (120, 0)), 400, 85)),
        ("fundus", lambda eye: ImageOps.crop(eye, (0, 70))),
        ("fundus", lambda eye: ImageOps.expand(eye, (200, 20, 90, 20))),
    ],
)
def test_ordinary_images_can_clear(kind, change):
    assert objection(kind, change(PICTURES[kind])) is None


@pytest.mark.parametrize(
    ("kind", "change", "code"),
    [
        ("chest", lambda film: film.crop(part(film, 0, 0.3, 1, 1)), Code.LUNGS_CUT_OFF),
        ("chest", lambda film: film.crop(part(film, 0, 0, 1, 0.55)), Code.LUNGS_CUT_OFF),
        ("chest", lambda film: film.crop(part(film, 0.3, 0, 1, 1)), Code.LUNGS_CUT_OFF),
        ("chest", lambda film: painted(film, 0, 0, 0.6, 1, 1), Code.PART_MISSING),
        ("chest", lambda film: painted(film, 128, 0.2, 0.2, 0.4, 0.4), Code.PART_MISSING),
        ("chest", lambda film: toned(film, lambda x: (x - 0.65) / 0.35), Code.NO_TONE),
        ("chest", lambda film: toned(film, lambda x: 1 - np.exp(-3 * x)), Code.NO_TONE),
        ("chest", lambda film: ImageOps.expand(film, (60, 0), 255), Code.BORDER),
        ("chest", lambda film: copy(film, 180, 95), Code.REDUCED),
        ("chest", lambda film: copy(film, 300, 12), Code.COMPRESSED),
        ("chest", lambda film: film.filter(ImageFilter.GaussianBlur(8)), Code.BLURRED),
        ("chest", lambda film: film.rotate(90), Code.NOT_A_CHEST),
        ("chest", lambda _: PICTURES["fundus"], Code.NOT_A_CHEST),
        ("fundus", lambda eye: painted(eye, (0, 0, 0), 0, 0, 0.4, 1), Code.PART_MISSING),
        ("fundus", lambda eye: painted(eye, (0, 0, 0), 0, 0.7, 1, 1), Code.PART_MISSING),
        ("fundus", lambda eye: painted(eye, (200, 90, 60), 0.4, 0.4, 0.65, 0.65), Code.PART_MISSING),
        ("fundus", lambda eye: ImageOps.expand(eye, (75, 0), "white"), Code.PART_MISSING),
        ("fundus", lambda eye: copy(eye, 256, 60), Code.REDUCED),
        ("fundus", lambda eye: copy(eye, 240, 75).resize((800, 800)), Code.REDUCED),
        ("fundus", lambda eye: copy(eye, 512, 15), Code.COMPRESSED),
        ("fundus", lambda eye: eye.filter(ImageFilter.GaussianBlur(8)), Code.BLURRED),
        ("fundus", lambda eye: toned(eye, lambda x: x / 12), Code.POORLY_LIT),
        ("fundus", lambda _: PICTURES["chest"], Code.NOT_A_RETINA),
    ],
)
def test_the_advice_names_the_cause(kind, change, code):
    assert objection(kind, change(PICTURES[kind])) is code


def test_an_image_in_doubt_is_referred_but_never_cleared(tb):
    film = painted(PICTURES["chest"], 0, 0.6, 0.15, 0.85, 0.4)
    results = [type(tb)(tb.profile.replaced(threshold=threshold)).score(film) for threshold in (1e-9, 1 - 1e-9)]
    assert [result.decision for result in results] == ["refer", "cannot_assess"]
    assert (results[1].cause.code, results[1].probability) == (Code.PART_MISSING, None)


def test_the_side_follows_the_picture():
    eye = PICTURES["fundus"]  # its disc lies to the left of its macula
    assert (sight("fundus", eye).side, sight("fundus", ImageOps.mirror(eye)).side) == ("left", "right")
    assert sight("chest", PICTURES["chest"]).side == ""


def test_a_field_without_the_disc_says_so():
    eye = Image.open(EYE_FILE)
    narrow = np.array(eye.crop(part(eye, 0.33, 0.18, 0.97, 0.82)).resize((512, 512)))
    narrow[np.hypot(*(np.indices((512, 512)) - 255.5)) > 256] = 0
    assert sight("fundus", eye).shows == ("macula", "disc")
    assert sight("fundus", Image.fromarray(narrow)).shows == ("macula",)


def test_no_lungs_for_the_locator_means_no_decision(tb, monkeypatch):
    monkeypatch.setattr(tb.encoder.locator, "run", lambda _: [np.array([0.1, 0.1, 0.9, 0.9, 0.3])])
    assert tb.score(FILM_FILE).cause.code is Code.NOT_A_CHEST


@pytest.mark.parametrize("kind", PICTURES)
def test_the_appearance_is_the_one_that_released_profiles_stored(kind):
    pinned = json.loads(Path(__file__).with_name("appearances-0.1.0.json").read_text())[kind]
    gate = gate_for(kind)
    assert gate.appearance_id == pinned["gate"]
    assert gate.appearance(Views(PICTURES[kind])) == pytest.approx(pinned["appearance"], abs=2e-3)
