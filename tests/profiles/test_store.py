import json
import shutil

import pytest

from screening import Screener, ScreeningError, home
from screening.pipeline.screener import activate
from screening.profiles import readiness, store

TB = "tuberculosis"


@pytest.fixture
def ship(tb, tmp_path, monkeypatch):
    """A release that has only the first TB profile, and a way to add later ones to it."""
    (tmp_path / "profiles").mkdir()
    shutil.copy(store.files()[tb.profile.name], tmp_path / "profiles")
    (tmp_path / "encoders").symlink_to(home.SHIPPED / "encoders")
    (tmp_path / "defaults.json").write_text(json.dumps({TB: tb.profile.name}))
    monkeypatch.setattr(home, "SHIPPED", tmp_path)

    def add(name, default=False, **fields):
        profile = tb.profile.replaced(name=name, date="2027-01-04", **fields)
        (tmp_path / "profiles" / f"{name}.json").write_text(profile.to_json())
        if default:
            (tmp_path / "defaults.json").write_text(json.dumps({TB: name}))
        return profile

    return add


def test_activate_and_roll_back_without_overwriting_anything(tb):
    default = store.resolve(TB).name
    first, second = (activate(tb.profile.replaced(threshold=threshold)) for threshold in (0.011, 0.022))
    assert len({tb.profile.name, first.name, second.name}) == 3
    assert store.add(tb.profile.replaced(threshold=0.011)).name == first.name
    for threshold in (0.022, 0.011):
        assert store.resolve(TB).threshold == threshold
        store.roll_back(TB)
    assert store.resolve(TB).name == default
    assert store.load(second.name).threshold == 0.022
    for _ in range(2):
        with pytest.raises(ScreeningError, match="nothing to roll back"):
            store.roll_back(TB)
        store.make_active(store.load(default))


def test_a_stored_format_one_profile_is_not_stored_twice(tb):
    assert store.add(tb.profile).name == tb.profile.name


@pytest.mark.parametrize("cause", ["damaged", "missing"])
def test_a_lost_active_profile_is_an_error_and_not_a_fallback(cause, tb):
    name = activate(tb.profile.replaced(threshold=0.011)).name
    path = store.files()[name]
    path.write_text("{") if cause == "damaged" else path.unlink()
    with pytest.raises(ScreeningError, match=cause):
        store.resolve(TB)
    assert store.roll_back(TB) == store.default_name(TB)


def test_a_profile_serves_only_its_own_task(tb):
    with pytest.raises(ScreeningError, match="for the task tuberculosis"):
        store.resolve("pneumonia", profile=tb.profile.name)


def test_a_model_means_its_latest_fit_unless_an_earlier_one_was_activated(tb, ship):
    refit = ship("tuberculosis-chest-cnn-2", threshold=0.05)
    assert store.resolve(TB, "chest-cnn").name == refit.name
    assert store.successor(tb.profile).name == refit.name
    assert store.successor(refit) is None
    store.make_active(tb.profile)
    assert store.resolve(TB, "chest-cnn").name == store.resolve(TB).name == tb.profile.name
    assert "newer threshold" in store.newer_notice(tb.profile)


def test_a_refit_that_gives_no_decision_is_not_passed_over_for_the_released_profile(tb, ship):
    withheld = tb.profile.evidence.model_copy(update={"needs_local_calibration": True})
    ship("tuberculosis-chest-cnn-2", default=True, evidence=withheld)
    with pytest.raises(ScreeningError, match="near chance at a second site"):
        Screener.open(TB, model="chest-cnn")
    assert "chest-cnn" not in [entry.model for entry in readiness.models(tb.profile.task) if entry.ready]
    own = store.add(tb.profile.replaced(threshold=0.3))
    assert store.resolve(TB, "chest-cnn").name == own.name


def test_an_active_profile_stays_when_a_newer_model_arrives(tb, ship):
    own = store.make_active(tb.profile.replaced(threshold=0.3, date="2027-06-01"))
    assert store.newer_notice(own) == ""
    new = ship("tuberculosis-later-cnn", default=True, encoder="later")
    assert store.resolve(TB).name == own.name
    assert new.name in store.newer_notice(own)
    assert store.newer_notice(new) == store.newer_notice(new.replaced(name="mine", threshold=0.3)) == ""
    assert store.newer_notice(own.replaced(encoder="my-own")) == ""  # made when the newer one was already there


def test_models_are_looked_up_and_never_parsed():
    assert (store.encoder_of("siglip-zero-shot"), store.encoder_of("my-probe")) == ("siglip", "my-probe")
    with pytest.raises(ScreeningError, match=r"no model 'chest-zero-shot'.*chest-cnn"):
        store.resolve(TB, "chest-zero-shot")
