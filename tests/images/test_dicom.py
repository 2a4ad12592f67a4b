from datetime import date
from pathlib import Path

import numpy as np
import pydicom
import pytest
from helpers import EYE, FILM, dicom, failure_of, item, save, with_jpeg
from pydicom import uid
from pydicom.data import get_testdata_file

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import BLOCKS, SKIPPED, STOPPED, Code
from screening.images import read, read_header, read_shown
from screening.images.file import load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
SMALL = FILM[::8, ::8]


def header(tmp_path, **tags):
    return read_header(load(dicom(tmp_path / "a", SMALL, **tags)))


def code(value, meaning=""):
    return item(CodeValue=value, CodeMeaning=meaning)


def test_every_field(tmp_path):
    tags = {"Modality": "DX", "BodyPartExamined": "CHEST", "ViewPosition": "PA", "ImageLaterality": "R"}
    tags |= {"Manufacturer": "Acme", "ManufacturerModelName": "X1", "StationName": "VAN2", "OperatorsName": "Doe^J"}
    tags |= {"PatientID": "7", "PatientName": "Müller^A", "PatientBirthDate": "20120304", "PatientSex": "F"}
    assert header(tmp_path, StudyDate="20270304", SpecificCharacterSet="ISO_IR 192", **tags) == Header(
        "DX", "CHEST", "PA", "right", "2027-03-04", "Acme X1 VAN2", "Doe J", "7", "Müller^A", "20120304", 15, "F"
    )


@pytest.mark.parametrize(
    ("tags", "field", "expected"),
    [
        ({"PatientAge": "045Y"}, "age", 45),
        ({"PatientAge": "006M"}, "age", 0.5),
        ({"PatientAge": "51"}, "age", 51),
        ({"PatientAge": "000Y"}, "age", 0),
        ({"PatientAge": "999Y"}, "age", None),
        ({"PatientAge": "000Y", "PatientBirthDate": "19870104", "StudyDate": "20270104"}, "age", 40),
        ({"PatientBirthDate": "20270104", "StudyDate": "20270104"}, "age", 0),
        ({"PatientBirthDate": "20230104", "StudyDate": "", "AcquisitionDate": "20270104"}, "age", 4),
        ({"PatientBirthDate": "19000101", "StudyDate": "20270104"}, "age", None),
        ({"PatientBirthDate": f"{date.today().year - 3}0101"}, "age", pytest.approx(3.5, abs=0.51)),
        ({"StudyDate": "19010101", "SeriesDate": "2027.01.04"}, "day", "2027-01-04"),
        ({"AcquisitionDateTime": "20270104093000", "ContentDate": "20270105"}, "day", "2027-01-04"),
        ({"StudyDate": "00000000"}, "day", ""),
        ({"ViewCodeSequence": code("399173006", "linksseitlich"), "ViewPosition": "PA"}, "view", "LATERAL"),
        ({"ViewCodeSequence": code("R-10214")}, "view", "PA"),
        ({"ViewCodeSequence": code("1", "left posterior oblique")}, "view", "LEFT POSTERIOR OBLIQUE"),
        ({"AnatomicRegionSequence": code("1", "Knee")}, "body_part", "KNEE"),
        ({"Laterality": "L"}, "side", "left"),
        ({"Laterality": "L", "ImageLaterality": "R"}, "side", ""),
        ({"ImageLaterality": "B"}, "side", ""),
        ({"AnatomicRegionSequence": item(AnatomicRegionModifierSequence=code("7771000"))}, "side", "left"),
        ({"SharedFunctionalGroupsSequence": item(FrameAnatomySequence=item(FrameLaterality="R"))}, "side", "right"),
    ],
)
def test_a_field_as_devices_write_it(tmp_path, tags, field, expected):
    assert getattr(header(tmp_path, **tags), field) == expected


def test_a_patient_id_is_whole_or_absent(tmp_path):
    content = dicom(tmp_path / "a", SMALL, PatientID="P1234567").read_bytes()
    found = set()
    for length in range(content.index(b"P1234567") - 10, content.index(b"P1234567") + 30):
        for rest in (b"", bytes(5000)):
            (tmp_path / "a").write_bytes(content[:length] + rest)
            found.add(read_header(load(tmp_path / "a")).patient_id)
    assert found == {"", "P1234567"}


