import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import EYE, FILM, command, dicom, rows, save
from pydicom.data import get_testdata_file
from screening.app.worklist import Worklist
from screening.batch import findings

from screening import Screener, ScreeningError, score_folder
from screening.calibration.labels import Label, read_labels
from screening.tables import writing as sheets


@pytest.fixture
def folder(tmp_path):
    for number in range(6):
        save(tmp_path / "day" / f"p{number % 2}" / f"{number}.png", FILM[number : 500 + number : 2, ::2])
    return tmp_path / "day"


def test_a_hospital_disc_gives_a_row_for_every_file(tmp_path, tb):
    for name in ("A/IM0001", "B/IM0001"):
        dicom(tmp_path / "disc" / name)
    shutil.copy(get_testdata_file("DICOMDIR"), tmp_path / "disc")
    shutil.copy(get_testdata_file("reportsi.dcm"), tmp_path / "disc")
    (tmp_path / "disc" / "viewer.exe").write_bytes(b"MZ" + bytes(500))
    score_folder(tmp_path / "disc", [tb], tmp_path / "out.csv")
    found = {row["file"]: row["decision"] == "skipped" for row in rows(tmp_path / "out.csv")}
    assert found == {"A/IM0001": False, "B/IM0001": False, "DICOMDIR": True, "reportsi.dcm": True, "viewer.exe": True}


