import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from screening import Screener, ScreeningError, home, reports
from screening.pipeline.screener import activate
from screening.profiles import store
from screening.profiles.profile import Estimate, read_profile

SHIPPED = sorted((home.SHIPPED / "profiles").glob("*.json"))


def test_format_one_opens_whole():
    """Never edit or regenerate this fixture: it stands for what users have stored."""
    path = Path(__file__).with_name("format-1.json")
    profile = read_profile(path)
    assert json.loads(profile.to_json()) == json.loads(path.read_text())
    assert profile.probabilities(np.array([1.0, 2.0]))[0] == pytest.approx(1 / (1 + np.exp(-(5 / 2 - 1))))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_each_shipped_profile_is_usable_and_matches_its_card(path):
    profile = read_profile(path)
    assert profile.above_chance
    assert (home.SHIPPED / "cards" / f"{path.stem}.md").read_text(encoding="utf-8") == reports.card(profile, "md")
    if profile.method == "cnn":
        assert Screener(profile).gate.checksum == profile.population.gate


def test_the_shipped_models_fit_their_budget():
    assert sum(path.stat().st_size for path in home.SHIPPED.rglob("*")) < 60e6


@given(st.floats(1e-12, 1 - 1e-12), st.text(max_size=30))
def test_round_trip(tb, tmp_path, threshold, text):
    profile = tb.profile.replaced(
        threshold=threshold, population=tb.profile.population.model_copy(update={"description": text})
    )
    home.write(tmp_path / "p.json", profile.to_json())
    assert read_profile(tmp_path / "p.json").model_dump() == profile.model_dump()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer"),
        ({"threshold": float("nan")}, "threshold"),
        ({"threshold": 1.5}, "threshold"),
        ({"name": "../../x"}, "name"),
        ({"encoder": "https://example.org/m"}, "encoder"),
        ({"run": "code"}, "run"),
        ({"head": {"weights": [[1]], "bias": [0]}}, "head"),
        ({"format": None}, "not a profile"),
    ],
)
def test_a_bad_profile_names_its_fault(change, cause, tb, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(tb.profile.model_dump() | change))
    with pytest.raises(ScreeningError, match=cause):
        read_profile(tmp_path / "p.json")


def test_activate_and_roll_back_without_overwriting_anything(tb):
    first, second = (activate(tb.profile.replaced(threshold=threshold)) for threshold in (0.011, 0.022))
    assert len({tb.profile.name, first.name, second.name}) == 3
    assert store.add(tb.profile.replaced(threshold=0.011)).name == first.name
    for threshold in (0.022, 0.011):
        assert store.resolve("tuberculosis").threshold == threshold
        store.roll_back("tuberculosis")
    assert store.resolve("tuberculosis").threshold == tb.profile.threshold
    assert store.load(second.name).threshold == 0.022
    with pytest.raises(ScreeningError, match="nothing to roll back"):
        store.roll_back("tuberculosis")


def test_a_damaged_active_profile_is_an_error_and_not_a_fallback(tb):
    name = activate(tb.profile.replaced(threshold=0.011)).name
    store.files()[name].write_text("{")
    with pytest.raises(ScreeningError, match="damaged"):
        store.resolve("tuberculosis")
    assert store.roll_back("tuberculosis") == tb.profile.name


def test_near_chance_evidence_gives_no_decision(tb):
    figures = tb.profile.home_figures[0].model_copy(update={"auroc": Estimate(value=0.58, low=0.51, high=0.65)})
    weak = tb.profile.replaced(evidence=tb.profile.evidence.model_copy(update={"figures": (figures,)}))
    for use in (Screener, activate):
        with pytest.raises(ScreeningError, match="near chance"):
            use(weak)


def test_a_profile_serves_only_its_own_task(tb):
    with pytest.raises(ScreeningError, match="for the task tuberculosis"):
        store.resolve("pneumonia", profile=tb.profile.name)


def test_a_card_keeps_imported_text_as_text(tb):
    text = "<img src=x> ![a](http://example.org/a.png)"
    card = reports.card(tb.profile.replaced(population=tb.profile.population.model_copy(update={"description": text})))
    assert "<img" not in card
    assert "&lt;img src=x&gt;" in card
