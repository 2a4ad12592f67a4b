import io
import subprocess
from datetime import timedelta

import pytest
from helpers import EYE, FILM
from peers import LOOPBACK, Orthanc, free_port, image, recorded, stand_in_pacs, tool, unlike, until
from pydicom import dcmread, uid

from screening import settings
from screening.register import corrections, erasure, outbox
from screening.station import pacs


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def sending(start, inbox, port):
    return lambda **options: start(folder=inbox, pacs_host=LOOPBACK, pacs_port=port, pacs_title="PACS", **options)


def idle(station, lines):
    """Once that many files have been told of, and nothing is due."""
    until(lambda: sum(".dcm: " in line for line in station.said) >= lines and not outbox.due_visits(station.register))


def said(stored):
    """Each report's patient and overall decision."""
    reports = [found for found in stored if found.Modality == "SR"]
    return [(report.PatientID, report.ContentSequence[0].ConceptCodeSequence[0].CodeValue) for report in reports]


def faults(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    checked = subprocess.run([tool("dciodvfy", "dicom3tools"), path], capture_output=True, text=True, errors="replace")
    assert "SCImage" in checked.stderr or "EnhancedSR" in checked.stderr  # which shows that it was checked
    return [line for line in checked.stderr.splitlines() if line.startswith("Error")]


def test_orthanc_sends_a_film_and_gets_its_result_in_the_same_study(start, tmp_path, tb):
    patient = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë", "IssuerOfPatientID": "Van 2"}
    film = image(tmp_path / "film.dcm", PatientBirthDate="19700203", PatientSex="F", AccessionNumber="A7", **patient)
    with Orthanc(tmp_path / "orthanc").running() as orthanc:
        station = start(port=0, pacs_host=LOOPBACK, pacs_port=orthanc.port, pacs_title="ORTHANC")
        orthanc.ask("/modalities/us", {"AET": "SCREENING", "Host": LOOPBACK, "Port": station.port}, "PUT")
        orthanc.ask("/modalities/us/store", [orthanc.ask("/instances", film.read_bytes())["ID"]])
        idle(station, 1)
        assert len(orthanc.ask("/patients")) == len(orthanc.ask("/studies")) == 1
        held = {name: dcmread(io.BytesIO(orthanc.ask(f"/instances/{name}/file"))) for name in orthanc.ask("/instances")}
        ours = {
            found.Modality: (name, found) for name, found in held.items() if found.get("Manufacturer") == "screening"
        }
        orthanc.ask("/modalities/us/store", [ours["OT"][0]])  # as a PACS that forwards everything would
        idle(station, 2)
    assert "skipped" in station.said[-1] and [len(visit.files) for visit in recorded()] == [1]
    assert len(held) == 3
    source = dcmread(film)
    for _, dataset in ours.values():
        for keyword in (*outbox.PATIENT_AND_STUDY, "StudyInstanceUID"):
            assert (dataset.get(keyword) or "") == source.get(keyword, "")
        assert faults(dataset, tmp_path / "result.dcm") == []
    overall, task, _, screened = ours["SR"][1].ContentSequence
    assert overall.ConceptCodeSequence[0].CodeValue == "no_referral"
    numbers = [item.MeasuredValueSequence[0].NumericValue for item in task.ContentSequence if item.ValueType == "NUM"]
    assert numbers == pytest.approx([tb.score(film).probability, 1], abs=1e-6)
    assert screened.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    picture = ours["OT"][1].pixel_array.astype(int)
    assert picture[2, 2].argmax() == 1  # the green of no referral
    assert (picture[-600:, :, 2] - picture[-600:, :, 0]).max() > 40  # the heat map's blue, on a grey film


def test_results_wait_for_a_pacs_that_is_down_and_outlast_a_restart(sending, inbox, port):
    settings.change(keep_images=False)
    station = sending()
    for patient in ("P1", "P2", "P3"):
        image(inbox / f"{patient}.dcm", patient)
    until(lambda: any("waiting for the PACS (3)" in problem for problem in station.problems()))
    erasure.erase_person(station.register, "P2")
    station.stop()
    station = sending()
    with stand_in_pacs(port) as stored:
        idle(station, 0)
    assert sorted(said(stored)) == [("P1", "no_referral"), ("P3", "no_referral")]
    assert stored[0].Rows > 640
    assert not station.register.query("SELECT 1 FROM outbox WHERE picture NOT NULL")
    until(lambda: not station.problems())


def test_a_refused_result_holds_up_no_other_and_keeps_its_uids(sending, inbox, port):
    refusing = {"P1"}
    with stand_in_pacs(port, lambda found: 0xA700 * (found.PatientID in refusing and found.Modality == "SR")) as stored:
        station = sending()
        image(inbox / "1.dcm", "P1")
        assert "status A700" in until(station.problems)[0]
        image(inbox / "2.dcm", "P2")
        until(lambda: said(stored))
        refusing.clear()
        idle(station, 2)
    assert said(stored) == [("P2", "no_referral"), ("P1", "no_referral")]
    assert len({found.SOPInstanceUID for found in stored}) == 4 < len(stored)


def test_a_changed_decision_is_sent_again_and_an_unchanged_one_is_not(sending, inbox, port, tmp_path):
    with stand_in_pacs(port) as stored:
        station = sending()
        for number, view in enumerate(("LL", "PA"), 1):
            image(inbox / f"{number}.dcm", ViewPosition=view)
            idle(station, number)
        (visit,) = recorded()
        corrections.change_details(station.register, visit.id, "", sex="F")
        idle(station, 2)
        corrections.change_file(station.register, visit.id, visit.files[1].id, "", removed=True)
        idle(station, 2)
    assert [decision for _, decision in said(stored)] == ["cannot_assess", "no_referral", "cannot_assess"]
    assert len({found.SOPInstanceUID for found in stored}) == 6
    assert stored[2].SeriesDescription == "Screening 2: No referral"
    assert [faults(found, tmp_path / "result.dcm") for found in stored[:4]] == [[]] * 4


def test_a_result_never_stands_under_another_patient(sending, inbox, port, tmp_path):
    with stand_in_pacs(port) as stored:
        station = sending()
        image(inbox / "1.dcm", "P1")
        idle(station, 1)
        corrections.correct_id(station.register, recorded()[0].id, "RIGHT-ID", "")
        idle(station, 1)
        image(inbox / "2.dcm", "P2")
        idle(station, 2)
        image(inbox / "3.dcm", "P2", unlike(FILM, 1), PatientName="Somebody^Else", StudyInstanceUID="1.2.3")
        idle(station, 3)
        image(inbox / "4.dcm", "")
        image(inbox / "5.dcm", "P5", StudyInstanceUID="")
        idle(station, 5)
    assert said(stored) == [("P1", "no_referral"), ("P1", "withdrawn"), ("P2", "no_referral"), ("P2", "withdrawn")]
    assert not any(word in str(found) for found in stored for word in ("RIGHT-ID", "Somebody"))
    assert len(outbox.held(station.register)) == 4
    assert [faults(found, tmp_path / "result.dcm") for found in stored[2:4]] == [[], []]


def test_one_eye_waits_a_while_for_the_other(sending, inbox, port, dr, monkeypatch):
    with stand_in_pacs(port) as stored:
        station = sending(tasks=[dr.task])
        image(inbox / "1.dcm", "P1", EYE)
        until(lambda: station.said)
        image(inbox / "2.dcm", "P2", unlike(EYE, 1), ImageLaterality="L")
        image(inbox / "3.dcm", "P2", EYE[:, ::-1].copy(), ImageLaterality="R")
        until(lambda: len(station.said) >= 3)
        assert "P1" not in dict(said(stored))
        monkeypatch.setattr(pacs, "OTHER_EYE", timedelta(0))
        idle(station, 3)
    assert sorted(patient for patient, _ in said(stored)) == ["P1", "P2"]


@pytest.mark.filterwarnings("ignore")
def test_a_units_faulty_header_and_a_pacs_without_reports_stop_nothing(sending, inbox, port):
    with stand_in_pacs(port, classes=[uid.SecondaryCaptureImageStorage]) as stored:
        station = sending()
        image(inbox / "1.dcm", PatientSex="MALE", PatientBirthDate="00000000", PatientName="John Doe", StudyTime="9:30")
        idle(station, 1)
    assert [(found.Modality, found.PatientSex, found.PatientName) for found in stored] == [("OT", "MALE", "John Doe")]
    assert "does not accept structured reports" in station.working()[-1]
