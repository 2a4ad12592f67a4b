"""The app in a real browser. SCREENING_PROGRAM may name a bundle's program to test in place of this checkout."""

import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from helpers import EYE, FILM, FILM_FILE, dicom, made_up_site, rows, save
from playwright.sync_api import expect, sync_playwright
from pydicom import uid

from screening.profiles import store
from screening.reports import percent

PROGRAM = (
    [os.environ["SCREENING_PROGRAM"]] if "SCREENING_PROGRAM" in os.environ else [sys.executable, "-m", "screening"]
)
expect.set_options(timeout=30_000)


@contextmanager
def running(home, port=None):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = port or spare.getsockname()[1]
    inherited = {} if "SCREENING_PROGRAM" in os.environ else os.environ
    environment = {**inherited, "SCREENING_HOME": str(home), "GRADIO_ALLOWED_PATHS": str(FILM_FILE.parent)}
    with subprocess.Popen(
        [*PROGRAM, "app", "--no-browser", "--port", str(port)], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline().strip() == f"Screening is running at http://127.0.0.1:{port}/"
            yield process, port
        finally:
            process.kill()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    home = tmp_path_factory.mktemp("app")
    with running(home) as (_, port):
        yield home, port


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser, app):
    """Every test also checks that the page asked for nothing beyond the app."""
    page, requests, address = (
        browser.new_page(viewport={"width": 1366, "height": 768}),
        [],
        f"http://127.0.0.1:{app[1]}/",
    )
    page.set_default_timeout(30_000)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []


def drop(page, *files):
    page.locator("#upload input[type=file]").set_input_files(files)
    expect(page.locator("#result .slip:not(.stale)")).to_contain_text(files[0].name)


def choose(page, label, option):
    page.get_by_label(label, exact=True).filter(visible=True).click()
    page.get_by_role("option", name=option).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).filter(visible=True).click()


def test_a_compressed_dicom_gives_a_decision_an_overlay_and_one_printed_page(page, app, tb, tmp_path):
    deep = FILM.astype(np.uint16) * 16
    for file in (
        dicom(tmp_path / "IM0001", deep, bits=12, syntax=uid.JPEGLSLossless),
        save(tmp_path / "deep.png", deep),
    ):
        drop(page, file)
        expect(page.locator("#result .score")).to_contain_text(percent(tb.score(file).probability))
        expect(page.locator("#result h2")).to_contain_text(
            "Refer" if tb.score(file).decision == "refer" else "No referral"
        )
    page.get_by_label("Heat map opacity").fill("0.25")
    expect(page.get_by_alt_text("Heat map overlay")).to_have_css("opacity", "0.25")
    assert [path for path in (app[0] / "running").rglob("*") if path.name in ("IM0001", "deep.png")] == []
    page.evaluate("window.print = () => {}")
    press(page, "Print")
    expect(page.locator("#printed")).to_contain_text(tb.profile.label)
    page.emulate_media(media="print")
    expect(page.locator("#masthead")).to_be_hidden()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_two_eyes_give_one_result_and_a_bad_file_replaces_the_last(page, tmp_path):
    choose(page, "Task", "Eye: Diabetic retinopathy")
    drop(page, save(tmp_path / "a.png", EYE), save(tmp_path / "b.png", EYE[:, ::-1]))
    expect(page.locator("#result h2")).to_contain_text("No referral")
    for name in "ab":
        drawn = page.locator("#result .slip").get_attribute("data-drawn")
        page.get_by_label(f"Which eye {name}.png shows").select_option("left")
        expect(page.locator("#result .slip")).not_to_have_attribute("data-drawn", drawn)
    expect(page.locator("#result .verdict")).to_contain_text("no assessable image of the right eye")
    (tmp_path / "empty.png").touch()
    drop(page, tmp_path / "empty.png")
    expect(page.locator("#result h2")).to_contain_text("Cannot assess")


def test_the_keyboard_alone_gives_a_result_and_leaves_no_list_open(page):
    expect(page.locator("#result")).to_contain_text("Choose a task")
    page.get_by_label("Task", exact=True).filter(visible=True).focus()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#result .verdict")).to_contain_text("example-film.jpg")
    expect(page.get_by_role("listbox")).to_have_count(0)


def test_a_model_without_a_profile_gives_no_decision(page):
    press(page, "Example film")
    expect(page.locator("#result .verdict")).to_be_visible()
    choose(page, "Model", "biomedclip-zero-shot")
    expect(page.locator("#result")).to_contain_text("--models biomedclip --install")
    expect(page.locator("#result .verdict")).to_have_count(0)


