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


@pytest.mark.parametrize(
    ("task", "positive", "negative"),
    [
        ("tuberculosis", "MTB DETECTED;1+;Scanty;positif;TB positive;TB cases;Trace", "MTB NOT DETECTED;Négatif;No TB"),
        ("pneumonia", "Pneumonia cases;pneumonia_positive;PNEUMONIA", "Normal chest X-rays;controls;No pneumonia"),
        ("glaucoma", "Glaucoma positive;Glaucoma: yes", "Glaucoma negative;Healthy eyes"),
    ],
)
def test_labels_in_a_clinics_own_words(task, positive, negative):
    expected = dict.fromkeys(positive.split(";"), SICK) | dict.fromkeys(negative.split(";"), WELL)
    assert words(task).meanings(expected) == expected


def test_what_is_not_a_label():
    assert words("glaucoma").meanings(["MTB DETECTED", "patient 1", "glaucoma suspect", "not glaucoma?", "low"]) == {}


def test_unknown_labels_are_named_and_can_be_explained(folder):
    found = labels(folder, "file,label\na,malade\n17,no\nBé,INVALID\n")
    assert "'malade' (1)" in found.question
    assert found.left_out["Rows with no valid result"] == ["line 4: Bé 'INVALID'"]
    found = read_labels(folder, words("tuberculosis", Malade=True), folder.parent / "t.csv")
    assert (found.by_file, found.question) == ({"a.png": SICK, "17.dcm": WELL}, "")
    with pytest.raises(ScreeningError, match="not understood: 'sub'"):
        read_labels(folder, words("tuberculosis"))


@pytest.mark.parametrize(
    "people",
    [
        "positive/001.png; negative/001.png",
        "positive/001/a.png + positive/001/b.png; negative/001/a.png",
        "positive/001_left.png + positive/001_right.png; negative/001_left.png + negative/001_right.png",
        "positive/13_left.png + negative/13_right.png; negative/14_left.png",
        "positive/p1/left.png + negative/p1/right.png; negative/p2/right.png",
        "positive/left/13.png + positive/right/13.png; positive/left/14.png",
        "positive/March/a.png; positive/March/b.png; negative/March/a.png",
        "negative/2027-01/c.png; negative/2027-01/d.png",
        "2027-01/positive/1.png; 2027-02/positive/1.png; 2027-02/negative/1.png",
        "positive/Jan 2027/p1/a.png + positive/Jan 2027/p1/b.png; positive/Jan 2027/p2/a.png",
        "positive/van/1_left.png + positive/van/1_right.png; positive/van/2_left.png",
        "; ".join(f"positive/van/{number}.png" for number in range(20)),
    ],
)
def test_who_is_who_in_class_folders(people, tmp_path):
    expected = [files.split(" + ") for files in people.split("; ")]
    for name in set().union(*expected):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = people_by_layout(read_labels(tmp_path, words("glaucoma")).class_folders)
    groups = [[name for name in found if found[name] == person] for person in set(found.values())]
    assert sorted(map(sorted, groups)) == sorted(map(sorted, expected))
