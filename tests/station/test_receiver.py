import errno
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from helpers import EYE, FILM
from peers import LOOPBACK, dcmtk, image, recorded, tool, unlike, until
from pydicom import dcmread, uid
from pynetdicom import AE

from screening import settings
from screening.core.errors import ScreeningError
from screening.register import Register, erasure, spool
from screening.settings import Connections
from screening.station import checks, receiver, running


def send(port, *paths, source=LOOPBACK):
    """The status of each, or None if the association is refused."""
    datasets, unit = [dcmread(path) for path in paths], AE("UNIT")
    unit.add_requested_context(datasets[0].SOPClassUID, datasets[0].file_meta.TransferSyntaxUID)
    association = unit.associate(LOOPBACK, port, ae_title="SCREENING", bind_address=(source, 0))
    if not association.is_established:
        return None
    statuses = [association.send_c_store(dataset).Status for dataset in datasets]
    association.release()
    return statuses


def drained(station):
    until(lambda: not spool.waiting(station.register))
    return recorded()


def test_it_answers_an_echo_to_its_own_title_alone(start):
    station = start(port=0)
    assert dcmtk("echoscu", station.port).returncode == 0
    refused = dcmtk("echoscu", station.port, called="OTHER")
    assert refused.returncode and "Called AE Title Not Recognized" in refused.stdout
    assert "it called OTHER" in station.problems()[0]


@pytest.mark.parametrize(
    "converter, flag, offer",
    [
        ("dcmconv", "+ti", "-xi"),
        ("dcmconv", "+tb", "-xb"),
        ("dcmconv", "+td", "-xd"),
        ("dcmcrle", "-q", "-xr"),
        ("dcmcjpeg", "+e1", "-xs"),
        ("dcmcjpls", "+el", "-xt"),
        ("dcmcjpeg", "+eb", "-xy"),
    ],
)
def test_each_transfer_syntax_gives_the_films_score(start, tmp_path, tb, converter, flag, offer):
    film = image(tmp_path / "film.dcm", SOPClassUID=uid.ComputedRadiographyImageStorage, Modality="CR")
    subprocess.run([tool(converter, "dcmtk"), flag, film, tmp_path / "converted.dcm"], check=True)
    station = start(port=0)
    assert dcmtk("storescu", station.port, "-R", offer, tmp_path / "converted.dcm").returncode == 0
    (visit,) = drained(station)
    assert visit.files[0].results["tuberculosis"].probability == tb.score(tmp_path / "converted.dcm").probability
    assert visit.files[0].results["tuberculosis"].probability == pytest.approx(tb.score(film).probability, abs=0.03)


def test_every_class_is_stored_and_no_other(start, tmp_path):
    station = start(port=0)
    for number, storage in enumerate(receiver.CLASSES):
        assert send(station.port, image(tmp_path / "1.dcm", f"P{number}", SOPClassUID=storage)) == [0]
    assert send(station.port, image(tmp_path / "ct.dcm", SOPClassUID=uid.CTImageStorage)) is None
    assert len(drained(station)) == len(receiver.CLASSES)


