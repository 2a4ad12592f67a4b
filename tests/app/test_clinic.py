"""The Screen and Worklist panels and the Batch tab, worked as a clinic works them: also clumsily, and in a hurry."""

import base64
import http.client
import re
from datetime import date

import numpy as np
import pytest
from browsing import choose, open_tab, press, running
from helpers import EYE, FILM, FILM_FILE, dicom, rows, save
from made_up import file, visit
from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import expect

from screening import settings
from screening.profiles import store
from screening.register import Register, export
from screening.register.recording import record

TODAY = f"{date.today():%Y%m%d}"
DROP = """([selector, files]) => {
  const transfer = new DataTransfer();
  for (const [name, content] of files) transfer.items.add(new File([Uint8Array.fromBase64(content)], name));
  const event = new DragEvent("drop", { dataTransfer: transfer, bubbles: true, cancelable: true });
  document.querySelector(selector).dispatchEvent(event);
}"""


@pytest.fixture(scope="module")
def pictures(app, tb, dr):
    """A film and an eye that the app's profiles refer, and others that they clear."""
    spotted = Image.fromarray(EYE)
    for x, y, radius in np.random.default_rng(0).uniform((140, 140, 2), (460, 460, 7), (25, 3)):
        ImageDraw.Draw(spotted).circle((x, y), radius, (140, 35, 25) if radius > 3.5 else (250, 200, 100))
    well, sick = sorted((FILM, FILM[:, ::-1]), key=lambda film: tb.score(film).probability)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCREENING_HOME", str(app.home))
        for screener, cleared, referred in (
            (tb, [well], sick),
            (dr, [EYE, EYE[:, ::-1]], np.asarray(spotted)[:, ::-1]),
        ):
            between = (
                max(screener.score(one).probability for one in cleared) + screener.score(referred).probability
            ) / 2
            store.make_active(screener.profile.replaced(threshold=between).named_by_content())
        settings.change(clinic="North Clinic")
    return {"well": well, "sick": sick, "left": EYE, "right": EYE[:, ::-1], "sick right": np.asarray(spotted)[:, ::-1]}


@pytest.fixture(autouse=True)
def on_films(app_store, pictures):
    settings.change(tasks=["tuberculosis"], operator="", keep_days=None)


def answered(page, panel="screen"):
    expect(page.locator(f"#{panel} .clinic")).to_have_attribute("aria-busy", "false")


def drop(page, *paths, on="body"):
    page.evaluate(DROP, [on, [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]])


def begin(page, person, age="40"):
    page.locator("#screen .start [name=age]").fill(age)
    page.locator("#screen .start [name=person]").fill(person)
    page.keyboard.press("Enter")


def verdict(page):
    answered(page)
    return page.locator("#screen .verdict").inner_text()[2:].strip()


def recorded(person):
    return [row["decision"] for row in export.rows(Register()) if row["person"] == person]


def blurred(pixels):
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(20)))


def slowed(page, action):
    """Holds that action's requests. Returns the function that lets them go."""
    held = []
    page.route(f"**/clinic/*/{action}", lambda route: held.append(route), times=1)

    def release():
        while not held:
            page.wait_for_timeout(20)
        held[0].continue_()

    return release


def test_a_retake_adds_to_the_visit_and_never_discards_the_referred_eye(page, pictures, tmp_path):
    press(page, "Diabetic retinopathy")
    begin(page, "E1")
    drop(page, save(tmp_path / "1_right.png", pictures["sick right"]), save(tmp_path / "1_left.png", blurred(EYE)))
    assert verdict(page).startswith("Refer")
    drop(page, save(tmp_path / "retake.png", pictures["left"]), on="[data-side=left]")
    assert verdict(page).startswith("Refer")
    expect(page.locator("[data-side=left] li")).to_have_count(2)
    page.reload()
    expect(page.locator("#screen .place li")).to_have_count(3)
    expect(page.locator("#screen image-viewer[shown]")).to_be_visible()
    assert recorded("E1") == ["refer"]


def test_both_eyes_are_needed_and_two_peoples_names_are_doubted(page, pictures, tmp_path):
    drop(page, save(tmp_path / "101_left.png", pictures["left"]))  # with the chest task still chosen
    assert verdict(page) == "Cannot assess"
    press(page, "Diabetic retinopathy")
    expect(page.locator("#screen .lines")).to_contain_text("no assessable image of the right eye")
    page.get_by_label("Eyes that this person has").select_option("left")
    assert verdict(page) == "No referral"
    drop(page, save(tmp_path / "1053_right.png", pictures["right"]))
    expect(page.locator("#screen .lines")).to_contain_text("Their names say 101, 1053")


