import importlib.util

import pytest
from helpers import rows
from made_up import DR, TB, file, result

from screening import Screener, ScreeningError, score_folder
from screening.core import rule
from screening.intake.people import Grouping
from screening.intake.preview import preview


def grouped(how, folder, *files, empty=()):
    """Each visit's decision, by person and day."""
    task = next(iter(files[0].results))

    def unassessed(name, why):
        return {task: result(name, "unread", task, cause=why)}

    grouping = Grouping(how, folder, [*(file.name for file in files), *empty])
    visits = grouping.visits(files, "chest" if task == TB else "fundus", unassessed)
    return {f"{visit.person} {visit.day}".strip(): rule.decide(visit, task).decision for visit in visits}


def eyes(*names):
    return [file(name, "well", DR) for name in names]


def test_flat_exports_are_grouped_by_name_and_day(tmp_path):
    files = eyes("13_left.jpg", "13_right.jpg", "M1_20260104_OD.jpg", "M1_20260104_OS.jpg", "M1_20270104_OD_1.jpg")
    assert grouped("name", tmp_path, *files, file("notes.txt", "clutter", DR), *eyes("IMG_1.jpg")) == {
        "13": "no_referral",
        "M1 2026-01-04": "no_referral",
        "M1 2027-01-04": "cannot_assess",
        "IMG_1.jpg": "cannot_assess",
    }


def test_one_number_in_two_clinics_is_two_people(tmp_path):
    assert grouped("name", tmp_path, *eyes("north/13_left", "south/13_right", "left/14.png", "right/14.png")) == {
        "north/13": "cannot_assess",
        "south/13": "cannot_assess",
        "14": "no_referral",
    }


@pytest.mark.parametrize("days", [("2026-01-25", "2027-01-04"), ("20260125", "20270104"), ("25.01.2026", "04.01.2027")])
def test_folders_of_days_hold_folders_of_people(days, tmp_path):
    files = file(f"{days[0]}/A/1"), file(f"{days[1]}/A/1", "blurred"), file(f"{days[1]}/B/1", "sick")
    assert grouped("folder", tmp_path, *files) == {
        "A 2026-01-25": "no_referral",
        "A 2027-01-04": "cannot_assess",
        "B 2027-01-04": "refer",
    }


def test_ids_that_look_like_dates_stay_ids(tmp_path):
    found = grouped("folder", tmp_path, file("20240101/a"), file("20240102/DICOM/a", "sick"))
    assert found == {"20240101": "no_referral", "20240102": "refer"}


def test_a_person_without_an_image_gets_a_row(tmp_path):
    files = file("A/1"), file("B/Thumbs.db", "clutter"), file("__MACOSX/._1", "clutter")
    assert grouped("folder", tmp_path, *files, empty=["C/"]) == {
        "A": "no_referral",
        "B": "cannot_assess",
        "C": "cannot_assess",
    }


def test_other_peoples_pictures_do_not_join_a_dicom_patient_but_an_unread_file_does(tmp_path):
    files = file("1", patient="P1"), file("a.jpg", "sick"), file("b.jpg", "sick")
    assert grouped("dicom", tmp_path, *files) == {"P1": "no_referral", "a.jpg": "refer", "b.jpg": "refer"}
    files = file("x/DICOM/1", patient="P1"), file("x/film.pdf", "unread"), file("y/1", patient="P2")
    assert grouped("dicom", tmp_path, *files) == {"P1": "cannot_assess", "P2": "no_referral"}


@pytest.mark.parametrize(("undated", "today"), [("well", "cannot_assess"), ("sick", "refer")])
def test_an_undated_file_counts_towards_the_latest_visit_and_never_clears_it(undated, today, tmp_path):
    files = file("A/1", day="2026-01-04"), file("A/2", "blurred", day="2027-01-04"), file("A/3.jpg", undated)
    assert grouped("folder", tmp_path, *files) == {"A 2026-01-04": "no_referral", "A 2027-01-04": today}


def test_a_table_gives_people_days_and_eyes(tmp_path):
    table = tmp_path / "people.csv"
    table.write_text(
        "Image;Patient ID;Eye;Date\na;1;OS;25/01/2026\nb;1;right eye;25/01/2026\nc;1;L;04/01/2027\n"
        "d;2;left;04/01/2027\ngone;2;right;04/01/2027\n;3;;\n"
    )
    assert grouped(table, tmp_path, *eyes("a.png", "b.png", "c.png", "d.png")) == {
        "1 2026-01-25": "no_referral",
        "1 2027-01-04": "cannot_assess",
        "2 2027-01-04": "cannot_assess",
        "3": "cannot_assess",
    }


@pytest.mark.parametrize("rest", ["b.png,,", "a.png,2,", "b.png,2,soon"])
def test_a_row_that_cannot_be_placed_is_named(rest, tmp_path):
    (tmp_path / "people.csv").write_text(f"file,person,date\na.png,1,2027-01-04\n{rest}\n")
    with pytest.raises(ScreeningError, match="line 3"):
        grouped(tmp_path / "people.csv", tmp_path, file("a.png"), file("b.png"))


def test_a_grouping_that_does_not_fit_says_so_before_anything_is_scored(tmp_path):
    for name in ("day/13_left.jpg", "day/13_right.jpg", "day/14_left.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert "may be of several people" in preview(tmp_path, "folder").doubts[0]
    assert "does not fit the folder" in preview(tmp_path, "dicom").doubts[0]
    by_name = preview(tmp_path, "name")
    assert (by_name.doubts, [person for person, _ in by_name.visits]) == ([], ["13", "14"])


@pytest.mark.parametrize("task", [TB, DR])
def test_the_awkward_visits(task, data, tmp_path):
    spec = importlib.util.spec_from_file_location("awkward", data.parent / "awkward_files.py")
    spec.loader.exec_module(awkward := importlib.util.module_from_spec(spec))
    films = [sorted(data.glob(f"shenzhen/CXR_png/*_{label}.*"))[number] for label, number in ((0, 14), (1, 81))]
    pair = [data / f"odir/preprocessed_images/2465_{side}.webp" for side in ("left", "right")]
    images = [
        awkward.Image.open(path).convert("L" if task == TB else "RGB") for path in (films if task == TB else pair)
    ]
    right = {}
    for decision, cases in (awkward.chest_visits if task == TB else awkward.eye_visits)(*images).items():
        for case, files in cases.items():
            right[case] = "refer" if case == "zip-beside" else decision  # the archive is opened
            for name, content in files.items():
                awkward.put(tmp_path / "in" / case / name, content)
    score_folder(tmp_path / "in", [Screener.open(task)], tmp_path / "out.csv", people="folder")
    latest = {row["person"]: row["decision"] for row in rows(tmp_path / "out.people.csv")}
    assert latest == right
