import os
import random
import shutil
import threading
import time
import zipfile
from datetime import date, datetime

import numpy as np
import pytest
from helpers import EYE, FILM, save
from peers import image, recorded, unlike, until
from PIL import Image, ImageFilter

from screening import settings
from screening.core import rule
from screening.core.errors import ScreeningError
from screening.intake.batch import score_folder
from screening.pipeline.screener import Screener
from screening.register import Register, copies, erasure
from screening.register.arrivals import latest_arrival
from screening.station import folder

TB, DR = "tuberculosis", "diabetic-retinopathy"


def arrives(station, write, *arguments, **options):
    """Write a file, and return the line that tells of it."""
    before = len(station.said)
    write(*arguments, **options)
    return until(lambda: station.said[before:])[0]


def decision(visit):
    return rule.overall(rule.outcomes(visit).values())


def test_a_file_is_scored_as_in_a_batch_and_left_as_it_is(start, inbox, tb):
    station = start(folder=inbox)
    line = arrives(station, image, path := inbox / "day" / "IM1")
    before = path.read_bytes(), path.stat().st_mtime_ns
    (visit,) = recorded()
    assert (visit.person, visit.day) == ("P1", "2026-03-01")
    assert visit.files[0].results[TB].probability == tb.score(path).probability
    assert line.startswith("day/IM1: P1, 2026-03-01: NO REFERRAL (tuberculosis)")
    assert latest_arrival(station.register)[1:3] == (visit.id, "P1")
    station.stop()
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert [found for found in inbox.rglob("*") if found.is_file()] == [path]


def test_what_came_while_we_were_off_is_caught_up_once(start, inbox):
    station = start(folder=inbox)
    arrives(station, image, inbox / "1.dcm", "P1")
    station.stop()
    image(inbox / "2.dcm", "P2")
    station = start(folder=inbox)
    until(lambda: station.said)
    station.stop()
    assert [line[:9] for line in station.said] == ["2.dcm: P2"]
    assert [len(visit.files) for visit in recorded()] == [1, 1]


def test_a_share_that_gives_no_notices_is_searched(start, inbox, monkeypatch):
    monkeypatch.setattr(folder.watchfiles, "watch", lambda *arguments, **options: [])
    station = start(folder=inbox)
    time.sleep(0.1)
    assert "P1" in arrives(station, image, inbox / "1.dcm")


def test_a_slow_writer_is_waited_for(start, inbox, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "QUIET_IF_UNREADABLE_S", 30)
    station, content = start(folder=inbox), image(tmp_path / "whole.dcm").read_bytes()
    with (inbox / "1.dcm").open("wb", buffering=0) as file:
        for first in range(0, len(content), 90_000):
            time.sleep(0.25)
            assert not station.said
            file.write(content[first : first + 90_000])
    until(lambda: station.said)
    assert [decision(visit) for visit in recorded()] == ["no_referral"]
    assert len(station.register.query("SELECT * FROM files")) == 1


@pytest.mark.parametrize("written, filled", [(0, False), (5000, False), (5000, True)])
def test_a_file_that_stalls_cannot_be_assessed_until_it_is_finished(start, inbox, tmp_path, written, filled):
    station, content = start(folder=inbox), save(tmp_path / "whole.png").read_bytes()
    beginning = content[:written].ljust(len(content) * filled, b"\0")
    assert "CANNOT ASSESS" in arrives(station, (inbox / "film.png").write_bytes, beginning)
    assert "NO REFERRAL" in arrives(station, (inbox / "film.png").write_bytes, content)
    assert [decision(visit) for visit in recorded()] == ["no_referral"]


def test_a_reused_name_is_a_new_image_and_each_is_kept(start, inbox):
    station, contents = start(folder=inbox), []
    arrives(station, (inbox / "export.dcm").write_bytes, b"\0" * 128 + b"DICM damaged")
    for person in ("P1", "P2"):
        arrives(station, image, inbox / "export.dcm", person)
        contents.append((inbox / "export.dcm").read_bytes())
    first, second, damaged = recorded()
    assert [copies.fetch(station.register, visit.files[0]).content for visit in (first, second)] == contents
    assert decision(damaged) == "cannot_assess"


def test_files_without_an_id_are_never_one_person(start, inbox):
    station = start(folder=inbox)
    for number in (1, 2):
        assert "this ID was issued" in arrives(station, save, inbox / "film.png", unlike(FILM, number))
    assert len({visit.person for visit in recorded()}) == 2


def test_clutter_and_unfinished_names_make_no_visit(start, inbox):
    for name in ("1.dcm.part", ".1.dcm.X7f", "$RECYCLE.BIN/1.dcm", ".Trashes/501/1.dcm"):
        image(inbox / name)
    station = start(folder=inbox)
    assert "skipped" in arrives(station, (inbox / "notes.txt").write_text, "Closed on Friday")
    assert not recorded()
    assert arrives(station, (inbox / "1.dcm.part").rename, inbox / "1.dcm").startswith("1.dcm: P1")


