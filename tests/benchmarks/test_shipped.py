import pytest

from benchmark.training.settings import TASKS
from screening import home, reports
from screening.profiles import store
from screening.profiles.profile import read_profile

PROFILES = [read_profile(path) for path in sorted((home.SHIPPED / "profiles").glob("*.json"))]


def test_every_card_is_its_profiles():
    cards = {path.stem: path.read_text(encoding="utf-8") for path in (home.SHIPPED / "cards").glob("*.md")}
    assert [profile.name for profile in PROFILES if cards[profile.name] != reports.card(profile, "md")] == []


@pytest.mark.parametrize("task", TASKS)
def test_a_default_decides_and_was_measured_through_the_gate_at_its_settings(task):
    profile = store.resolve(task)
    assert not profile.refusal
    assert profile.operating_point.target == TASKS[task].aim
    assert all(figures.not_assessed is not None for figures in profile.evidence.figures)


def test_the_model_that_was_near_chance_at_a_second_site_is_withheld():
    assert "second site" in store.resolve("tuberculosis", "study-shenzhen-cnn").refusal
    assert not store.load("tuberculosis-study-shenzhen-cnn").refusal


def test_the_shipped_files_leave_room_in_a_wheel_of_100_mb():
    assert sum(path.stat().st_size for path in home.SHIPPED.rglob("*")) < 95e6
