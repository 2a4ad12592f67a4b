import csv

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from screening import ScreeningError, tasks
from screening.calibration.labels import Columns, read_labels
from screening.calibration.layout import people_by_layout
from screening.calibration.vocabulary import Label, Vocabulary

SICK, WELL = Label(True, 1), Label(False, 0)


def words(task, **explained):
    return Vocabulary(tasks.load(task), explained)


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "sub/Bé.JPG", "1.2.840.3", "17.dcm"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).touch()
    return tmp_path / "in"


def labels(folder, text, task="tuberculosis", **columns):
    (folder.parent / "t.csv").write_text(text, encoding="utf-8")
    return read_labels(folder, words(task), folder.parent / "t.csv", Columns(**columns))


@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([str, str.upper, str.lower]),
    st.sampled_from([("yes", "no"), ("1", "0"), ("1.0", "0.0"), ("Positive", "Negative"), ("TB", "normal")]),
    st.sampled_from([[], [["Clinic export, March"], []], [["Exported", "today"]]]),
    st.sampled_from(["sub/Bé.JPG", "bé", "Bé.png", "C:\\x\\sub\\Bé.jpg"]),
)
def test_a_table_as_people_save_it(folder, separator, encoding, case, texts, title, name):
    grid = [
        *title,
        ["File name", "Result", "Sex"],
        ["a", texts[0], "F"],
        [],
        ["", "", ""],
        [name, texts[1], "M"],
        ["1.2.840.3", f" {texts[0]} ", ""],
    ]
    with (folder.parent / "t.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([case(cell) for cell in row] for row in grid)
    found = read_labels(folder, words("tuberculosis"), folder.parent / "t.csv")
    assert found.by_file == {"a.png": SICK, "sub/Bé.JPG": WELL, "1.2.840.3": SICK}
    assert found.left_out == {"Files with no row": ["17.dcm"]}


def test_a_workbook_with_a_cover_sheet_and_numbers(folder):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet()
    for row in (["Results"], [], ["Patient ID", "Image", "TB"], [5, 17, True], [5, "a", 0]):
        sheet.append(row)
    book.save(folder.parent / "t.xlsx")
    found = read_labels(folder, words("tuberculosis"), folder.parent / "t.xlsx")
    assert (found.by_file, set(found.people.values())) == ({"17.dcm": SICK, "a.png": WELL}, {"5"})


def test_doubtful_rows_are_listed_and_not_guessed(folder):
    (folder / "sub" / "17.dcm").touch()
    found = labels(folder, "file,label\nmissing,yes\na,yes\na,no\nBé,maybe\n17,no\nother/1.2.840.3,no\n1.2.840.3,no\n")
    assert found.by_file == {"1.2.840.3": WELL}
    assert found.left_out["Conflicting labels"] == ["a.png"]
    assert found.left_out["Unknown labels"] == ["line 5: Bé 'maybe'"]
    assert found.left_out["Names that match several files"] == ["line 6: 17"]
    assert found.left_out["Rows that match no file"] == ["line 2: missing", "line 7: other/1.2.840.3"]


def test_an_ambiguous_column_must_be_chosen(folder):
    text = "file,first result,final result\na,no,yes\n"
    with pytest.raises(ScreeningError, match="first result, final result"):
        labels(folder, text)
    assert labels(folder, text, label="Final Result").by_file == {"a.png": SICK}


def test_no_header(folder):
    assert labels(folder, "a,yes\n17,no\n").by_file == {"a.png": SICK, "17.dcm": WELL}


def test_one_is_positive_unless_it_is_a_grade(folder):
    task = "diabetic-retinopathy"
    assert labels(folder, "file,label\na,1\n17,0\n", task).by_file["a.png"] == Label(True, None)
    assert labels(folder, "file,label\na,1\n17,3\n", task).by_file["a.png"] == Label(False, 1)
    assert labels(folder, "file,grade\na,1\n17,0\n", task).by_file["a.png"] == Label(False, 1)


def test_class_folders(tmp_path):
    for name in ("No_DR/a", "Severe/p1/1/b", "POSITIVE/c", "unsure/d", "negative/severe/e"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    found = read_labels(tmp_path, words("diabetic-retinopathy"))
    assert found.by_file == {"No_DR/a": WELL, "Severe/p1/1/b": Label(True, 3), "POSITIVE/c": Label(True, None)}
    assert found.left_out == {
        "Conflicting labels": ["negative/severe/e"],
        "Files outside any class folder": ["unsure/d"],
    }


def test_another_columns_results_are_not_taken_for_the_label(folder):
    with pytest.raises(ScreeningError, match="HIV status, GeneXpert"):
        labels(folder, "file,HIV status,GeneXpert\na,negative,positive\n")
    assert labels(folder, "file,HIV status,TB result\na,-,+\n17,+,-\n").by_file == {"a.png": SICK, "17.dcm": WELL}
    assert labels(folder, "file,decision,probability,grade,Xpert\na,no_referral,0.1,normal,yes\n").by_file == {
        "a.png": SICK
    }


def test_serial_numbers_are_not_taken_for_file_names(folder):
    for number in (1, 2, 3):
        (folder / f"{number}.png").touch()
    assert labels(folder, "No,Image,Result\n1,3,yes\n2,1,no\n3,9,no\n").by_file == {"3.png": SICK, "1.png": WELL}


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Иванова Мария"), ("cp932", "山田 花子"), ("gbk", "王小明")])
def test_excel_from_other_countries(folder, encoding, name):
    (folder.parent / "t.csv").write_text(f"file;result;note\na;yes;{name}\n17;no;{name}\n", encoding=encoding)
    found = read_labels(folder, words("tuberculosis"), folder.parent / "t.csv")
    assert (found.by_file, found.extras["a.png"]) == ({"a.png": SICK, "17.dcm": WELL}, {"note": name})


def test_two_eyes_in_two_class_folders_are_one_person(tmp_path):
    for name in ("negative/13_left.jpg", "positive/13_right.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    first, second = read_labels(tmp_path, words("glaucoma")).people.values()
    assert first == second