def test_nothing_of_the_last_person_returns(page, pictures, tmp_path):
    begin(page, "N1")
    drop(page, save(tmp_path / "well.png", pictures["well"]))
    assert verdict(page) == "No referral"
    page.get_by_role("button", name="Next person").dblclick()
    press(page, "Pneumonia")
    answered(page)
    page.reload()
    answered(page)
    expect(page.locator("#screen .start")).to_be_visible()
    expect(page.locator("#screen .verdict, .slip")).to_have_count(0)


def test_a_slow_answer_never_lands_on_the_next_persons_page(page, pictures, tmp_path):
    begin(page, "S1")
    release = slowed(page, "add")
    drop(page, save(tmp_path / "well.png", pictures["well"]))
    press(page, "Next person")
    page.evaluate(
        "new MutationObserver(() => window.seen += document.body.innerText)"
        ".observe(document.body, {subtree: true, childList: true})"
    )
    begin(page, "S2")
    drop(page, save(tmp_path / "sick.png", pictures["sick"]))
    release()
    assert verdict(page) == "Refer"
    assert (recorded("S1"), recorded("S2")) == (["no_referral"], ["refer"])
    assert "No referral\n" not in page.evaluate("window.seen")


def test_a_second_drop_is_taken_and_no_verdict_shows_until_both_are_read(page, pictures, tmp_path):
    drop(page, save(tmp_path / "well.png", pictures["well"]))
    assert verdict(page) == "No referral"
    release = slowed(page, "add")
    drop(page, save(tmp_path / "blurred.png", blurred(FILM)), on="#screen .stage")
    drop(page, save(tmp_path / "sick.png", pictures["sick"]))
    expect(page.locator("#screen .verdict")).to_be_hidden()
    release()
    assert verdict(page) == "Refer"
    first = page.locator("#screen .who h2").inner_text()
    press(page, "It is the next person's")
    assert verdict(page) == "Refer"
    assert (recorded(first), recorded(page.locator("#screen .who h2").inner_text())) == (["no_referral"], ["refer"])


def test_what_cannot_be_read_takes_the_verdict_away_until_it_is_dismissed(page, pictures, tmp_path):
    drop(page, save(tmp_path / "well.png", pictures["well"]))
    assert verdict(page) == "No referral"
    page.evaluate("Object.defineProperty(File.prototype, 'size', { get: () => 5e8 })")
    drop(page, tmp_path / "well.png")
    press(page, "Pneumonia")
    assert verdict(page) != "No referral"
    expect(page.locator("#screen .place")).to_contain_text("over the limit")
    press(page, "Dismiss this file")
    expect(page.locator("#screen .line", has_text="Tuberculosis")).to_contain_text("No referral")


def test_another_patients_file_is_never_merged_unasked(page, pictures, tmp_path):
    for person, kind in (("D1", "well"), ("D2", "sick")):
        dicom(tmp_path / person / "IM000001", pictures[kind], PatientID=person, PatientName="Doe^Jo", StudyDate=TODAY)
    drop(page, tmp_path / "D1" / "IM000001")
    assert verdict(page) == "No referral"
    for answer in ("Cancel", "Start a visit for D2"):
        drop(page, tmp_path / "D2" / "IM000001")
        expect(page.get_by_role("dialog")).to_contain_text("names another patient: D2")
        expect(page.locator("#screen .verdict")).to_be_hidden()
        press(page, answer)
        answered(page)
    assert (verdict(page), recorded("D1"), recorded("D2")) == ("Refer", ["no_referral"], ["refer"])
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    slip = page.locator("#printed").text_content()
    assert all(words in slip for words in ("North Clinic", "D2", "Doe Jo", "Score", "Signed", "Test for TB"))


def test_two_people_with_one_id_are_kept_apart(page, pictures, tmp_path):
    for name, kind in (("One", "sick"), ("Other", "well")):
        drop(page, dicom(tmp_path / name, pictures[kind], PatientID="0", PatientName=name, StudyDate=TODAY))
        press(page, "Next person" if name == "One" else "Start a visit under a new number")
    assert (verdict(page), recorded("0")) == ("No referral", ["refer"])
    expect(page.locator("#screen .who")).to_contain_text("Other")


