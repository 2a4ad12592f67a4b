import pytest
from hypothesis import given
from hypothesis import strategies as st

from screening import Result, ScreeningError
from screening.core.header import Header
from screening.people import Grouping, Image, combine, side_in, without_side

DECISIONS = {"R": ("refer", 0.9), "N": ("no_referral", 0.1), "X": ("cannot_assess", None)}
SIDES = {"l": "left", "r": "right", "?": ""}


def outcome(images, kind="fundus"):
    return combine(
        "p", [Image(Result("f", *DECISIONS[d], 0.5, "why", "", ""), SIDES[s]) for d, s in images], kind
    ).decision


@pytest.mark.parametrize(
    ("images", "decision"),
    [
        ("Nl Nr", "no_referral"),
        ("Nl Xl Nr", "no_referral"),
        ("N? N?", "no_referral"),
        ("Nl N?", "no_referral"),
        ("Nl Xr", "cannot_assess"),
        ("Nl Nl", "cannot_assess"),
        ("Nl Nr X?", "cannot_assess"),
        ("N? Xr", "cannot_assess"),
        ("Xl", "cannot_assess"),
        ("Xl Rr", "refer"),
    ],
)
def test_one_result_for_two_eyes(images, decision):
    assert outcome(images.split()) == decision


def test_a_chest_has_no_sides():
    assert (outcome(["Nl"], "chest"), outcome(["Nl", "Xl"], "chest")) == ("no_referral", "cannot_assess")


@given(st.lists(st.tuples(st.sampled_from("RNX"), st.sampled_from("lr?")), min_size=1, max_size=5))
def test_any_referral_refers_and_order_is_irrelevant(images):
    assert (outcome(images) == "refer") == any(decision == "R" for decision, _ in images)
    assert outcome(images) == outcome(images[::-1])


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("13_left.jpeg", "left"),
        ("13RIGHT.png", "right"),
        ("p_OD_2.jpg", "right"),
        ("p/L/1.png", "left"),
        ("Le Van An/right.jpg", "right"),
        ("left re-take.jpg", "left"),
        ("OS2.jpg", "left"),
        ("Smith R/a.jpg", ""),
        ("wright.png", ""),
        ("cleft_rod.png", ""),
        ("left_and_right.png", ""),
    ],
)
def test_the_side_in_a_name(name, side):
    assert side_in(name) == side


def test_two_eyes_share_a_name():
    assert without_side("13_left.jpg") == without_side("13_right_2.jpg") != without_side("14_left.jpg")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("person,left eye,right eye\nP1,a,b\n", "a row of its own"), ("person,file\nP1,a\n,b\n", "Line 3")],
)
def test_a_table_that_could_lose_an_eye_is_refused(text, cause, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ScreeningError, match=cause):
        Grouping(tmp_path / "t.csv", tmp_path, ["a.jpg", "b.jpg"])


def test_a_file_too_damaged_to_name_its_owner_and_a_folder_with_no_image(tmp_path):
    results = [
        Result("A/1", "no_referral", 0.1, 0.5, "", "", "", tags=Header(patient_id="7")),
        Result("A/2", "cannot_assess", None, 0.5, "empty", "", ""),
        Result("B/eyes.pdf", "skipped", None, 0.5, "not an image", "", ""),
    ]
    for how, people in (("dicom", ["7"]), ("folder", ["A", "B"])):
        found = Grouping(how, tmp_path, []).people(results, "chest")
        assert [(person.person, person.decision) for person in found] == [(name, "cannot_assess") for name in people]