def test_thousands_of_repeated_names_stay_distinct(tmp_path, tb):
    for number in range(5000):
        (tmp_path / "in" / str(number // 10)).mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / str(number // 10) / f"{number % 10}.png").touch()
    batch = score_folder(tmp_path / "in", [tb], tmp_path / "out.csv")
    assert len({row["file"] for row in rows(tmp_path / "out.csv")}) == 5000
    assert Worklist(batch, ["tuberculosis"], "").html().count('data-send="select"') == 50


def test_a_rerun_scores_only_what_changed(folder, tb):
    out = folder / "results.csv"
    score_folder(folder, [tb], out)
    first = out.read_bytes()
    assert score_folder(folder, [tb], out).reused == 6
    assert out.read_bytes() == first
    before = (folder / "p0/0.png").stat()
    save(folder / "p0/0.png", FILM * 0)
    os.utime(folder / "p0/0.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "p0/2.png").unlink()
    assert score_folder(folder, [tb], out).reused == 4
    assert (len(rows(out)), rows(out)[0]["decision"]) == (5, "cannot_assess")


def test_results_of_another_profile_are_never_mixed_in(folder, tb, tmp_path):
    score_folder(folder, [tb], tmp_path / "out.csv")
    assert score_folder(folder, [Screener(tb.profile.replaced(threshold=1e-9))], tmp_path / "out.csv").reused == 0
    assert {(row["decision"], row["threshold"]) for row in rows(tmp_path / "out.csv")} == {("refer", "1e-09")}


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_goes_on_and_ends_with_the_same_rows(how, tmp_path, tb):
    for number in range(150):
        save(tmp_path / "in" / f"{number}.bmp", FILM[number % 9 :: 2, ::2])
    out = tmp_path / "out.csv"
    arguments = ["batch", tmp_path / "in", "--task", "tuberculosis", "--out", out]
    with subprocess.Popen(
        [sys.executable, "-m", "screening", *arguments],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while run.poll() is None and not (sheets.unfinished(out).exists() and len(rows(sheets.unfinished(out))) > 5):
            time.sleep(0.01)
        run.send_signal(getattr(signal, how))
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode
    assert not out.exists()
    assert "kept their earlier results" in command(*arguments).stdout
    assert not sheets.unfinished(out).exists()
    assert [float(row["probability"]) for row in rows(out)] == [
        tb.score(tmp_path / "in" / row["file"]).probability for row in rows(out)
    ]
    assert len(rows(out)) == 150


def test_a_failed_inference_is_a_row_and_is_tried_again(folder, tb, tmp_path, monkeypatch):
    real, outcomes = tb.encoder._run, iter([np.nan, 1, None, 1, 1, 1])
    with monkeypatch.context() as patch:
        patch.setattr(tb.encoder, "_run", lambda pixels: (real(pixels)[0] * next(outcomes), None))
        batch = score_folder(folder, [tb], tmp_path / "out.csv")
    assert [result.decision for result in batch.results].count("cannot_assess") == 2
    batch = score_folder(folder, [tb], tmp_path / "out.csv")
    assert (batch.reused, [result.decision for result in batch.results].count("cannot_assess")) == (4, 0)


def test_a_file_that_is_not_ours_is_kept(folder, tb, tmp_path):
    (tmp_path / "out.csv").write_text("my,register\n")
    with pytest.raises(sheets.NotOurs):
        score_folder(folder, [tb], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "my,register\n"
    assert len(score_folder(folder, [tb], tmp_path / "out.csv", overwrite=True).results) == 6


@pytest.mark.parametrize(("owner", "name", "code"), [(os, "fsync", errno.ENOSPC), (Path, "replace", errno.EACCES)])
def test_a_full_disk_or_an_open_csv_keeps_finished_work(owner, name, code, folder, tb, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, fail)
        with pytest.raises(ScreeningError, match=os.strerror(code)):
            score_folder(folder, [tb], tmp_path / "out.csv")
    assert score_folder(folder, [tb], tmp_path / "out.csv").reused == 6


def test_a_damaged_journal_only_costs_time(folder, tb, tmp_path, own_store):
    first = score_folder(folder, [tb], tmp_path / "out.csv")
    next(own_store.glob("journals/*.sqlite")).write_bytes(b"rubbish" * 999)
    assert score_folder(folder, [tb], tmp_path / "out.csv").results == first.results


@pytest.mark.skipif(os.name == "nt", reason="links and pipes")
def test_loops_pipes_and_unreadable_folders_are_rows(folder, tb, tmp_path, monkeypatch):
    (folder / "p0" / "loop").symlink_to(folder)
    (folder / "gone.png").symlink_to(folder / "nowhere")
    os.mkfifo(folder / "pipe")
    real = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: real(folder / "missing" if str(path).endswith("p1") else path))
    found = {
        r.file: r.decision for r in score_folder(folder, [tb], tmp_path / "out.csv").results if r.probability is None
    }
    assert found == {"gone.png": "cannot_assess", "p0/loop": "skipped", "p1": "cannot_assess", "pipe": "skipped"}


def test_names_stay_text(tmp_path, tb):
    for name in ("=1+1.png", "胸片 é.png", "<b>&,x.png"):
        save(tmp_path / "in" / name)
    batch = score_folder(tmp_path / "in", [tb], tmp_path / "out.csv")
    assert (
        (tmp_path / "out.csv")
        .read_bytes()
        .startswith(b"\xef\xbb\xbffile,decision,probability,threshold,reason,profile")
    )
    assert [row["file"] for row in rows(tmp_path / "out.csv")] == ["<b>&,x.png", "./=1+1.png", "胸片 é.png"]
    assert "&lt;b&gt;&amp;,x.png" in Worklist(batch, ["tuberculosis"], "").html()


def test_people_by_patient_id_with_no_names_unless_asked(tmp_path, tb, own_store):
    for name, person in (("a", "P1"), ("b", "P1"), ("c", "P2")):
        dicom(tmp_path / "in" / name, PatientID=person, PatientName="Surname^Given", PatientBirthDate="19700101")
    (tmp_path / "in" / "b").write_bytes((tmp_path / "in" / "b").read_bytes()[:9000])
    lenient = Screener(tb.profile.replaced(threshold=1 - 1e-9))
    score_folder(tmp_path / "in", [lenient], tmp_path / "out.csv", people="dicom")
    assert [(row["person"], row["decision"]) for row in rows(tmp_path / "out.people.csv")] == [
        ("P1", "cannot_assess"),
        ("P2", "no_referral"),
    ]
    assert not any(b"Surname" in path.read_bytes() for path in [*tmp_path.glob("*.csv"), *own_store.glob("journals/*")])
    score_folder(tmp_path / "in", [lenient], tmp_path / "out.csv", people="dicom", identify=True)
    assert rows(tmp_path / "out.people.csv")[1]["name"] == "Surname^Given"


def test_a_listed_eye_that_is_missing_prevents_no_referral(tmp_path, dr):
    for name in "abc":
        save(tmp_path / "in" / f"{name}.png", EYE)
    (tmp_path / "people.csv").write_text("Image;Patient ID;Eye\na;1;OS\nb;1;OD\nc;2;left\nd;2;right\n")
    screeners = [
        Screener(profile.replaced(threshold=1 - 1e-9)) for profile in (dr.profile, Screener.open("glaucoma").profile)
    ]
    batch = score_folder(tmp_path / "in", screeners, tmp_path / "out.csv", people=tmp_path / "people.csv")
    assert [(person.person, person.decision) for person in batch.people] == [
        ("1", "no_referral"),
        ("2", "cannot_assess"),
    ] * 2
    assert [row["task"] for row in rows(tmp_path / "out.csv")] == ["diabetic-retinopathy", "glaucoma"] * 3


def test_findings_survive_and_are_a_label_table(folder, tb, tmp_path):
    save(folder / "=odd.png")
    batch = score_folder(folder, [tb], tmp_path / "out.csv")
    worklist = Worklist(batch, ["tuberculosis"], "")
    for row, finding in (("0", "normal"), ("0", "tuberculosis"), ("1", "normal"), ("2", "normal"), ("2", "")):
        worklist.act("select", row)
        worklist.record(finding)
    assert [row["Finding"] for row in Worklist(batch, ["tuberculosis"], "").rows[:3]] == ["tuberculosis", "normal", ""]
    labels = read_labels(folder, tb.profile.task, findings.table(folder, "tuberculosis"))
    assert labels.by_file == {"=odd.png": Label(True, 1), "p0/0.png": Label(False, 0)}


def test_the_shift_warning_needs_enough_unfamiliar_images(folder, tb, tmp_path):
    batch = score_folder(folder, [tb], tmp_path / "out.csv")

    def warning(odd, usual):
        results = [replace(batch.results[0], unfamiliar=flag) for flag in [True] * odd + [False] * usual]
        return replace(batch, results=results).shift_warning("tuberculosis")

    assert "Recalibrate" in warning(20, 10)
    assert warning(4, 26) is warning(5, 0) is None


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_stored_data_is_for_its_owner_alone(folder, tb, tmp_path, own_store):
    score_folder(folder, [tb], tmp_path / "out.csv")
    assert not any(
        stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [own_store, *own_store.rglob("*"), tmp_path / "out.csv"]
    )


def test_a_finding_does_not_pass_to_tomorrows_file_of_the_same_name(folder):
    findings.record(folder, "tuberculosis", "p0/0.png", "normal")
    assert list(findings.current(folder, "tuberculosis")) == ["p0/0.png"]
    save(folder / "p0/0.png")
    assert findings.table(folder, "tuberculosis") is None


def test_overlays_resume_and_are_never_screened(folder, tb, tmp_path):
    save(folder / ("x" * 245 + ".png"))
    score_folder(folder, [tb], tmp_path / "out.csv", overlays=str(folder / "heat"), people="folder")
    (folder / "heat/p0/0.png.tuberculosis.png").unlink()
    batch = score_folder(folder, [tb], tmp_path / "out.csv", overlays=folder / "heat")
    assert (batch.reused, len(batch.no_overlay), (tmp_path / "out.people.csv").exists()) == (5, 1, False)
    later = score_folder(folder, [tb], tmp_path / "out.csv").results
    assert [result.decision for result in later if result.file.startswith("heat/")] == ["skipped"] * 6