def test_a_mistyped_id_is_doubted_and_a_reopened_visit_leaves_the_tasks_as_they_were(page, pictures, tmp_path):
    begin(page, "M1")
    drop(page, save(tmp_path / "well.png", pictures["well"]))
    press(page, "Next person")
    press(page, "Pneumonia")
    for answer in ("The same person", "Start a visit under a new number"):
        begin(page, "M1", age="6")
        press(page, answer)
        answered(page)
        expect(page.locator("#screen .verdict")).to_have_count(int(answer == "The same person"))
        press(page, "Next person")
        answered(page)
        expect(page.locator("#screen .tasks [aria-pressed=true]")).to_have_count(2)


def test_last_years_film_does_not_clear_todays(page, pictures, tmp_path):
    drop(page, dicom(tmp_path / "new", blurred(FILM), PatientID="Y1", StudyDate=TODAY))
    drop(page, dicom(tmp_path / "old", pictures["well"], PatientID="Y1", StudyDate="20200104"))
    assert verdict(page) == "Cannot assess"
    expect(page.locator("#screen .earlier")).to_contain_text(re.compile("2020-01-04.*No referral", re.DOTALL))
    press(page, "Side by side")
    expect(page.locator("#screen image-viewer > figure")).to_have_count(2)


def test_a_childs_picture_gets_the_age_limit_and_a_wrong_tag_can_be_overruled(page, pictures, tmp_path):
    drop(page, dicom(tmp_path / "film", pictures["well"], BodyPartExamined="SKULL"))
    assert verdict(page) == "Cannot assess"
    press(page, "The tag is wrong: assess it")
    expect(page.locator("#screen .lines")).to_contain_text("holds only from age 15")
    for age, expected in (("8", "Cannot assess"), ("38", "No referral")):
        page.locator("#screen .age input").fill(age)
        page.keyboard.press("Enter")
        assert verdict(page) == expected
    expect(page.locator("#screen [data-fold=history]")).to_contain_text("Tag overruled")


def test_the_slip_is_one_page_however_it_is_printed(page, pictures, tmp_path):
    for task in ("Diabetic retinopathy", "Glaucoma", "Any eye disease"):
        press(page, task)
    begin(page, "X" * 40, age="")
    drop(page, *(save(tmp_path / f"{'long' * 12}{number}.png", blurred(EYE[number:])) for number in range(8)))
    answered(page)
    for paper in ({"format": "A4"}, {"format": "Letter", "landscape": True}, {"format": "A5"}):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(**paper))) == 1


def test_an_example_is_not_recorded_and_a_model_that_is_not_ready_changes_nothing(page):
    before = len(list(export.rows(Register())))
    press(page, "Example film")
    shown = verdict(page)
    page.get_by_label("Model for Tuberculosis").select_option("biomedclip-zero-shot")
    expect(page.get_by_role("dialog")).to_contain_text("needs")
    press(page, "OK")
    expect(page.get_by_label("Model for Tuberculosis")).to_have_value("")
    assert (verdict(page), len(list(export.rows(Register())))) == (shown, before)


def test_with_nothing_kept_a_visit_goes_at_next_person(page, pictures, tmp_path):
    settings.change(keep_days=0)
    begin(page, "K1")
    drop(page, save(tmp_path / "own.png", pictures["sick"][1:]))
    answered(page)
    (digest,) = Register().query("SELECT digest FROM files WHERE filed_under = 'K1'")[0]
    press(page, "Next person")
    answered(page)
    assert (recorded("K1"), list(Register().folder.glob(f"images/*/{digest}"))) == ([], [])


def score(page, folder):
    open_tab(page, "Batch")
    page.get_by_label("Folder", exact=True).fill(f'"{folder}"')
    choose(page, "Group into people by", "Sub-folder")
    expect(page.locator("#batch-status")).to_contain_text("People: 2")
    press(page, "Score folder")
    page.locator(".run", has_text=folder.name).get_by_text("Open in the worklist").click()
    expect(page.locator("#worklist li")).to_have_count(2)


