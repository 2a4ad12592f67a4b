import csv
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from screening import ScreeningError
from screening.tables.dates import read_dates
from screening.tables.matching import Identifiers
from screening.tables.reading import PERSON, read_table


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", PERSON, **options)

    return read


@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([[], [["Laboratory export, March"], []], [["Printed", "today"]], [["Patient"]], [["sep=;"]]]),
    st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=20).map("<{}>".format),
)
def test_any_text_comes_back_as_typed(tmp_path, separator, encoding, title, note):
    grid = [
        *title,
        ["Patient No.", "Result", "Note"],
        ["007", "1,5", note],
        [],
        ["", "", ""],
        ["8", "no", "two\nlines"],
    ]
    with (tmp_path / "t.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(grid)
    table = read_table(tmp_path / "t.csv", PERSON)
    assert table.column(PERSON) == "Patient No."
    assert [[row[name] for name in table.header] for row in table.rows] == [grid[-4], grid[-1]]
    assert [row.line for row in table.rows] == [len(title) + 2, len(title) + 5]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["done ✅", "Person 1"]),
        ("cp1252", ["François Müller", "João Conceição"]),
        ("cp1250", ["Dvořák Jiří", "Růžena Černá"]),
        ("cp1254", ["Şükrü Yılmaz", "Ayşe Çağlar"]),  # noqa: RUF001
        ("cp1251", ["Иванова Мария", "Пётр Кузнецов"]),
        ("cp932", ["山田 花子", "さとう たろう"]),
        ("gbk", ["王小明", "李华"]),
    ],
)
def test_excel_from_any_country(table, encoding, names):
    assert table("person;result\n" + "".join(f"{name};yes\n" for name in names), encoding).values("person") == names


@pytest.mark.parametrize(
    "rows",
    ['A,"cough\nB,again\n', 'A,"cough\nB,"again\n', 'A,"cough\nB,grew 2"\nC,no\n', '"A,cough', 'A,"cough\nB\n'],
)
def test_an_open_quotation_mark_hides_no_row(table, rows):
    with pytest.raises(ScreeningError, match=r"Line 3 of t\.csv opens a quotation mark"):
        table("person,note\nZ,fine\n" + rows)


def test_every_sheet_is_read_or_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "About"
    book.active.append(["Made by the laboratory"])
    months = {
        "January": [["Results"], ["Patient ID", "Date"], [98, date(2027, 1, 2)], [None, datetime(2027, 1, 3, 9, 30)]],
        "February": [["date", "PATIENT_ID", "Note"], [date(2027, 2, 1), "0099", 1.5]],
        "March": [],
    }
    for name, rows in months.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["January"].merge_cells("A3:A4")
    book.save(tmp_path / "t.xlsx")
    table = read_table((tmp_path / "t.xlsx").rename(tmp_path / "misnamed.csv"), PERSON)
    assert [[row[name] for name in table.header] for row in table.rows] == [
        ["98", "2027-01-02", ""],
        ["98", "2027-01-03 09:30:00", ""],
        ["0099", "2027-02-01", "1.5"],
    ]
    assert table.rows[2].place == "line 2 of the sheet 'February'"
    assert table.unread == ["About"] and "'About'" in table.notice


def test_a_second_header_may_change_the_order(table):
    found = table("person,result\nA,yes\n\nResult,Person\nno,B\n")
    assert [(row["person"], row["result"]) for row in found.rows] == [("A", "yes"), ("B", "no")]


def test_a_doubtful_column_must_be_chosen(table):
    with pytest.raises(ScreeningError, match="from: result, result column 3"):
        table("person,result,result\nA,yes,no\n").column("result", role="result")
    assert table("Title\nLab ref,result\n7,yes\n", chosen="lab REF").values("Lab ref") == ["7"]
    assert table("who,result\n7,yes\n").column(PERSON) is None


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"PK\3\4x", "damaged"), (b"\x89PNG\0\0\1", "not a t")])
def test_what_is_no_table_is_refused(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(ScreeningError, match=cause):
        read_table(tmp_path / "t.csv", PERSON)


@pytest.mark.parametrize(
    "cell", ["2027-02-03", "2027/2/3 10:00", "20270203", "3 Feb 2027", "February 3, 2027", "03-Feb-27", "46421"]
)
def test_a_date_that_is_clear_by_itself(table, cell):
    assert read_dates(table(f"person;day\nA;{cell}\nB;soon\nC;March 2027\n"), "day") == {cell: "2027-02-03"}


def test_day_and_month_are_never_guessed(table):
    text = "person,day\nA,01/02/2027\nB,{}\n"
    assert read_dates(table(text.format("25/01/27")), "day")["01/02/2027"] == "2027-02-01"
    assert read_dates(table(text.format("1/25/2027 9:00")), "day")["01/02/2027"] == "2027-01-02"
    assert read_dates(table(text.format("")), "day", "day-first") == {"01/02/2027": "2027-02-01"}
    for others in ("02/02/2027", "25/01/2027\nC,01/25/2027"):
        with pytest.raises(ScreeningError, match=r"line 2.*01 February 2027 or 02 January 2027"):
            read_dates(table(text.format(others)), "day")


def test_ids_that_became_numbers():
    known = Identifiers(["0098", "1000", "07", "007", "TB-12", "120000000000", "5"])
    cells = ["98", "1000.0", "1,000", "7", "007", "tb-12", "1.2E+11", "05"]
    assert list(map(known.matching, cells)) == [["0098"], ["1000"], ["1000"], ["07", "007"], ["007"], ["TB-12"], [], []]


def test_an_opendocument_sheet(tmp_path):
    office, row = "urn:oasis:names:tc:opendocument:xmlns", "<table:table-row>{}</table:table-row>"
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    spaces = " ".join(f'xmlns:{name}="{office}:{name}:1.0"' for name in ("office", "table", "text"))
    rows = row.format(cell.format("person")) + row.format(cell.format("A"))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(tmp_path / "t.ods", PERSON).values("person") == ["A"]
