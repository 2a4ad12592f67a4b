"""The app in a real browser."""

import shutil

import pytest
from browsing import running
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """One for each file of tests: its store, and the address that opens it."""
    with running(tmp_path_factory.mktemp("app")) as started:
        yield started


@pytest.fixture
def app_store(app, monkeypatch):
    """Lets the test itself use the running app's store."""
    monkeypatch.setenv("SCREENING_HOME", str(app.home))
    return app.home


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser, app):
    """Every test also checks that the page asked for nothing beyond the app, and that no script of ours failed."""
    context, requests, failures = browser.new_context(viewport={"width": 1366, "height": 768}), [], []
    context.set_default_timeout(30_000)
    context.on("request", lambda request: requests.append(request.url))
    page = context.new_page()
    page.on("pageerror", lambda error: failures.append(error.stack))
    page.goto(app.address)
    expect(page.locator("#screen .tasks").first).to_be_visible()
    yield page
    context.close()
    assert [url for url in requests if not url.startswith((f"http://127.0.0.1:{app.port}/", "data:", "blob:"))] == []
    assert [stack for stack in failures if "/clinic/" in stack] == []
