import pytest
from browsing import choose, open_tab, press
from helpers import rows
from made_up_visits import ago, confirmed, visit
from playwright.sync_api import expect

from screening import settings
from screening.core.header import Header
from screening.register import Register


@pytest.fixture(autouse=True)
def empty_register(app_store):
    Register().query("DELETE FROM people")


def upload(page, path, *lines):
    path.write_text("\n".join(lines), encoding="utf-8")
    if (clear := page.locator("#results-table").get_by_role("button", name="Clear")).is_visible():
        clear.click()
    page.locator("#results-table input[type=file]").set_input_files(path)


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path()


def test_a_table_is_shown_explained_and_recorded_once(page, tmp_path):
    visits = [visit(person, "2024-02-01") for person in ("0098", "B", "C")]
    summary, record = page.locator("#import-summary"), page.get_by_role("button", name="Record these results")
    open_tab(page, "Results")
    lines = ("98,01/02/2024,Trace", "B,02/02/2024,TT", "C,02/02/2024,neg", "<b>X</b>,03/02/2024,2+")
    upload(page, tmp_path / "lab.csv", "Patient ID,Date,Result", *lines)
    expect(summary).to_contain_text("could be")
    expect(record).to_be_disabled()
    page.get_by_label("1 February").check()
    expect(summary).to_contain_text("It is not known what 'TT' means.")
    expect(summary).to_contain_text("<b>X</b>")
    page.get_by_label("Positive", exact=True).filter(visible=True).check()
    press(page, "Remember this")
    expect(summary).to_contain_text("New results in this table: 3 (2 positive, 1 negative")
    assert [confirmed(one) for one in visits] == ["", "", ""]
    record.dblclick()
    expect(summary).to_contain_text("New results recorded: 3")
    expect(record).to_be_disabled()
    assert [confirmed(one) for one in visits] == ["positive", "positive", "negative"]
    assert [row["person"] for row in rows(downloaded(page, "Download the rows to see to"))] == ["<b>X</b>"]

    upload(page, tmp_path / "next.csv", "Patient ID,Date,Result", "C,03/04/2024,pos")
    expect(summary).to_contain_text("next.csv, line 2, the date '03/04/2024' could be")


def test_the_lists_lead_to_the_visit(page):
    visit("WAITS", ago(3), name="Okafor Grace")
    visit("DUE", ago(400), "no_referral")
    visit("SOON", ago(350), "no_referral")
    open_tab(page, "Results", "Recall")
    expect(page.locator("#recall a")).to_have_text(["DUE"])
    page.get_by_label("Within 30 days").check()
    expect(page.locator("#recall a")).to_have_text(["DUE", "SOON"])
    open_tab(page, "Awaiting a result")
    expect(page.locator("#awaiting a")).to_have_text(["WAITS"])
    (row,) = rows(downloaded(page, "Download the list"))
    assert (row["person"], row["days_waiting"], "name" in row) == ("WAITS", "3", False)
    page.locator("#awaiting a").click()
    expect(page.locator("#worklist")).to_be_visible()
    expect(page.locator("#worklist")).to_contain_text("WAITS")


def test_the_report_and_the_audit_share(page):
    visit("A", "2024-03-05")
    visit("B", "2024-03-20", "cannot_assess", header=Header(operator="Mensah"))
    open_tab(page, "Results", "Report")
    press(page, "Make the report")
    expect(page.frame_locator("#programme-report iframe").locator("body")).to_contain_text("2 visits of 2 people")
    expect(page.locator("#programme-report")).to_contain_text("#1 Mensah")
    assert "Mensah" not in downloaded(page, "Download the page").read_text(encoding="utf-8")
    assert rows(downloaded(page, "Download the CSV"))[0]["referred"] == "1"
    page.evaluate(
        "() => { document.querySelector('#programme-report iframe').contentWindow.print = () => window.printed = true }"
    )
    press(page, "Print")
    page.wait_for_function("window.printed === true")
    choose(page, "Task", "Chest: Pneumonia")
    expect(page.locator("#programme-report iframe")).to_have_count(0)
    press(page, "Make the report")
    expect(page.locator("#programme-report")).to_contain_text("no visit")
    expect(page.get_by_role("button", name="Download the CSV")).to_be_hidden()

    open_tab(page, "Audit")
    expect(page.locator("#audit")).to_contain_text("no cleared person is picked")
    page.get_by_label("Cleared people to pick").fill("5")
    press(page, "Save")
    expect(page.locator("#audit")).to_contain_text("about 50 are picked")
    assert settings.load().audit_share == 0.05
