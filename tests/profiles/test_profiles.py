import json
from pathlib import Path

import numpy as np
import pytest
from helpers import EYE_FILE
from hypothesis import given
from hypothesis import strategies as st

from screening import Screener, ScreeningError, home, reports
from screening.pipeline.screener import activate
from screening.profiles import identity
from screening.profiles.evidence import Estimate
from screening.profiles.profile import Model, read_profile

SHIPPED = sorted((home.SHIPPED / "profiles").glob("*.json"))
FORMAT_1 = Path(__file__).with_name("format-1.json")  # written by release 0.1.0: never edit or regenerate it


def test_format_one_opens_whole():
    stored, profile = json.loads(FORMAT_1.read_text()), read_profile(FORMAT_1)
    now = json.loads(profile.to_json())
    for field in ("name", "task", "encoder", "method", "shrink", "fingerprint", "reference", "threshold", "head"):
        assert now[field] == stored[field]
    assert stored["calibration"].items() <= now["calibration"].items()
    assert stored["operating_point"] == now["operating_point"]
    assert [source.radius for source in profile.population.appearances] == [
        source["reach"] for source in stored["population"]["looks"]
    ]
    assert profile.evidence.limits == tuple(stored["evidence"]["limits"])
    assert profile.label.startswith(f"{stored['name']}@{stored['fingerprint'][:12]}")
    assert "this site" not in profile.to_json()
    assert (profile.model, profile.calibrated_here) == (Model("disc", "cnn"), False)


def test_format_one_gives_the_documented_answer_on_its_real_encoder():
    stored, screener = json.loads(FORMAT_1.read_text()), Screener(read_profile(FORMAT_1))
    normal, glaucoma = np.array(stored["head"]["weights"]) @ screener.features(EYE_FILE) + stored["head"]["bias"]
    log_odds = (glaucoma - normal) / stored["calibration"]["temperature"] + stored["calibration"]["bias"]
    by_hand = 1 / (1 + np.exp(-log_odds))
    assert screener.profile.probabilities(screener.features(EYE_FILE))[0] == pytest.approx(by_hand)


def test_a_head_that_format_one_learnt_at_a_site_has_unknown_learners(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(json.loads(FORMAT_1.read_text()) | {"method": "probe"}))
    assert (read_profile(FORMAT_1).learners, read_profile(tmp_path / "p.json").learners) == ((), None)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_each_shipped_profile_is_above_chance_or_withheld_and_fits_its_encoder(path):
    profile = read_profile(path)
    assert profile.above_chance or profile.evidence.needs_local_calibration
    assert profile.name == path.stem
    if profile.method == "cnn":
        assert Screener(profile, on_trial=True).encoder.spec.name == profile.encoder


def test_the_shipped_models_fit_their_budget():
    assert sum(path.stat().st_size for path in home.SHIPPED.rglob("*")) < 100e6


@given(st.floats(1e-12, 1 - 1e-12), st.text(max_size=30))
def test_round_trip(tb, tmp_path, threshold, text):
    profile = tb.profile.replaced(threshold=threshold, site=text)
    (tmp_path / "p.json").write_text(profile.to_json())
    assert read_profile(tmp_path / "p.json").model_dump() == profile.model_dump()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "newer"),
        ({"format": 1, "population": 7}, "damaged"),
        ({"format": 1, "evidence": {"figures": [3]}}, "damaged"),
        ({"threshold": float("nan")}, "threshold"),
        ({"threshold": 1.5}, "threshold"),
        ({"name": "../../x"}, "name"),
        ({"date": "yesterday"}, "date"),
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


def test_the_label_changes_with_whatever_decides(tb):
    profile = tb.profile
    others = [
        profile.replaced(threshold=0.5),
        profile.replaced(calibration=profile.calibration.model_copy(update={"bias": 3})),
        profile.replaced(population=profile.population.model_copy(update={"min_age": 3})),
    ]
    labels = {each.label for each in (profile, *others)}
    assert len(labels) == 4
    assert all(label.startswith(f"{profile.name}@{profile.fingerprint[:12]}") for label in labels)
    assert profile.replaced(site="Elsewhere").label == profile.label


def test_only_the_store_that_calibrated_a_profile_calls_it_its_own(tb, tmp_path, monkeypatch):
    assert not tb.profile.calibrated_here
    token = identity.store_token(create=True)
    own = tb.profile.replaced(calibration=tb.profile.calibration.model_copy(update={"store": token}))
    here = identity.person_codes(["A-1"]), identity.image_codes(["abc"])
    assert own.calibrated_here
    monkeypatch.setenv("SCREENING_HOME", str(tmp_path / "another clinic"))
    assert not own.calibrated_here
    assert identity.person_codes(["A-1"]) != here[0]
    assert identity.image_codes(["abc"]) == here[1]


@pytest.mark.parametrize("cause", ["evidence is near chance", "near chance at a second site"])
def test_a_profile_near_chance_gives_no_decision_but_can_be_judged(cause, tb):
    figures = tb.profile.home_figures[0].model_copy(update={"auroc": Estimate(value=0.58, low=0.51, high=0.65)})
    change = {"needs_local_calibration": True} if "second" in cause else {"figures": (figures,)}
    weak = tb.profile.replaced(evidence=tb.profile.evidence.model_copy(update=change))
    for use in (Screener, activate):
        with pytest.raises(ScreeningError, match=cause):
            use(weak)
    assert Screener(weak, on_trial=True).profile is weak
    assert cause in reports.card(weak)


def test_a_card_keeps_imported_text_as_text(tb):
    text = "<img src=x> ![a](http://example.org/a.png)"
    card = reports.card(tb.profile.replaced(population=tb.profile.population.model_copy(update={"description": text})))
    assert "<img" not in card
    assert "&lt;img src=x&gt;" in card