def test_an_archive_is_opened(start, inbox, tmp_path):
    with zipfile.ZipFile(inbox / "films.zip", "w") as archive:
        for person in ("P1", "P2"):
            archive.write(image(tmp_path / person, person), person)
    station = start(folder=inbox)
    until(lambda: len(station.said) == 2)
    assert [visit.person for visit in recorded()] == ["P1", "P2"]


def test_eyes_that_come_one_by_one_make_the_visit_of_a_batch(start, inbox, screeners, tmp_path):
    dr = screeners[DR]
    station = start([DR], folder=inbox, people="name")
    arrives(station, save, inbox / "13_left.png", EYE)
    arrives(station, save, inbox / "13_right.png", EYE[:, ::-1])
    (visit,), (whole,) = recorded(), score_folder(inbox, [dr], tmp_path / "out.csv", people="name").visits
    assert (visit.person, visit.day, len(visit.files)) == ("13", date.today().isoformat(), 2)
    assert rule.decide(visit, DR) == rule.decide(whole, DR)


def test_namesakes_in_two_folders_are_two_people(start, inbox):
    station = start(folder=inbox, people="name")
    for number, name in enumerate(("north/13.png", "south/13.png")):
        arrives(station, save, inbox / name, unlike(FILM, number))
    assert [visit.person for visit in recorded()] == ["13", "south/13"]


def test_last_years_undated_file_is_not_todays(start, inbox):
    os.utime(save(inbox / "P1" / "old.png"), (then := datetime(2025, 5, 6, 12).timestamp(), then))
    station = start(folder=inbox, people="folder")
    until(lambda: station.said)
    arrives(station, save, inbox / "P1" / "new.png", np.full_like(FILM, 90))
    expected = [("2025-05-06", "no_referral"), (date.today().isoformat(), "cannot_assess")]
    assert [(visit.day, decision(visit)) for visit in recorded()] == expected


def test_an_undated_file_cannot_clear_a_dated_visit(start, inbox):
    station = start(folder=inbox)
    arrives(station, image, inbox / "1.dcm", ViewPosition="LL")
    arrives(station, image, inbox / "2.dcm", StudyDate="")
    assert [(visit.day, decision(visit), len(visit.files)) for visit in recorded()] == [
        ("2026-03-01", "cannot_assess", 2)
    ]


def test_a_damaged_file_blocks_the_only_patient_of_its_folder(start, inbox):
    station = start(folder=inbox)
    arrives(station, image, inbox / "a" / "1.dcm")
    arrives(station, (inbox / "a" / "2.dcm").write_bytes, b"")
    assert [(visit.person, decision(visit)) for visit in recorded()] == [("P1", "cannot_assess")]


def test_an_age_that_the_visit_has_holds_for_a_later_file(start, inbox):
    station = start(folder=inbox)
    arrives(station, image, inbox / "1.dcm", PatientAge="004Y")
    arrives(station, image, inbox / "2.dcm", pixels=unlike(FILM, 1))
    assert [file.results[TB].reason_code for file in recorded()[0].files] == ["too_young", "too_young"]


BLURRED_EYE = np.asarray(Image.fromarray(EYE).filter(ImageFilter.GaussianBlur(30)))


@pytest.mark.parametrize(
    "pixels, tags, kind",
    [
        (FILM, {}, "chest"),
        (EYE, {}, "fundus"),
        (BLURRED_EYE, {}, "fundus"),
        (FILM, {"PatientAge": "004Y"}, "chest"),
        (np.full_like(FILM, 90), {"Modality": "OP"}, "fundus"),
        (FILM, {"Modality": "DX", "ViewPosition": "LL"}, "chest"),
    ],
)
def test_each_image_goes_to_the_tasks_of_its_kind(start, inbox, pixels, tags, kind):
    station = start([DR, TB], folder=inbox)
    arrives(station, image, inbox / "1.dcm", pixels=pixels, **tags)
    assert [(visit.kind, visit.tasks) for visit in recorded()] == [(kind, [TB if kind == "chest" else DR])]
    assert not station.problems()


def test_a_damaged_file_of_unknown_kind_blocks_both(start, inbox):
    station = start([TB, DR], folder=inbox, people="name")
    arrives(station, (inbox / "13.png").write_bytes, b"")
    arrives(station, save, inbox / "13 2020-01-01.png")
    today = [(visit.kind, decision(visit)) for visit in recorded() if visit.day != "2020-01-01"]
    assert today == [("chest", "cannot_assess"), ("fundus", "cannot_assess")]


