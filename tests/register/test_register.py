import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from helpers import command, rows
from made_up import DR, TB, file, result, visit

from screening import ScreeningError, home, settings, tasks
from screening.core import rule
from screening.core.reasons import Code, Reason
from screening.images.file import ImageFile
from screening.register import (
    Register,
    backup,
    confirmations,
    copies,
    corrections,
    erasure,
    export,
    findings,
    follow_up,
    visits,
    worklist,
)
from screening.register.recording import record
from screening.reports.visit import recorded_lines


@pytest.fixture
def register():
    return Register()


def decisions(register):
    return {(row["person"], row["date"]): row["decision"] for row in export.rows(register)}


def with_image(register, person, content, kind="well"):
    image = ImageFile("film", content)
    copies.keep(register, image)
    return record(
        register, [visit(file("film", kind, digest=image.digest), person=person, name=f"Name {person}")], "batch"
    )[0]


def test_files_that_arrive_one_by_one_join_their_visit_once(register):
    for arrived in (file("1_right", "sick", DR), file("1_left", "blurred", DR), file("2_left", task=DR)) * 2:
        (recorded,) = record(register, [visit(arrived)], "dicom")
        assert rule.decide(recorded, DR).decision == "refer"
    assert [held.name for held in recorded.files] == ["1_right", "1_left", "2_left"]
    assert len(register.query("SELECT * FROM decisions")) == 1


def test_last_years_undated_photographs_do_not_clear_todays(register):
    old = file("1_left", task=DR), file("1_right", task=DR)
    (first,) = record(register, [visit(*old, day="")], "batch")
    register.update("visits", first.id, {"day": "2020-01-04"})
    record(register, [visit(*old, file("2_left", "blurred", DR), day="")], "batch")
    assert decisions(register) == {("P1", "2020-01-04"): "no_referral", ("P1", str(date.today())): "cannot_assess"}


def test_another_profile_can_add_a_referral_but_never_withdraws_one(register):
    for kind, expected in (("well", "no_referral"), ("sick", "refer"), ("well", "refer")):
        record(register, [visit(file("a", kind))], "batch")
        assert list(decisions(register).values()) == [expected]


def test_a_damaged_file_that_is_copied_again_stops_blocking(register):
    record(register, [visit(file("a"), file("b", "unread", source="/card/b"))], "batch")
    (mended,) = record(register, [visit(file("a"), file("b", digest="whole", source="/card/b"))], "batch")
    assert rule.decide(mended, TB).decision == "no_referral"
    assert "copied_again" in [event["event"] for event in visits.history(register, mended.id)]


def test_another_member_of_its_archive_does_not_make_up_for_a_damaged_one(register):
    for name, kind, decision in (
        ("s.zip", "unread", "cannot_assess"),
        ("s.zip/a", "unread", "cannot_assess"),
        ("s.zip/b", "well", "cannot_assess"),
        ("s.zip/a", "well", "no_referral"),
    ):
        record(register, [visit(file(name, kind, source="/card/s.zip", digest=name + kind))], "folder")
        assert list(decisions(register).values()) == [decision]


def test_a_listed_file_stops_blocking_once_it_is_there(register):
    absent = replace(file("b"), digest="", results={TB: result("b", "unread", cause=Reason(Code.LISTED_BUT_ABSENT))})
    for arrived, decision in (
        (absent, "cannot_assess"),
        (file("c.png"), "cannot_assess"),
        (file("x/B.png"), "no_referral"),
    ):
        record(register, [visit(file("a"), arrived)], "batch")
        assert list(decisions(register).values()) == [decision]


def test_a_corrected_table_moves_each_file_to_its_person(register):
    well, blurred = file("well", source="/card/well"), file("blurred", "blurred", source="/card/blurred")
    for first, second in ("AB", "BA", "AB"):
        recorded = record(register, [visit(well, person=first), visit(blurred, person=second)], "batch")
        assert {one.person: [held.name for held in one.files] for one in recorded} == {
            first: ["well"],
            second: ["blurred"],
        }
        assert decisions(register) == {(first, "2027-01-04"): "no_referral", (second, "2027-01-04"): "cannot_assess"}


def test_an_age_that_is_given_later_counts_and_can_be_corrected(register):
    for_adults = replace(file("a"), results={TB: result("a", "well", min_age=15)})
    for age, decision in ((None, "no_referral"), (6, "cannot_assess"), (None, "cannot_assess"), (60, "no_referral")):
        record(register, [visit(for_adults, age=age)], "batch")
        assert list(decisions(register).values()) == [decision]


@pytest.mark.parametrize(("right", "name"), [("110", "Bob"), ("111", "")])
def test_a_corrected_id_does_not_keep_the_other_persons_name(right, name, register):
    earlier = [
        visit(file(who), person=number, name=who, day="2026-01-04")
        for number, who in (("101", "Alice"), ("110", "Bob"))
    ]
    *_, mistyped = record(register, [*earlier, visit(file("today"), person="101", name="Alice")], "batch")
    assert corrections.correct_id(register, mistyped.id, right, "").name == name


