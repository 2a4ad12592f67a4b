"""From choosing a foundation model to a decision, without a terminal."""

import pytest
from browsing import choose, open_tab, press, running
from checkpoints import declare_vit
from helpers import made_up_site
from playwright.sync_api import expect
from stand_in_hub import serving

from screening import Screener, home
from screening.models import catalogue


@pytest.fixture(scope="module")
def hub():
    with serving() as hub:
        yield hub


@pytest.fixture(scope="module")
def app(hub, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ENDPOINT", hub.address)
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("no-token")))
        patch.delenv("HF_TOKEN", raising=False)
        with running(tmp_path_factory.mktemp("app")) as started:
            yield started


def test_a_gated_model_is_downloaded_and_given_a_profile(page, app_store, hub, tmp_path):
    declare_vit(tmp_path / "published")
    entry = home.folder("encoders") / "mine.toml"
    source = "hub = { repo = 'lab/mine', revision = 'main', files = ['config.json'], megabytes = 1, gated = true }"
    entry.write_text(entry.read_text().replace(f"folder = '{tmp_path / 'published'}'", source))
    hub.publish(catalogue.load("mine"), tmp_path / "published")
    hub.token, status = "a-made-up-token", page.locator("#get-status")

    open_tab(page, "Models", "Get models")
    choose(page, "Task", "Diabetic retinopathy")
    expect(page.get_by_text("flair-zero-shot (needs weights of 533 MB and a profile)")).to_be_visible()
    page.get_by_text("mine-probe (needs an access token, weights of 1 MB and a profile)").filter(visible=True).click()
    expect(page.locator("#model-needs")).to_contain_text("lab/mine")
    press(page, "Download and set up")
    expect(status).to_contain_text("needs an access token")
    page.get_by_test_id("password").fill(hub.token)
    press(page, "Download and set up")
    expect(page.locator("#get-progress")).to_contain_text("Checking mine")
    expect(status).to_contain_text("mine-probe still needs a profile", timeout=120_000)

    folder = made_up_site(tmp_path / "site", 40)
    page.get_by_label("Folder of labelled images", exact=True).filter(visible=True).fill(str(folder))
    press(page, "Make its profile")
    expect(status).to_contain_text("mine-probe is ready", timeout=120_000)
    assert (
        Screener.open("diabetic-retinopathy", model="mine-probe").score(folder / "positive/0.png").decision == "refer"
    )

    page.get_by_text("Without a connection").click()
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove this model")
    expect(status).to_contain_text("Removed")
    assert not catalogue.load("mine").installed
