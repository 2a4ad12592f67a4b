"""The Profiles, Threshold, Calibrate and Evaluate tabs, used clumsily."""

import zipfile

import pytest
from browsing import choose, open_tab, press
from helpers import made_up_site
from playwright.sync_api import expect
from simulated import TB, confirm, screened

from screening import ScreeningError, home
from screening.app.calibrate_tab import Session
from screening.profiles import store
from screening.register import Register

RELEASED = "tuberculosis-chest-cnn"


@pytest.fixture(autouse=True)
def fresh(app_store):
    (home.folder("settings") / "active.json").unlink(missing_ok=True)
    with Register().writing() as connection:
        connection.execute("DELETE FROM people")


def box(page, label):
    return page.get_by_label(label).filter(visible=True)


def test_calibrate_from_the_register(page):
    truth = screened(200)
    status, review = page.locator("#calibrate-status"), page.locator("#calibration")
    open_tab(page, "Models", "Calibrate")
    press(page, "Calibrate")
    expect(review.locator(".problem")).to_contain_text("has a confirmed result")
    expect(review.locator(".problem")).to_be_in_viewport()

    confirm(truth[truth.referred])
    press(page, "Calibrate")
    expect(review).to_contain_text("no sensitivity can be claimed")
    expect(page.get_by_role("button", name="Use ")).to_be_hidden()

    confirm(truth[~truth.referred])
    press(page, "Model, target and labels ▼")
    box(page, "Target, %").fill("0.9")
    press(page, "Calibrate")
    expect(review.locator(".guarantee")).to_contain_text("at least 90 of every 100 cases")
    expect(review.locator(".guarantee")).to_be_in_viewport()
    for wrong in ("150", ""):
        box(page, "Threshold, %").fill(wrong)
        press(page, "Use the new profile")
        expect(status).to_contain_text("above 0% and below 100%")
        press(page, "Restore the fitted threshold")
        expect(status).to_be_empty()
    assert store.active_name(TB) == RELEASED

    press(page, "Use the new profile")
    expect(status).to_contain_text("now uses")
    assert store.resolve(TB).operating_point.confidence == 0.95
    box(page, "Threshold, %").fill("")
    box(page, "Threshold, %").press_sequentially("25")
    page.get_by_role("button", name="Use ").click()
    expect(status).to_contain_text("a threshold of 25.0%")
    assert (store.resolve(TB).threshold, store.resolve(TB).operating_point.confidence) == (0.25, None)

    store.roll_back(TB)
    page.get_by_role("button", name="Use ").click()
    expect(status).to_contain_text("has changed since this review")
    choose(page, "Task", "Eye: Glaucoma")
    expect(page.get_by_role("button", name="Use ")).to_be_hidden()
    expect(review).to_contain_text("Nothing changes until you accept it")


def test_use_after_a_restart_says_that_the_review_is_gone():
    with pytest.raises(ScreeningError, match="Calibrate again"):
        Session().proposal(TB, 25)


def test_a_threshold_from_capacity_then_the_profiles(page, tmp_path):
    truth = screened(200)
    status, review = page.locator("#threshold-status"), page.locator("#threshold-review")
    open_tab(page, "Models", "Threshold")
    expect(review).to_contain_text("Referred, of 200 visits")
    box(page, "People we can refer").fill("40")
    press(page, "Show the effect")
    expect(review).to_contain_text("expected to miss roughly")
    confirm(truth)
    box(page, "People we can refer").fill("30")
    box(page, "Cost of one test").fill("10")
    press(page, "Use this threshold")
    expect(status).to_contain_text("Nothing was changed")
    expect(review).to_contain_text("Cost per case")
    assert store.active_name(TB) == RELEASED
    press(page, "Use this threshold")
    expect(status).to_contain_text("now uses")
    active = store.resolve(TB)
    assert (truth.probability >= active.threshold).sum() == 30

    status = page.locator("#profiles-status")
    open_tab(page, "Profiles")
    expect(page.locator("#profile-list label").first).to_contain_text(f"{active.date}, chest-cnn, threshold")
    expect(page.locator("#card")).to_contain_text("set to refer 15% of visits")
    with page.expect_download() as download:
        press(page, "Export")
    with page.expect_file_chooser() as chooser:
        press(page, "Import")
    chooser.value.set_files(download.value.path())
    expect(status).to_contain_text("already in use")
    store.files()[active.name].unlink()
    open_tab(page, "Threshold", "Profiles")
    expect(status).to_contain_text("is missing")
    press(page, "Roll back")
    expect(status).to_contain_text(f"Rolled back to {RELEASED}")


def test_evaluate_a_folder_with_a_table(page, tmp_path):
    folder = made_up_site(tmp_path / "site", 6)
    rows = [f"{number},{'<b>malade' if number < 6 else 'no'},{number % 5}" for number in range(12)]
    (tmp_path / "t.csv").write_text("\n".join(["file,result,vendor score", *rows]))
    report = page.locator("#evaluation")
    open_tab(page, "Models", "Evaluate")
    choose(page, "Task", "Eye: Diabetic retinopathy")
    expect(page.locator("#contenders")).to_contain_text(store.default_name("diabetic-retinopathy"))
    choose(page, "Results come from", "a table of results")
    box(page, "Folder of images with known results").first.fill(str(folder))
    page.locator("#evaluate-table input[type=file]").set_input_files(tmp_path / "t.csv")
    expect(page.locator("#evaluate-table .file-preview")).to_be_visible()
    press(page, "Evaluate")
    expect(report).to_contain_text("not understood: '<b>malade' (6)")
    press(page, "Labels and scores ▼")
    box(page, "Other labels that mean positive").fill("<b>malade")
    press(page, "Evaluate")
    expect(report).to_contain_text("12 people, 6 of them positive")
    expect(report).to_contain_text("vendor score")
    expect(report.locator("h2")).to_be_in_viewport()
    with page.expect_download() as download:
        press(page, "Download the report and its tables")
    assert {"report.html", "results.csv", "predictions.csv"} < set(zipfile.ZipFile(download.value.path()).namelist())