def test_an_image_that_was_taken_out_of_another_visit_is_erased_with_its_person(register):
    wrong, _ = with_image(register, "P1", b"pixels"), with_image(register, "P2", b"pixels")
    corrections.change_file(register, wrong.id, wrong.files[0].id, "", removed=True)
    erasure.erase_person(register, "P2")
    assert list(register.folder.glob("images/*/*")) == []


def test_a_readers_finding_or_a_positive_test_stands_on_a_cleared_visit(register):
    (cleared,) = record(register, [visit(file("a"), day="2020-01-04")], "batch")
    assert (recorded_lines(register, cleared)[0].recall, len(follow_up.due_for_recall(register, TB))) == (
        "2021-01-04",
        1,
    )
    findings.record(register, cleared.files[0].digest, tasks.load(TB), TB, reader="R")
    assert ([one.why for one in follow_up.awaiting(register, TB)], follow_up.due_for_recall(register, TB)) == (
        ["referred"],
        [],
    )
    confirmations.record(register, cleared.id, TB, "MTB DETECTED")
    (line,) = recorded_lines(register, cleared)
    assert (line.outcome.decision, line.abnormal, line.confirmed, line.recall) == ("no_referral", TB, True, "")


def test_files_of_nobody_get_numbers_of_their_own(register):
    arrived = [visit(file("IM1", kind, digest=kind), person="IM1", anonymous=True) for kind in ("sick", "well")]
    assert len({one.person for one in record(register, arrived, "batch") + record(register, arrived, "batch")}) == 2


def test_a_corrected_id_adds_to_the_history_and_stays_corrected(register):
    wrong, _ = record(register, [visit(file("a", "sick"), person="P7"), visit(file("b"))], "batch")
    merged = corrections.correct_id(register, wrong.id, "p1", "Nurse")
    record(register, [visit(file("a", "sick"), person="P7")], "batch")
    assert decisions(register) == {("P1", "2027-01-04"): "refer"}
    assert {"event": "id", "before": "P7", "operator": "Nurse"}.items() <= visits.history(register, merged.id)[
        0
    ].items()


def test_only_an_unread_file_can_be_dismissed_and_a_referring_task_stays(register):
    sick = replace(file("a"), results={TB: result("a", "sick"), "pneumonia": result("a", "blurred", "pneumonia")})
    (recorded,) = record(register, [visit(sick)], "batch")
    with pytest.raises(ScreeningError, match="could not be read"):
        corrections.change_file(register, recorded.id, recorded.files[0].id, "", dismissed=True)
    for task in (TB, "pneumonia"):
        corrections.withdraw_task(register, recorded.id, task, "")
    assert [row["task"] for row in export.rows(register)] == [TB]


def test_a_finding_follows_its_picture_and_stands_beside_the_decision(register):
    task, picture = tasks.load(TB), file("a").digest
    findings.record(register, picture, task, "normal", reader="One")
    findings.record(register, picture, task, findings.SOMETHING_ELSE, reader="Two", note="=rib")
    findings.record(register, file("b").digest, task, "normal", reader="One")
    record(
        register,
        [visit(file("renamed", digest=picture), file("b")), visit(file("a", digest="other"), person="P2")],
        "batch",
    )
    assert [(row["decision"], row["finding"], row["reader"]) for row in export.rows(register)] == [
        ("no_referral", findings.SOMETHING_ELSE, "Two"),
        ("no_referral", None, None),
    ]
    assert [row["patient_id"] for row in worklist.page(register, worklist.Filter(unread=True)).visits] == ["P2"]
    assert len(register.query("SELECT * FROM findings")) == 3


def test_the_worklist_is_searched_filtered_and_paged(register):
    arrived = [visit(file(str(n), "sick" if n % 3 == 0 else "well"), person=f"P_{n}") for n in range(120)]
    record(register, [*arrived, visit(file("x", "blurred"), person="PX1", day="2026-05-05", name="Doe^Jo")], "batch")

    def found(number=0, **chosen):
        return [row["patient_id"] for row in worklist.page(register, worklist.Filter(**chosen), number).visits]

    assert sorted(found(0) + found(1) + found(2)) == sorted([*(one.person for one in arrived), "PX1"])
    assert set(found()[:40]) == set(found(decision="refer")) == {f"P_{n}" for n in range(0, 120, 3)}
    assert found(search="doe jo") == found(day="2026-05-05") == found(decision="cannot_assess") == ["PX1"]
    assert (len(found(search="p_11")), found(search="%"), "PX1" in found(search="P_1")) == (11, [], False)


def test_erasing_a_person_leaves_no_trace_of_them(register, own_store):
    gone, _ = with_image(register, "ERASE-ME", b"their pixels"), with_image(register, "P2", b"other pixels")
    findings.record(register, gone.files[0].digest, tasks.load(TB), "normal", reader="R", note="their note")
    for folder in ("journals", "cache", "reports"):
        (home.folder(folder) / "old.html").write_text("ERASE-ME")
    (home.folder("results") / "old.people.csv").write_text(
        "person,decision,files\nERASE-ME,refer,their.png\nP2,refer,b\n"
    )
    (home.folder("results") / "old.csv").write_text("file,decision\ntheir.png,refer\nb,refer\n")
    assert erasure.erase_person(register, "erase-me") == 1
    stored = b"".join(path.read_bytes() for path in own_store.rglob("*") if path.is_file())
    assert [
        word
        for word in (b"ERASE-ME", b"their pixels", b"their note", b"their.png", gone.files[0].digest.encode())
        if word in stored
    ] == []
    assert (list(decisions(register)), b"other pixels" in stored) == ([("P2", "2027-01-04")], True)


