"""The app in French and Spanish."""

import pytest
from browsing import open_tab, press
from playwright.sync_api import expect

from screening import settings, tasks


@pytest.fixture
def french(browser, app, app_store):
    settings.change(language="")
    with browser.new_context(viewport={"width": 1366, "height": 768}, locale="fr-SN") as context:
        page = context.new_page()
        page.goto(app.address)
        yield page


def test_the_browser_chooses_until_the_setting_does(french):
    page = french
    page.get_by_placeholder("Saisir ou scanner").fill("P1")
    press(page, "Ouvrir la visite")
    expect(page.locator("#screen .who")).to_contain_text("P1")
    page.locator("#screen input[type=file]").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": b""})
    expect(page.locator("#screen .verdict")).to_contain_text("Non évaluable")
    expect(page.locator("#screen .lines")).to_contain_text("Le fichier est vide.")
    assert "The file is empty." in page.evaluate("fetch('/clinic/download/visits.csv').then(answer => answer.text())")

    open_tab(page, "Lot")
    press(page, "Analyser le dossier")
    expect(page.locator("#batch-status")).to_have_text("Choisissez un dossier.")

    open_tab(page, "Paramètres")
    expect(page.get_by_text("pas été relues par un clinicien")).to_be_visible()
    with page.expect_navigation():
        page.get_by_label("Español").click()
    open_tab(page, "Tamizaje")
    expect(page.locator("#screen .lines")).to_contain_text("El archivo está vacío.")
    expect(page.locator("html")).to_have_attribute("lang", "es")
    open_tab(page, "Resultados")
    expect(page.locator("#import-summary")).to_contain_text("Elija una tabla")
    expect(page.locator("#results-table")).to_contain_text("Suelte el archivo aquí")
    assert settings.load().language == "es"


def test_a_slip_with_three_tasks_prints_on_one_page(french):
    page, eye_tasks = french, [name for name in tasks.names() if tasks.load(name).kind == "fundus"]
    for name in eye_tasks:
        page.locator(f"#screen button[data-task={name}]").click()
        expect(page.locator(f"#screen button[data-task={name}]")).to_have_attribute("aria-pressed", "true")
    page.locator("#screen [data-do=example][data-kind=fundus]").click()
    expect(page.locator("#screen .line")).to_have_count(len(eye_tasks))
    for code, heading in (("fr", "Conduite à tenir"), ("es", "Qué hacer ahora")):
        settings.change(language=code)
        page.reload()
        expect(page.locator("#screen .slip")).to_contain_text(heading)
        expect(page.locator("#screen .clinic")).to_have_attribute("aria-busy", "false")
        assert [page.pdf(format=paper).count(b"/Type /Page\n") for paper in ("A4", "A5", "A6")] == [1, 1, 1]
