import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import EYE, FILM, command, dicom, rows, save
from pydicom.data import get_testdata_file

from screening import Screener, ScreeningError, score_folder
from screening.core.results import tally
from screening.intake.people import Grouping
from screening.register import Register, export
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
    assert len(batch.visits) == 5000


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
    arguments = ["batch", tmp_path / "in", "--task", "tuberculosis", "--profile", tb.profile.name, "--out", out]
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


@pytest.mark.parametrize("start", [0, 4096, 8192])
def test_a_damaged_journal_only_costs_time(start, folder, tb, tmp_path, own_store):
    first = score_folder(folder, [tb], tmp_path / "out.csv")
    with next(own_store.glob("journals/*.sqlite")).open("r+b") as journal:
        journal.seek(start)
        journal.write(bytes(4096))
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
    assert "&lt;b&gt;&amp;,x.png" in batch._repr_html_()
    assert list(batch.to_frame().file) == ["<b>&,x.png", "=1+1.png", "胸片 é.png"]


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


def test_each_person_gets_one_overall_answer_for_all_tasks(tmp_path, dr):
    for person in ("13", "14"):
        save(tmp_path / "in" / f"{person}_left.png", EYE)
    save(tmp_path / "in" / "13_right.png", EYE[:, ::-1])
    done = command(
        *("batch", tmp_path / "in", "--task", "diabetic-retinopathy", "--task", "glaucoma", "--task", "eye-disease"),
        *("--people", "name", "--out", tmp_path / "out.csv"),
    )
    found = rows(tmp_path / "out.people.csv")
    overall = {row["person"]: row["overall"] for row in found}
    assert [(row["person"], row["images"]) for row in found] == [("13", "2")] * 3 + [("14", "1")] * 3
    assert f"People: {tally(overall.values())}" in done.stdout
    assert overall["14"] != "no_referral"


def test_a_second_batch_with_the_same_output_is_refused(folder, tb, tmp_path):
    def second(done, total):
        if done == 1:
            other = command("batch", folder, "--task", "tuberculosis", "--out", tmp_path / "out.csv")
            assert (other.returncode, "Another batch is writing" in other.stderr) == (1, True)

    score_folder(folder, [tb], tmp_path / "out.csv", progress=second)
    assert len(rows(tmp_path / "out.csv")) == 6


def test_a_rerun_that_dies_between_the_two_files_leaves_no_old_answers(folder, tb, tmp_path, monkeypatch):
    score_folder(folder, [tb], tmp_path / "out.csv", people="folder")
    monkeypatch.setattr(Grouping, "visits", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        score_folder(folder, [tb], tmp_path / "out.csv", people="folder")
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == ["out.csv", "out.people.outdated.csv"]


@pytest.mark.parametrize("heading", [",notes", ""])
def test_notes_in_the_csv_by_person_are_never_destroyed_unasked(heading, folder, tb, tmp_path):
    out, by_person = tmp_path / "out.csv", tmp_path / "out.people.csv"
    score_folder(folder, [tb], out, people="folder")
    header, first, *rest = by_person.read_text().splitlines()
    by_person.write_text("\n".join([header + heading, first + ",phoned", *rest]))
    for people in ("folder", None, "folder", None, "folder"):
        with suppress(sheets.NotOurs):
            score_folder(folder, [tb], out, people=people)
        assert any("phoned" in path.read_text() for path in tmp_path.glob("*.csv"))


def test_the_results_of_the_last_release_are_replaced_without_a_question(folder, tb, tmp_path):
    (tmp_path / "out.csv").write_text(
        "file,decision,probability,threshold,reason,profile,task,grade,class_probabilities"
    )
    assert len(score_folder(folder, [tb], tmp_path / "out.csv").results) == 6


def test_a_store_that_cannot_be_written_is_named(folder, tb, tmp_path, monkeypatch):
    (tmp_path / "taken").touch()
    monkeypatch.setenv("SCREENING_HOME", str(tmp_path / "taken" / "store"))
    with pytest.raises(ScreeningError, match="cannot be written to"):
        score_folder(folder, [tb], tmp_path / "out.csv")


def test_only_a_batch_that_is_asked_to_records_anybody(folder, tb, tmp_path, own_store):
    score_folder(folder, [tb], tmp_path / "out.csv", people="folder")
    assert list(own_store.glob("register/*")) == []
    for _ in range(2):
        score_folder(folder, [tb], tmp_path / "out.csv", people="folder", register=True)
    exported = [(row["person"], row["decision"], row["probability"]) for row in export.rows(Register())]
    assert exported == [
        (r["person"], r["decision"], float(r["probability"])) for r in rows(tmp_path / "out.people.csv")
    ]
    assert len(list(own_store.glob("register/images/*/*"))) == 6


def test_the_shift_warning_needs_enough_unfamiliar_images(folder, tb, tmp_path):
    batch = score_folder(folder, [tb], tmp_path / "out.csv")

    def warning(odd, usual):
        results = [replace(batch.results[0], unfamiliar=flag) for flag in [True] * odd + [False] * usual]
        files = [replace(batch.files[0], results={"tuberculosis": result}) for result in results]
        return replace(batch, files=files).shift_warning("tuberculosis")

    assert "Recalibrate" in warning(20, 10)
    assert warning(4, 26) is warning(5, 0) is None


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_stored_data_is_for_its_owner_alone(folder, tb, tmp_path, own_store):
    score_folder(folder, [tb], tmp_path / "out.csv", register=True)
    private = [own_store, *own_store.iterdir(), *own_store.glob("*/*.sqlite"), tmp_path / "out.csv"]
    assert [path for path in private if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_overlays_resume_and_are_never_screened(folder, tb, tmp_path):
    save(folder / ("x" * 245 + ".png"))
    score_folder(folder, [tb], tmp_path / "out.csv", overlays=str(folder / "heat"), people="folder")
    (folder / "heat/p0/0.png.tuberculosis.png").unlink()
    batch = score_folder(folder, [tb], tmp_path / "out.csv", overlays=folder / "heat")
    assert (batch.reused, len(batch.no_overlay), (tmp_path / "out.people.csv").exists()) == (5, 1, False)
    later = score_folder(folder, [tb], tmp_path / "out.csv").results
    assert [result.decision for result in later if result.file.startswith("heat/")] == ["skipped"] * 6