@pytest.mark.parametrize(
    ("tags", "expected", "effect"),
    [
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, Code.FOR_PROCESSING, STOPPED),
        ({"PresentationIntentType": "FOR PROCESSING"}, Code.FOR_PROCESSING, STOPPED),
        ({"Modality": "OPT", "NumberOfFrames": 128}, Code.OTHER_MODALITY, STOPPED),
        ({"Manufacturer": "screening"}, Code.OWN_RESULT, SKIPPED),
        ({"SOPClassUID": uid.SegmentationStorage}, Code.DICOM_OBJECT, SKIPPED),
        ({"SOPClassUID": uid.EncapsulatedPDFStorage}, Code.DOCUMENT, BLOCKS),
    ],
)
def test_objects_that_are_not_for_screening(tmp_path, tags, expected, effect):
    assert (failure_of(dicom(tmp_path / "a", SMALL, **tags)), expected.effect) == (expected, effect)


def test_a_vendors_object_is_skipped_unless_it_holds_a_picture(tmp_path):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", SMALL, SOPClassUID="1.2.124.113532.3500.7"))
    del dataset[0x00280000:]
    dataset.save_as(tmp_path / "a")
    assert failure_of(tmp_path / "a") is Code.DICOM_OBJECT
    dataset.add_new(0x00291010, "OB", save(tmp_path / "a.jpg").read_bytes())
    dataset.save_as(tmp_path / "a")
    assert failure_of(tmp_path / "a") is Code.UNKNOWN_FORMAT
    assert failure_of(Path(get_testdata_file("DICOMDIR"))) is Code.DICOM_OBJECT


def test_a_window_that_clips_only_air_is_kept(tmp_path):
    noise = np.random.default_rng(0).integers(0, 60, (700, 900))
    noise[94:606, 210:690] = FILM + np.int64(1000)
    shown = read(dicom(tmp_path / "a", noise.astype(np.uint16), WindowCenter=1128, WindowWidth=256)).image
    assert np.array_equal(shown, np.pad(FILM, ((94, 94), (210, 210))))


def test_round_and_polygonal_shutters_combine(tmp_path):
    circle = {"CenterOfCircularShutter": [201, 101], "RadiusOfCircularShutter": 100}
    corners = {"VerticesOfThePolygonalShutter": [1, 1, 1, 480, 201, 480, 201, 1]}
    path = dicom(tmp_path / "a", FILM | 16, ShutterShape=["CIRCULAR", "POLYGONAL"], **circle, **corners)
    shown = np.asarray(read(path).image)
    assert (shown.shape, shown[0, 0], shown[90, 100]) == ((101, 201), 0, FILM[190, 100] | 16)


def test_padding_that_is_black_already_changes_nothing(tmp_path):
    padded = np.pad(FILM, 30)
    assert np.array_equal(read(dicom(tmp_path / "a", padded, PixelPaddingValue=0)).image, padded)


@pytest.mark.parametrize("tags", [{"PixelAspectRatio": [2, 1]}, {"ImagerPixelSpacing": [0.4, 0.2]}])
def test_pixels_are_made_square(tmp_path, tags):
    assert np.abs(np.asarray(read(dicom(tmp_path / "a", FILM[::2], **tags)).image, int) - FILM).mean() < 2


def test_jpeg_as_devices_wrap_it(tmp_path):
    stream = save(tmp_path / "a.jpg", EYE, quality=95).read_bytes()
    for tags in ({"PlanarConfiguration": 1}, {"PhotometricInterpretation": "RGB"}):
        path = with_jpeg(dicom(tmp_path / "a", EYE, "YBR_FULL"), stream + bytes(32), **tags)
        assert np.abs(np.asarray(read(path).image, int) - EYE).mean() < 2


@pytest.mark.parametrize(
    "name", ["SC_rgb_jpeg.dcm", "SC_jpeg_no_color_transform_2.dcm", "SC_rgb_dcmtk_+eb+cr.dcm", "SC_rgb_jpeg_dcmtk.dcm"]
)
def test_colour_jpeg_gives_pydicoms_pixels(name):
    path = Path(get_testdata_file(name))
    assert np.array_equal(read(path).image, pydicom.dcmread(path).pixel_array)


def test_twelve_bit_jpeg_gives_the_values_of_another_decoder():
    stored = read_shown(load(Path(get_testdata_file("JPGExtended.dcm"))), 448).levels.stored
    assert (stored.shape, stored[420, 140]) == ((1024, 256), pytest.approx(244, abs=1))


def test_a_stream_that_no_codec_takes_names_its_compression():
    with pytest.raises(CannotAssess, match=r"JPEG 2000.*16 bits.*uncompressed"):
        read(Path(get_testdata_file("JPEG2000-embedded-sequence-delimiter.dcm")))
