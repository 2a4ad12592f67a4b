import re
import signal
import socket
import threading

import psutil
import pytest
from helpers import FILM, command
from peers import LOOPBACK, Receiving, dcmtk, image, recorded, tool, until
from pydicom import dcmread
from pynetdicom import AE, evt

from screening.register import Register, spool


def port_of(receiving):
    return int(re.fullmatch(r"Ready for tuberculosis\..* as SCREENING on 127.0.0.1 port (\d+)\.", receiving.line())[1])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_tells_of_each_arrival_and_stops_cleanly(tmp_path, stop):
    tool("storescu", "dcmtk")
    (tmp_path / "inbox").mkdir()
    with Receiving("--watch", tmp_path / "inbox", "--dicom-port", 0) as receiving:
        port = port_of(receiving)
        assert [found.laddr for found in psutil.Process(receiving.process.pid).net_connections()] == [(LOOPBACK, port)]
        image(tmp_path / "inbox" / "1.dcm", "P1")
        assert receiving.line() == "1.dcm: P1, 2026-03-01: REFER (tuberculosis)."
        dcmtk("storescu", port, image(tmp_path / "2.dcm", "P2"))
        assert receiving.line().endswith(".dcm: P2, 2026-03-01: REFER (tuberculosis).")
        with socket.create_connection((LOOPBACK, port)):  # a caller that says nothing must not hold it up
            assert dcmtk("echoscu", port).returncode == 0
            receiving.process.send_signal(stop)
            assert receiving.process.wait(20) == 0
        assert receiving.line() == "Stopped."


def test_after_a_kill_in_mid_transfer_all_that_was_acknowledged_is_scored_once(tmp_path):
    films = [dcmread(image(tmp_path / "film.dcm", f"P{number}")) for number in range(6)]
    cut = dcmread(image(tmp_path / "cut.dcm", "CUT", FILM.repeat(4, 0).repeat(4, 1)))
    unit, register, sending_last = AE("UNIT"), Register(), threading.Event()
    unit.add_requested_context(cut.SOPClassUID)
    with Receiving("--dicom-port", 0) as receiving:

        def kill_midway(event):
            if sending_last.is_set():
                receiving.process.kill()
                receiving.process.wait()

        port = port_of(receiving)
        association = unit.associate(
            LOOPBACK, port, ae_title="SCREENING", evt_handlers=[(evt.EVT_PDU_SENT, kill_midway)]
        )
        assert association.send_c_store(films[0]).Status == 0
        receiving.line()
        with register.writing():  # which keeps the others in the spool
            assert [association.send_c_store(film).Status for film in films[1:]] == [0] * 5
            sending_last.set()
            assert "Status" not in association.send_c_store(cut)
    assert len(spool.waiting(register)) >= 5
    with Receiving("--dicom-port", port):
        until(lambda: not spool.waiting(register))
    assert [(visit.person, len(visit.files)) for visit in recorded()] == [(film.PatientID, 1) for film in films]
    assert len(register.query("SELECT * FROM results")) == 6


@pytest.mark.parametrize(
    "arguments, message",
    [((), "Say where images come from"), (("--watch", "absent"), "cannot be opened")],
)
def test_what_cannot_work_ends_with_one_message(arguments, message):
    run = command("receive", "--task", "tuberculosis", *arguments)
    assert run.returncode and message in run.stderr and "Traceback" not in run.stderr
