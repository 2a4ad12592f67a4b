import pytest
from helpers import dicom

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.images.file import load
from screening.pipeline.eligibility import OVERRULABLE, check_header
from screening.pipeline.scan import Scan


def stopped(kind, **stated):
    try:
        check_header(Header(**stated), kind)
    except CannotAssess as error:
        assert error.reason.code in OVERRULABLE
        return True
    return False


@pytest.mark.parametrize(
    ("kind", "field", "passing", "stopping"),
    [
        ("chest", "view", "|POSTEROANTERIOR|PA_ERECT|PA/LAT|DE FRENTE|正面|BILATERAL", "LL|RL|LAT|AP OBLIQUE|LLD"),
        ("chest", "body_part", "|PECHO|ГРУДЬ|CHESTABDOMEN|CHEST_ABDOMEN|KLATKA", "SKULL|LSPINE|LEFT KNEE|EYE|HEAD"),
        ("chest", "modality", "|DX|CR|OT|RX|X-RAY", "CT|MG|US|OP"),
        ("fundus", "body_part", "|EYE|OJO|AUGE|HEAD|ORBIT", "CHEST|HAND"),
        ("fundus", "modality", "|OP|XC|SC", "OPT|DX|MR"),
    ],
)
def test_only_wording_that_names_something_else_stops_an_image(kind, field, passing, stopping):
    wordings = [*passing.split("|"), *stopping.split("|")]
    assert [wording for wording in wordings if stopped(kind, **{field: wording})] == stopping.split("|")


def test_the_operator_can_overrule_a_wrong_tag(tmp_path, tb):
    file = load(dicom(tmp_path / "a", BodyPartExamined="SKULL"))
    assert tb.score(Scan(file)).reason_code == "other_body_part"
    assert tb.score(Scan(file, overruled=True)).probability == tb.score(dicom(tmp_path / "b")).probability


def test_an_age_of_zero_is_an_infants_until_somebody_says_otherwise(tmp_path, tb):
    path = dicom(tmp_path / "a", PatientAge="000Y")
    assert (tb.score(path).reason_code, tb.score(path, age=40).reason_code) == ("too_young", "")
    assert tb.score(dicom(tmp_path / "a", PatientAge="004Y"), age=40).reason_code == "too_young"
