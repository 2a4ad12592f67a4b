import pytest

from screening.core import names


@pytest.mark.parametrize(
    ("name", "person", "side", "day"),
    [
        ("13_left.jpg", "13", "left", ""),
        ("day/13-RIGHT.JPEG", "13", "right", ""),
        ("MRN1001_20270104_OD_1.png", "MRN1001", "right", "2027-01-04"),
        ("7_OS_20270104_Color.png", "7", "left", "2027-01-04"),
        ("7_OS - Copy.png", "7", "left", ""),
        ("2027-01-04_P-17_L_macula.tif", "P-17", "left", "2027-01-04"),
        ("OD_1001.jpg", "1001", "right", ""),
        ("100_r2.webp", "100", "right", ""),
        ("20240115_left.jpg", "20240115", "left", "2024-01-15"),
        ("Le Van Nam 3.jpg", "Le Van Nam 3", "", ""),
        ("Wright_Oscar_12.jpg", "Wright_Oscar_12", "", ""),
        ("left and right.jpg", "and", "", ""),
        ("5/left eye/1.jpg", "1", "left", ""),
        ("P1001_20271399.png", "P1001_20271399", "", ""),
        ("CXR_20270104_002.jpg", "CXR_20270104_002", "", "2027-01-04"),
        ("Fundus_OD_1001.jpg", "Fundus_1001", "right", ""),
        ("Moyo_20270104_OD_2.jpg", "Moyo", "right", "2027-01-04"),
        ("IMG_0011.png", "", "", ""),
        ("IMG_20270104_101500.jpg", "", "", "2027-01-04"),
        ("IM000001", "", "", ""),
        ("1.2.840.113619.2.55.3", "", "", ""),
    ],
)
def test_what_a_name_says(name, person, side, day):
    assert (names.person_in(name), names.side_in(name), names.day_in(name)) == (person, side, day)


def test_two_peoples_eyes_are_told_apart():
    assert names.people_in(["101_left.jpg", "1053_right.jpg", "IMG_1.jpg"]) == ["101", "1053"]
    assert names.people_in(["p1_left.jpg", "P1_right.jpg", "IMG_7_left.jpg"]) == ["P1"]