def test_four_senders_at_once_lose_nothing(start, tmp_path):
    tool("storescu", "dcmtk")
    station = start(port=0)
    batches = [[image(tmp_path / f"{unit}-{n}.dcm", f"{unit}-{n}") for n in range(5)] for unit in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert [run.returncode for run in pool.map(lambda files: dcmtk("storescu", station.port, *files), batches)] == [
            0
        ] * 4
    assert [(visit.person, len(visit.files)) for visit in drained(station)] == [
        (path.stem, 1) for files in batches for path in files
    ]


@pytest.mark.parametrize("patient, syntax", [("P1", uid.RLELossless), ("", uid.JPEG2000Lossless)])
def test_a_resend_is_no_duplicate_even_when_compressed(start, tmp_path, patient, syntax):
    station, film = start(port=0), image(tmp_path / "film.dcm", patient)
    compressed = dcmread(film)
    compressed.compress(syntax, generate_instance_uid=False)
    compressed.save_as(tmp_path / "compressed.dcm")
    assert send(station.port, film, film) == [0, 0]
    assert send(station.port, tmp_path / "compressed.dcm") == [0]
    assert [len(visit.files) for visit in drained(station)] == [1]
    assert ["already recorded" in line for line in station.said] == [False, True, True]
    assert len(list(station.register.folder.glob("images/*/*"))) == 1


def test_a_reused_uid_hides_no_image(start, tmp_path):
    station = start(port=0)
    for patient, number in (("P1", 1), ("P1", 2), ("P2", 2)):
        send(station.port, image(tmp_path / "1.dcm", patient, unlike(FILM, number), SOPInstanceUID="1.2.3"))
    assert [len(visit.files) for visit in drained(station)] == [2, 1]


def test_both_eyes_make_one_visit(start, tmp_path):
    station = start(["tuberculosis", "diabetic-retinopathy"], port=0)
    eye = {"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, "Modality": "OP"}
    eyes = [image(tmp_path / side, "P1", unlike(EYE, ord(side)), ImageLaterality=side, **eye) for side in "LR"]
    send(station.port, *eyes)
    assert [(visit.kind, len(visit.files)) for visit in drained(station)] == [("fundus", 2)]


@pytest.mark.filterwarnings("ignore")
def test_received_text_is_no_path_and_steers_no_terminal(start, tmp_path, own_store):
    station = start(port=0)
    assert send(station.port, image(tmp_path / "1.dcm", "../../out\x07side", SOPInstanceUID="../../outside")) == [0]
    assert len(drained(station)) == 1
    assert not list(own_store.parent.rglob("*side*"))
    assert station.said[0].isprintable()


def test_an_oversized_object_is_refused_and_the_next_is_taken(start, tmp_path, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_BYTES", 500_000)
    station, film = start(port=0), image(tmp_path / "film.dcm", "P2")
    huge = image(tmp_path / "huge.dcm", pixels=FILM.repeat(3, 0).repeat(3, 1))
    assert send(station.port, image(tmp_path / "large.dcm", pixels=EYE[:500, :500])) == [0xA700]
    assert "over the limit" in station.problems()[0]
    assert send(station.port, huge, film) == [0xA700, 0]
    assert [visit.person for visit in drained(station)] == ["P2"]


@pytest.mark.parametrize("fault", ["little room", "write fails", "keep nothing"])
def test_what_cannot_be_kept_is_refused(start, tmp_path, monkeypatch, fault):
    def full(handle):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    station, film = start(port=0), image(tmp_path / "film.dcm")
    if fault == "little room":
        monkeypatch.setattr(spool.shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    elif fault == "write fails":
        monkeypatch.setattr(os, "fsync", full)
    else:
        settings.change(keep_days=0)
    assert send(station.port, film) == [0xA700]
    assert station.problems() and str(station.register.folder) not in station.problems()[0]
    assert not list(spool.folder(station.register).iterdir()) and not recorded()


def test_only_named_senders_are_let_in(start, tmp_path):
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        pytest.skip("This system has one loopback address")
    station, film = start(port=0, senders=["127.0.0.2"]), image(tmp_path / "film.dcm")
    assert send(station.port, film) is None
    assert "127.0.0.1 was turned away" in until(station.problems)[0]
    assert send(station.port, film, source="127.0.0.2") == [0]
    until(lambda: not station.problems())


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"address": "0.0.0.0"}, "name the addresses"),
        ({"senders": ["127.0.0.1/0"]}, "anybody"),
        ({"senders": ["the unit"]}, "not an IP address"),
        ({"address": ""}, "not an IP address"),
        ({"title": "A" * 17}, "AE title"),
        ({"title": "A\\B"}, "AE title"),
        ({"port": 70000}, "port"),
        ({"tasks": []}, "at least one task"),
        ({"send": True, "pacs_host": LOOPBACK}, "AE title"),
    ],
)
def test_unsafe_or_useless_settings_are_refused_before_anything_listens(fields, message):
    with pytest.raises(ScreeningError, match=message):
        checks.check(Connections(**{"tasks": ["tuberculosis"], "receive": True} | fields))


def test_a_connection_that_sends_no_dicom_stops_nothing(start, tmp_path):
    station = start(port=0)
    with socket.create_connection((LOOPBACK, station.port)) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
    with socket.create_connection((LOOPBACK, station.port)):  # and one that says nothing at all
        assert send(station.port, image(tmp_path / "film.dcm")) == [0]
        assert len(drained(station)) == 1
        station.stop()
    assert not any(part.is_alive() for part in station.parts)


def test_it_is_off_by_default(start):
    assert settings.load().connections == Connections()
    assert start().parts == []


def test_a_port_in_use_and_a_second_receiver_are_named(start):
    with socket.create_server((LOOPBACK, 0)) as busy, pytest.raises(ScreeningError, match="cannot listen"):
        start(port=busy.getsockname()[1])
    start(port=0)
    with pytest.raises(ScreeningError, match="another one is already running"):
        start(port=0)


def test_the_spool_is_erased_with_its_person_and_scored_at_the_next_start(start, tmp_path, inbox, monkeypatch):
    register = Register()
    for patient in ("P1", "P2"):
        spool.put(register, image(tmp_path / "1.dcm", patient).read_bytes())
    erasure.erase_person(register, "p1")
    with monkeypatch.context() as later:
        later.setattr(running, "_SLOW_S", 0)
        assert "1 received images have not been screened" in start(tasks=()).problems()[0]
    assert [visit.person for visit in drained(start(folder=inbox))] == ["P2"]


def test_a_kill_between_recording_and_leaving_the_spool_makes_no_duplicate(start, tmp_path):
    content = image(tmp_path / "1.dcm", "").read_bytes()
    for _ in range(2):
        spool.put(Register(), content)
        station = start(port=0)
        drained(station)
        station.stop()
    assert len(station.register.query("SELECT * FROM results")) == 1