def test_a_batch_gives_a_worklist_a_finding_and_a_csv(page, app, tb, tmp_path):
    odd = "<i>${1+1}{{x}}.png"
    save(tmp_path / "day" / odd)
    (tmp_path / "day" / "empty.png").touch()
    page.get_by_role("tab", name="Batch").click()
    page.get_by_label("Folder", exact=True).fill(str(tmp_path))
    page.keyboard.press("Enter")
    choose(page, "Folder", "→ day")
    press(page, "Score folder")
    expect(page.locator("#worklist")).to_contain_text("Cannot assess 1")
    page.get_by_role("button", name=odd).press("Enter")
    expect(page.locator("#detail .heat")).to_be_visible()
    page.get_by_role("radio", name="Tuberculosis").check()
    expect(page.locator("#worklist [aria-selected=true]")).to_contain_text("tuberculosis")
    assert rows(next(app[0].glob("findings/*.csv")))[0]["file"] == odd
    with page.expect_download() as download:
        press(page, "Download CSV")
    assert float(rows(download.value.path())[0]["probability"]) == tb.score(tmp_path / "day" / odd).probability


def recalibrate(page, folder, table=None):
    page.get_by_label("Folder of images with confirmed results").fill(str(folder))
    page.keyboard.press("Enter")
    if table:
        page.get_by_role("radio", name="A table").check()
        page.locator("#labels input[type=file]").set_input_files(table)
        expect(page.locator("#labels .file-preview")).to_be_visible()
    press(page, "Calibrate")
    expect(page.locator("#report .problem, #report .outcome")).to_be_visible(timeout=120_000)
    assert "with 95% confidence" in page.locator("#report").inner_text()


def test_recalibrate_activate_and_roll_back(page, app, tmp_path, monkeypatch):
    monkeypatch.setenv("SCREENING_HOME", str(app[0]))
    page.get_by_role("tab", name="Calibrate").click()
    choose(page, "Task", "Eye: Diabetic retinopathy")
    recalibrate(page, made_up_site(tmp_path))
    assert store.active_name("diabetic-retinopathy") == "diabetic-retinopathy-retina-cnn"
    page.get_by_label("number input for Threshold").fill("60")
    expect(page.locator("#report")).to_contain_text("set by hand, with no promise")
    press(page, "Restore the fitted threshold")
    expect(page.locator("#report")).to_contain_text("with 95% confidence")
    press(page, "Use the new profile")
    expect(page.locator("#calibrate-status")).to_contain_text("now uses")
    assert store.resolve("diabetic-retinopathy").operating_point.confidence == 0.95
    page.get_by_role("tab", name="Profiles").click()
    expect(page.locator("#card")).to_contain_text("Shenzhen")
    choose(page, "Task", "Eye: Diabetic retinopathy")
    expect(page.locator("#card")).to_contain_text("people at this site")
    press(page, "Roll back")
    expect(page.locator("#profiles-status")).to_contain_text("Now using")
    expect(page.locator("#card")).not_to_contain_text("people at this site")
    assert store.active_name("diabetic-retinopathy") == "diabetic-retinopathy-retina-cnn"


def test_recalibrate_on_idrid_from_its_own_table(page, data):
    page.get_by_role("tab", name="Calibrate").click()
    choose(page, "Task", "Eye: Diabetic retinopathy")
    recalibrate(
        page, data / "idrid/1. Original Images/a. Training Set", next(data.glob("idrid/*/*Training Labels.csv"))
    )
    expect(page.locator("#report")).to_contain_text("Copies with conflicting labels")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/config", {}, 200),
        ("/config", {"Host": "other.example"}, 403),
        ("/config", {"Origin": "http://localhost:1"}, 403),
        ("/config", {"Origin": "null"}, 403),
        ("/config", {"Sec-Fetch-Site": "same-site"}, 403),
        (f"/gradio_api/file={FILM_FILE}", {}, 403),
    ],
)
def test_other_pages_and_other_files_are_refused(app, path, headers, status):
    connection = http.client.HTTPConnection("127.0.0.1", app[1])
    connection.request("GET", path, headers=headers)
    assert connection.getresponse().status == status


def test_a_second_start_finds_the_first_and_a_crash_leaves_nothing(browser, tmp_path):
    with running(tmp_path) as (_, port):
        with running(tmp_path, port) as (second, _):
            assert second.wait(30) == 0
        left = tmp_path / "running" / str(port) / "upload.dcm"
        left.touch()
    with running(tmp_path) as (process, port):
        assert not left.exists()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}")
        press(page, "Quit")
        expect(page.locator("body")).to_contain_text("has stopped")
        assert process.wait(30) == 0
        assert list((tmp_path / "running").glob("*/")) == []