def test_a_folder_is_read_by_keyboard_and_its_findings_follow_the_pictures(page, pictures, tmp_path):
    save(tmp_path / "card" / "<i>${1+1}{{x}}" / "a.png", pictures["sick"][:, 1:])
    save(tmp_path / "card" / "B" / "a.png", pictures["well"][:, 1:])
    score(page, tmp_path / "card")
    held = []
    page.route("**/preview", lambda route: held.append(route), times=1)
    page.keyboard.press("j")
    expect(page.locator("#worklist .findings")).to_be_visible()
    page.keyboard.press("1")
    answered(page, "worklist")
    expect(page.locator("#worklist dialog[open], #worklist .findings [aria-pressed=true]")).to_have_count(0)
    held[0].continue_()
    expect(page.locator("#worklist image-viewer[shown]")).to_be_visible()
    first = page.locator("#worklist .who h2").inner_text()
    page.keyboard.press("3")
    page.get_by_role("dialog").get_by_role("textbox").fill("Reader One")
    page.keyboard.press("Enter")
    expect(page.locator("#worklist .findings")).to_contain_text("Reader One")
    page.get_by_label("Note").fill("=old fracture")
    page.keyboard.press("Enter")
    answered(page, "worklist")
    page.reload()
    expect(page.locator("#worklist .who h2")).to_have_text(first)

    score(page, (tmp_path / "card").rename(tmp_path / "moved"))
    for name in ("Download CSV", "Download CSV by visit"):
        with page.expect_download() as download:
            page.locator("#worklist").get_by_role("link", name=name, exact=True).click()
        found = [(row["finding"], row["reader"], row["note"]) for row in rows(download.value.path()) if row["finding"]]
        assert found == [("abnormal, something else", "Reader One", "'=old fracture")]
    page.get_by_label("Not yet read").check()
    expect(page.locator("#worklist .list li")).to_have_count(1)
    for path in tmp_path.glob("moved/*/a.png"):
        save(path, FILM[2:])
    page.locator("#worklist .list li").click()
    expect(page.locator("#worklist .place")).to_contain_text("has been changed")
    assert recorded("B") == []


def test_the_next_page_starts_at_its_top_and_a_scanned_id_opens_its_visit(page):
    record(Register(), [visit(file(f"w{n}", "sick"), person=f"W{n:03}", day="2021-01-04") for n in range(120)], "batch")
    open_tab(page, "Worklist")
    page.get_by_label("Day", exact=True).fill("2021-01-04")
    expect(page.locator("#worklist .chips")).to_contain_text("All 120")
    page.locator("#worklist .list li").last.scroll_into_view_if_needed()
    press(page, "Next")
    expect(page.locator("#worklist .pages")).to_contain_text("Page 2 of 3")
    expect(page.locator("#worklist .list li").first).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("W117\n")
    expect(page.locator("#worklist .who h2")).to_have_text("W117")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/config?key=KEY", {}, 200),
        ("/", {}, 401),
        ("/config?key=wrong", {}, 401),
        ("/clinic/download/visits.csv", {}, 401),
        ("/config?key=KEY", {"Host": "other.example"}, 403),
        ("/config?key=KEY", {"Origin": "http://localhost:1"}, 403),
        ("/config?key=KEY", {"Sec-Fetch-Site": "same-site"}, 403),
        (f"/gradio_api/file={FILM_FILE}?key=KEY", {}, 403),
    ],
)
def test_other_users_other_pages_and_other_files_are_refused(app, path, headers, status):
    connection = http.client.HTTPConnection("127.0.0.1", app.port)
    connection.request("GET", path.replace("KEY", app.address.partition("key=")[2]), headers=headers)
    assert connection.getresponse().status == status


def test_a_kill_shows_as_interrupted_and_quitting_clears_every_page(browser, tmp_path):
    for number in range(600):
        save(tmp_path / "many" / f"{number}.bmp", FILM[number % 9 :: 2, ::2])
    with running(tmp_path / "home") as first, browser.new_context() as context:
        with running(first.home, first.port) as second:
            assert (second.address, second.process.wait(30)) == (first.address, 0)
        (left := first.home / "running" / str(first.port) / "upload.dcm").touch()
        page = context.new_page()
        page.goto(first.address)
        open_tab(page, "Batch")
        page.get_by_label("Folder", exact=True).fill(str(tmp_path / "many"))
        press(page, "Score folder")
        expect(page.locator("#runs progress")).to_be_visible()
    with running(first.home) as again, browser.new_context() as context:
        assert not left.exists()
        page, other = context.new_page(), context.new_page()
        for tab in (page, other):
            tab.goto(again.address)
        press(other, "Example film")
        expect(other.locator("#screen .verdict")).to_be_visible()
        open_tab(page, "Batch")
        expect(page.locator("#runs")).to_contain_text("Interrupted")
        press(page, "Quit")
        for tab in (page, other):
            expect(tab.locator("body")).to_have_text("Screening has stopped. You can close this tab.")
        assert again.process.wait(30) == 0
        assert list((again.home / "running").glob("*/")) == []
