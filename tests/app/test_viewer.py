"""The viewer alone, in a real browser whose requests are answered by its own functions."""

import io
import re
from urllib.parse import urlparse

import numpy as np
import pytest
from helpers import EYE, EYE_FILE, FILM, dicom, save
from PIL import Image
from playwright.sync_api import expect

from screening.app import viewer
from screening.core.errors import CannotAssess, ScreeningError
from screening.images import read
from screening.images.file import ImageFile, load
from screening.pipeline.scan import Scan

MIDDLE = """(canvas, side) => canvas.getContext("2d").getImageData(
  (canvas.width - side) / 2, (canvas.height - side) / 2, side, side).data.join()"""


@pytest.fixture
def show(browser, dr):
    page, problems = browser.new_page(viewport={"width": 900, "height": 600}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.asked = []

    def show(figures, **files):
        def answer(route):
            _, name, layer = urlparse(route.request.url).path.split("/")
            page.asked.append(layer)
            try:
                if not name:
                    box = '<div style="height: 544px; width: 800px"><image-viewer>'
                    html = f"<meta charset=utf-8><script>{viewer.script()}</script><input>{box}{figures}"
                    return route.fulfill(body=html, content_type="text/html")
                file = files[name] if isinstance(files[name], ImageFile) else load(files[name])
                content = viewer.heat(Scan(file), dr) if layer == "heat" else getattr(viewer, layer)(file)
                route.fulfill(body=content.body, content_type=content.media_type)
            except (CannotAssess, ScreeningError) as error:
                route.fulfill(status=404, body=str(error), content_type="text/plain")

        page.route("**/*", answer)
        page.goto("http://localhost//")
        page.wait_for_selector("image-viewer[shown]")
        return page

    yield show
    page.close()
    assert not problems


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def seen(page, side=64, pane=0):
    """The middle of a pane, once all that was asked for has come and been drawn."""
    page.evaluate("Promise.all(document.querySelector('image-viewer').panes.map((pane) => pane.fullAsked))")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    samples = page.locator("canvas").nth(pane).evaluate(MIDDLE, side).split(",")
    return np.array(samples, int).reshape(side, side, 4)[..., :3]


def test_detail_comes_on_demand_at_full_resolution(show, tmp_path):
    stripes = np.tile(np.array([40, 200], np.uint8), (2048, 1024))
    page = show('<figure data-image="/a"></figure>', a=save(tmp_path / "a.png", stripes))
    assert np.abs(seen(page) - 120).max() <= 2 and "full" not in page.asked
    press(page, "a")
    expect(page.locator(".state")).to_have_text("100%")
    assert set(np.unique(seen(page))) == {40, 200}


def test_a_window_works_on_the_stored_depth(show, tmp_path):
    stored = np.tile(32768 + np.arange(512, dtype=np.uint16) // 8, (512, 1))  # under one grey of the whole scale
    stored[0, :2] = 0, 65535
    page = show('<figure data-image="/a"></figure>', a=dicom(tmp_path / "a", stored, Modality="CT"))
    assert np.ptp(seen(page, 400)) <= 1
    press(page, *"." * 50)
    narrow = seen(page, 400)
    assert np.ptp(narrow) > 20 and narrow[0, 0, 0] < narrow[0, -1, 0]
    expect(page.locator(".state")).to_have_text(re.compile(r"W 55\d +L 32768"))  # 65,535 / 1.1 ** 50


@pytest.mark.parametrize("function", ["LINEAR", "SIGMOID"])
def test_full_depth_looks_as_the_file_asks(show, tmp_path, function):
    tags = {"WindowCenter": -100, "WindowWidth": 3000, "VOILUTFunction": function}
    path = dicom(tmp_path / "a", 1000 - FILM.astype(np.int16) * 9, "MONOCHROME1", **tags)
    page = show('<figure data-image="/a"></figure>', a=path)
    press(page, "a")
    assert np.abs(seen(page, 200)[..., 0] - np.asarray(read(path).image)[156:356, 140:340]).max() <= 2


def test_invert_red_free_heat_and_reset(show):
    page = show('<figure data-image="/a" data-heat="/a/heat"></figure>', a=EYE_FILE)
    page.wait_for_function("document.querySelector('image-viewer').active.heat")
    heated = seen(page, 300)
    page.get_by_role("button", name="Heat map").click()
    plain = seen(page, 300)
    assert np.abs(heated - plain).max() > 30
    press(page, "r")
    assert np.array_equal(seen(page, 300), plain[..., [1, 1, 1]])
    press(page, "r", "i")
    assert np.abs(seen(page, 300) + plain - 255).max() <= 2
    press(page, "+", "]", "Shift+ArrowLeft", "z")
    assert np.abs(seen(page, 300) - plain).mean() < 2


def test_the_heat_layer_lies_where_the_overlay_does(dr, tmp_path):
    scan = Scan.of(save(tmp_path / "a.bmp", np.pad(EYE, ((0, 0), (250, 50), (0, 0)))))
    layer = Image.open(io.BytesIO(viewer.heat(scan, dr).body))
    assert layer.width / layer.height == pytest.approx(1.5, abs=0.01)
    assert layer.getpixel((50, 200)) == (0, 0, 0, 128)
    together = Image.alpha_composite(scan.views.shown.convert("RGBA"), layer).convert("RGB")
    assert np.abs(np.asarray(together, int) - dr.overlay(scan)).max() <= 1


def test_the_point_under_the_pointer_stays_and_linked_panes_follow(show, tmp_path):
    spot = np.zeros((600, 600), np.uint8)
    spot[140:160, 440:460] = 255
    figures = '<figure data-image="/a"></figure><figure data-image="/a"></figure>'
    page = show(figures, a=save(tmp_path / "a.png", spot))
    press(page, "l")
    box = page.locator("canvas").first.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.dblclick(x + box["width"] / 4, y - box["width"] / 4)
    page.mouse.down()
    page.mouse.move(x, y)
    page.mouse.up()
    assert seen(page, 24).min() == seen(page, 24, pane=1).min() == 255


def test_the_page_hears_which_image_is_framed(show):
    page = show('<figure id=A data-image="/a"></figure><figure id=B data-image="/a" data-label=B></figure>', a=EYE_FILE)
    page.evaluate("window.heard = []; addEventListener('viewer-select', (event) => heard.push(event.target.id))")
    page.locator("canvas").last.click()
    press(page, "s", "e")
    expect(page.locator(".pane:visible")).to_have_text("")
    page.locator("image-viewer").evaluate("(viewer) => viewer.select(B)")
    expect(page.locator(".pane:visible")).to_have_text("B")
    assert page.evaluate("heard") == ["B", "A"]


def test_keys_are_left_to_a_field_and_to_the_page(show):
    page = show('<figure data-image="/a"></figure>', a=EYE_FILE)
    page.evaluate("window.heard = []; addEventListener('keydown', (event) => heard.push(event.key))")
    press(page, "j", "1", "ArrowDown", "i", "i")
    assert page.evaluate("heard") == ["j", "1", "ArrowDown"]
    page.locator("input").press_sequentially("fi?")
    expect(page.locator("input")).to_have_value("fi?")
    expect(page.locator("[aria-pressed=true]:visible")).to_have_count(0)
    page.get_by_role("button", name="Keys").click()
    expect(page.get_by_text("Viewing never changes the score")).to_be_visible()
    press(page, "Escape", "f")
    page.wait_for_function("document.fullscreenElement?.localName === 'image-viewer'")


def test_another_image_leaves_nothing_of_the_last(show):
    page = show('<figure data-image="/a" data-label="<b>A</b>"></figure>', a=EYE_FILE, b=ImageFile("b", b""))
    expect(page.locator(".label")).to_have_text("<b>A</b>")
    assert seen(page).any()
    page.locator("figure").evaluate("(figure) => figure.dataset.image = '/b'")
    expect(page.locator(".message")).to_contain_text("The file is empty")
    press(page, "+", "a", "]", "Shift+ArrowUp")
    assert not seen(page).any()