def test_an_image_without_a_task_is_recorded_and_shown(start, inbox):
    station = start(folder=inbox)
    assert "no eye task" in arrives(station, image, inbox / "1.dcm", pixels=EYE)
    assert [decision(visit) for visit in recorded()] == ["cannot_assess"]
    assert "P1" in station.problems()[0]
    erasure.erase_person(station.register, "P1")
    assert not station.problems()


def test_a_stick_that_is_pulled_out_is_shown_and_taken_up_again(start, inbox, tmp_path):
    station = start(folder=inbox)
    inbox.rename(tmp_path / "away")
    assert "cannot be opened" in until(station.problems)[0]
    image(tmp_path / "away" / "1.dcm")
    (tmp_path / "away").rename(inbox)
    until(lambda: recorded() and not station.problems())


def test_the_empty_folder_that_a_share_leaves_is_a_problem(start, inbox, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: True)
    station = start(folder=inbox)
    monkeypatch.setattr(os.path, "ismount", lambda path: False)
    assert "cannot be opened" in until(station.problems)[0]


def test_an_erased_person_does_not_come_back(start, inbox):
    station = start(folder=inbox)
    arrives(station, image, inbox / "1.dcm", "ERASE-ME")
    erasure.erase_person(station.register, "ERASE-ME")
    assert "taken before" in arrives(station, shutil.copy, inbox / "1.dcm", inbox / "moved.dcm")
    station.stop()
    station = start(folder=inbox)
    arrives(station, image, inbox / "2.dcm", "P2")
    station.stop()
    assert [visit.person for visit in recorded()] == ["P2"]
    assert not any(b"ERASE-ME" in path.read_bytes() for path in station.register.folder.rglob("*") if path.is_file())


def test_an_image_waits_while_its_profile_is_broken_and_gets_the_next(start, inbox, tb):
    def load(task):
        if not in_use:
            raise ScreeningError("The profile is missing.")
        return in_use[0]

    in_use = [tb]
    station = start(load=load, folder=inbox)
    in_use.clear()
    assert "1.dcm has arrived and is waiting" in arrives(station, image, inbox / "1.dcm")
    assert station.problems() and not recorded()
    in_use.append(Screener(tb.profile.model_copy(update={"threshold": 1e-9})))
    until(lambda: recorded() and not station.problems())
    assert decision(recorded()[0]) == "refer"


def test_retention_is_obeyed(start, inbox):
    settings.change(keep_images=False, keep_days=30)
    station = start(folder=inbox)
    arrives(station, image, inbox / "1.dcm")
    assert not list(station.register.folder.glob("images/*/*"))
    station.stop()
    Register().update("visits", recorded()[0].id, {"recorded_at": "2020-01-01"})
    station = start(folder=inbox)
    assert not recorded()
    assert "keep nothing" in arrives(station, settings.change, keep_days=0)
    with pytest.raises(ScreeningError, match="keep nothing"):
        start(folder=inbox)
    assert not recorded()


def test_a_dated_film_does_not_keep_undated_eyes_from_their_own_visit(start, inbox):
    station = start([TB, DR], folder=inbox, people="folder")
    arrives(station, image, inbox / "P1" / "1.dcm")
    arrives(station, save, inbox / "P1" / "left.png", EYE)
    assert [(visit.kind, visit.files[0].undated) for visit in recorded()] == [("chest", False), ("fundus", False)]


def test_a_share_that_hangs_is_shown(start, inbox, monkeypatch):
    answers = threading.Event()
    monkeypatch.setattr(folder, "_SILENT_S", 0.3)
    monkeypatch.setattr(folder, "walk", lambda *arguments: answers.wait(60) and [])
    station = start(folder=inbox)
    assert "has taken minutes" in until(station.problems)[0]
    answers.set()
    until(lambda: not station.problems())


@pytest.mark.parametrize("seed", range(3))
def test_in_any_order_files_make_the_visits_of_a_batch(start, inbox, tmp_path, tb, seed):
    rng, files = random.Random(seed), []
    for number in range(8):
        tags = {"StudyDate": rng.choice(["20260301", "20260302"]), "ViewPosition": rng.choice(["PA", "PA", "LL"])}
        pixels = rng.choice([FILM, FILM, np.full_like(FILM, 90)])
        files.append(path := image(tmp_path / "all" / f"{number}.dcm", rng.choice(["A", "B", "C"]), pixels, **tags))
        if rng.random() < 0.2:
            path.write_bytes(path.read_bytes()[:5000])
    whole = score_folder(tmp_path / "all", [tb], tmp_path / "out.csv", people="dicom").visits
    station = start(load=lambda task: tb, folder=inbox)
    for path in rng.sample(files, len(files)):
        arrives(station, shutil.copy, path, inbox)
    decided = [{(one.person, one.day): rule.decide(one, TB) for one in visits} for visits in (recorded(), whole)]
    assert decided[0] == decided[1]
