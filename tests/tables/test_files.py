import openpyxl
import pytest

from screening import ScreeningError
from screening.tables import matching
from screening.tables.files import read_file_table
from screening.tables.matching import Files
from screening.tables.reading import PERSON, SIDE

WELL, SICK = "films/0098.png", "films/1000.png"


def listed(path, names=(WELL, SICK)):
    """Each row's person, then its files. An absent one is in brackets."""
    table = read_file_table(path, Files(path.parent, names))
    person = table.column(PERSON)
    return [[row[person], *("+".join(one.found) or f"[{one.cell}]" for one in table.listed(row))] for row in table.rows]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("person,file,file 2\nA,0098.png,1000.png\n", [["A", WELL, SICK]]),
        ("person,file,second file\nA,98,55\n", [["A", WELL, "[55]"]]),
        ("person,file,file\nA,98,1000\n", [["A", WELL, SICK]]),
        ("person,file,retake\nA,98,1000.png\nB,,x.png\n", [["A", WELL, SICK], ["B", "[x.png]"]]),
        ("person,file\nA,0098.png,1000.png\n", [["A", WELL, SICK]]),
        ("person,left eye,right eye\nA,98,1000\n", [["A", WELL, SICK]]),
        ("person,files\nA,0098.png; 1000.png; x.png\n", [["A", WELL, SICK, "[x.png]"]]),
        ("file,person\n0098.png,A\n,B\n1000.png,C\n", [["A", WELL], ["B"], ["C", SICK]]),
        ("file,person\n,B\nlost,C\n1000.png,D\n", [["B"], ["C", "[lost]"], ["D", SICK]]),
        ("xray,person\n,B\nlost,C\n1000.png,D\n", [["B"], ["C", "[lost]"], ["D", SICK]]),
        ("file,person\n98,A\n1000.0,B\n", [["A", WELL], ["B", SICK]]),
        ('file;person\n="0098";A\n1.000;B\n', [["A", WELL], ["B", SICK]]),
        ("Batch,98\nperson,file\nA,1000\nB,98\n", [["A", SICK], ["B", WELL]]),
        ("person,file,age\nA,1000,98\n", [["A", SICK]]),
        ("patient id,result\n98,no\n", [["98", WELL]]),
        ("0098.png,no\n1000.png,yes\n", [["", WELL], ["", SICK]]),
    ],
)
def test_no_row_or_file_is_lost(tmp_path, text, rows):
    (tmp_path / "t.csv").write_text(text)
    assert listed(tmp_path / "t.csv") == rows


def test_a_side_is_no_file_and_any_heading_may_name_one(tmp_path):
    (tmp_path / "t.csv").write_text("person,file,side,again\nA,A/left.jpg,left,IM1\nA,A/right.jpg,right,\n")
    table = read_file_table(tmp_path / "t.csv", Files(tmp_path, ["A/left.jpg", "A/right.jpg", "IM1"]))
    assert (table.file_columns, table.column(SIDE)) == (["file", "again"], "side")


def test_columns_of_numbers_are_not_guessed_between(tmp_path):
    (tmp_path / "t.csv").write_text("person,xray\n98,1000\n1000,98\n")
    with pytest.raises(ScreeningError, match="person, xray"):
        listed(tmp_path / "t.csv")


def test_a_sheet_for_each_month(tmp_path):
    book = openpyxl.Workbook()
    sheets = {
        "Totals": [["Month", "People"], ["January", 98]],
        "January": [["file", "person"], [98, "A"]],
        "February": [["Our clinic"], ["Person", "File"], ["B", 1000]],
        "March": [["file", "person"], ["lost.png", "C"]],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert listed(tmp_path / "t.xlsx") == [["A", WELL], ["B", SICK], ["C", "[lost.png]"]]
    assert read_file_table(tmp_path / "t.xlsx", Files(tmp_path, [WELL, SICK])).unread == ["Totals"]


def test_what_a_cell_matches(tmp_path):
    files = Files(tmp_path / "in", ["a/x.png", "b/a/x.png", "x.jpg", "07.png", "007.png", "5.png", "Y.HEIC"])
    assert files.matching("C:\\old\\b\\a\\X.PNG") == ["b/a/x.png"]
    assert files.matching("a\\x") == ["a/x.png"]
    assert files.matching("in/x") == ["x.jpg"]
    assert files.matching("y") == ["Y.HEIC"]
    assert files.matching("7") == ["07.png", "007.png"]
    assert files.matching("005") == files.matching("c/x.png") == files.matching("") == []


def test_work_grows_in_step_with_files_of_one_name(tmp_path, monkeypatch):
    calls, parts = [], matching._parts
    monkeypatch.setattr(matching, "_parts", lambda name: calls.append(name) or parts(name))
    (tmp_path / "t.csv").write_text("file,person\n" + "".join(f"p{n}\\IM0001.jpg,P{n}\n" for n in range(1000)))
    names = [f"p{n}/IM0001.jpg" for n in range(1000)]
    assert listed(tmp_path / "t.csv", names) == [[f"P{n}", name] for n, name in enumerate(names)]
    assert len(calls) < 30 * len(names)