def test_retention_erases_only_what_is_overdue_and_asks_first(register):
    old, _ = with_image(register, "OLD", b"old"), with_image(register, "NEW", b"new")
    register.update("visits", old.id, {"recorded_at": "2020-01-01T10:00:00+00:00"})
    assert "erases 1 visit for" in command("register", "retention", "30").stderr
    assert len(decisions(register)) == 2
    assert command("register", "retention", "30", "--yes").returncode == 0
    assert [path.read_bytes() for path in register.folder.glob("images/*/*")] == [b"new"]
    settings.change(keep_days=0)
    assert (erasure.apply_retention(register), decisions(register)) == (1, {})


def test_a_backup_restores_on_another_computer_and_over_a_damaged_register(register, tmp_path, monkeypatch):
    kept = with_image(register, "P1", b"pixels", "sick")
    settings.change(clinic="North")
    backup.back_up(register, tmp_path / "backup.zip")
    monkeypatch.setenv("SCREENING_HOME", str(tmp_path / "other"))
    with_image(other := Register(), "P2", b"later")
    other.close()
    other.path.write_bytes(damaged := b"rubbish" * 999)
    with pytest.raises(ScreeningError, match="damaged"):
        decisions(other)
    assert other.path.read_bytes() == damaged
    assert damaged in backup.restore(other, tmp_path / "backup.zip").read_bytes()
    assert (decisions(other), settings.load().clinic) == ({("P1", "2027-01-04"): "refer"}, "North")
    assert copies.fetch(other, kept.files[0]).content == b"pixels"


def test_a_restore_saves_what_it_replaces_and_refuses_what_is_no_backup(register, tmp_path):
    with_image(register, "P1", b"one")
    backup.back_up(register, tmp_path / "backup.zip")
    with_image(register, "P2", b"two")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "backup.zip").read_bytes()[:-50])
    with pytest.raises(ScreeningError, match="not a backup"):
        backup.restore(register, tmp_path / "cut.zip")
    aside = backup.restore(register, tmp_path / "backup.zip")
    assert len(decisions(register)) == 1
    backup.restore(register, aside)
    assert len(decisions(register)) == 2


def test_a_newer_register_is_left_alone(register):
    with closing(sqlite3.connect(register.path)) as newer:
        newer.execute("PRAGMA user_version = 999")
    with pytest.raises(ScreeningError, match="newer release"):
        decisions(register)


def test_a_full_disk_loses_nothing_that_was_recorded(register):
    record(register, [visit(file("a", "sick"))], "batch")
    register.connection().execute("PRAGMA max_page_count = 1")
    with pytest.raises(ScreeningError, match="disk has room"):
        record(register, [visit(file(str(n)), person=str(n)) for n in range(150)], "batch")
    assert decisions(Register()) == {("P1", "2027-01-04"): "refer"}


WRITER = """
    import sys
    from made_up import file, visit
    from screening.register import Register
    from screening.register.recording import record
    for number in range(10**6):
        record(Register(), [visit(file(f"{sys.argv[1]}-{number}"), person=f"P{number}")], "dicom")
        print(f"{sys.argv[1]}-{number}", flush=True)
"""


def test_writers_at_once_lose_nothing_when_they_are_killed(register):
    tests = Path(__file__).parent.parent
    program = f"import sys; sys.path[:0] = {[str(tests), str(tests.parent)]!r}\n{textwrap.dedent(WRITER)}"
    writers = [
        subprocess.Popen([sys.executable, "-c", program, name], stdout=subprocess.PIPE, text=True) for name in "abc"
    ]
    confirmed = [writer.stdout.readline().strip() for writer in writers for _ in range(15)]
    for writer in writers:
        writer.kill()
        confirmed += writer.communicate()[0].split()
    assert set(confirmed) <= {row["name"] for row in register.query("SELECT name FROM files")}
    assert register.query("SELECT 1 FROM visits WHERE overall IS NOT 'no_referral'") == []


def test_the_commands_search_correct_and_export(register, tmp_path):
    record(register, [visit(file("a\udcff", "sick"), person="=7", name="Doe^Jo")], "batch")
    assert "Doe^Jo" in command("register", "search", "doe").stdout
    assert command("register", "correct", "=7", "=8").returncode == 0
    assert "add --yes" in command("register", "erase", "=8").stderr
    command("register", "export", "--out", tmp_path / "visits.csv")
    (row,) = rows(tmp_path / "visits.csv")
    assert (row["person"], row["decision"], row["confirmed"], "name" in row) == ("'=8", "refer", "", False)
