import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import EYE, FILM, dicom, made_up_site, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import special, stats
from sklearn.metrics import f1_score, roc_auc_score

from screening import Screener, ScreeningError, calibrate, home, reports
from screening.calibration import fit, metrics, review, site, thresholds
from screening.calibration.ages import with_ages_of
from screening.calibration.heads import Scoring
from screening.calibration.sample import Sample
from screening.pipeline.screener import activate
from screening.profiles.profile import OperatingPoint, Population

PROMISE = OperatingPoint(rule="sensitivity", target=0.9, confidence=0.95)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return made_up_site(tmp_path_factory.mktemp("site"))


def test_the_published_sample_sizes():
    assert [thresholds.misses_allowed(n, 0.9, 0.95) for n in (28, 29, 45, 46, 60, 61)] == [-1, 0, 0, 1, 1, 2]
    assert thresholds.people_needed(0.9) == 29


@pytest.mark.parametrize("people", [29, 61, 200])
@pytest.mark.parametrize("rule", ["sensitivity", "specificity"])
def test_the_promise_holds_at_its_stated_rate(people, rule):
    rng, point = np.random.default_rng(people), PROMISE.model_copy(update={"rule": rule})
    positive = np.full(people, rule == "sensitivity")
    below = stats.norm.cdf([thresholds.threshold(positive, rng.normal(size=people), point) for _ in range(3000)])
    met = (1 - below if rule == "sensitivity" else below) >= 0.9
    assert 0.94 <= met.mean() <= 0.98


@given(st.lists(st.tuples(st.booleans(), st.integers(-9, 9)), min_size=2, max_size=40), st.floats(0.5, 0.99))
def test_thresholds_meet_their_target_even_with_ties(people, target):
    positive, scores = np.array([p for p, _ in people] + [True, False]), np.array([s for _, s in people] + [0, 0.0])
    cut = thresholds.threshold(positive, scores, OperatingPoint(rule="sensitivity", target=target))
    assert (scores[positive] >= cut).mean() >= target - 1e-9 > (scores[positive] >= cut + 0.5).mean()
    cut = thresholds.threshold(positive, scores, OperatingPoint(rule="specificity", target=target))
    assert (scores[~positive] < cut).mean() >= target - 1e-9
    cut = thresholds.threshold(positive, scores, OperatingPoint(rule="f1"))
    assert f1_score(positive, scores >= cut) == pytest.approx(max(f1_score(positive, scores >= s) for s in set(scores)))


def test_a_known_temperature_and_bias_are_recovered():
    rng = np.random.default_rng(0)
    raw = rng.normal(0, 6, 20000)
    found = fit.calibration(raw, rng.random(len(raw)) < special.expit(raw / 3 - 1))
    assert (found.temperature, found.bias) == pytest.approx((3, -1), rel=0.05)
    logits = rng.normal(0, 5, (20000, 4))
    assert fit.temperature(logits, (logits / 2.5 + rng.gumbel(size=logits.shape)).argmax(1)) == pytest.approx(
        2.5, rel=0.05
    )


def test_separable_labels_do_not_give_certainty_and_one_class_is_refused():
    raw = np.r_[-np.arange(1, 21.0), np.arange(1, 21.0)]
    assert special.expit(fit.calibration(raw, raw > 0).log_odds(1.0)) < 0.75
    with pytest.raises(ScreeningError, match="one class"):
        fit.calibration(raw, raw > 99)


def test_intervals():
    rng, positive = np.random.default_rng(0), np.arange(120) < 50
    draws = [(rng.normal(size=120) + 1.5 * positive).round(1) for _ in range(400)]
    found = [metrics.auroc(positive, scores) for scores in draws]
    assert found[0].value == pytest.approx(roc_auc_score(positive, draws[0]))
    assert 0.92 < np.mean([f.low < stats.norm.cdf(1.5 / 2**0.5) < f.high for f in found]) < 0.98
    exact = metrics.proportion(27, 30)
    assert (exact.low, exact.high) == pytest.approx(stats.binomtest(27, 30).proportion_ci())


def proposal_from(tb, old_signal, other_signal, count=200, seed=0):
    """Two images a person, with features that the shipped head reads as `old_signal` and a probe could add to."""
    rng = np.random.default_rng(seed)
    positive = np.repeat(np.arange(count) % 2 == 0, 2)
    along = np.diff(tb.profile.head.matrix, axis=0)[0]
    across = rng.normal(size=len(along))
    across -= along * (across @ along) / (along @ along)
    features = np.outer(rng.normal(size=2 * count) + old_signal * positive, along / (along @ along))
    features += np.outer(rng.normal(size=2 * count) + other_signal * positive, across / np.linalg.norm(across))
    images = pd.DataFrame(
        {
            "person": np.arange(2 * count) // 2,
            "positive": positive,
            "grade": positive * 1,
            "extras": [{"Sex": "FM"[n // 4 % 2]} for n in range(2 * count)],
        }
    )
    sample = Sample(
        images.assign(old=tb.profile.probabilities(features)[0]),
        features,
        rng.normal(size=(2 * count, 40)),
        tb.profile.population,
        {},
    )
    start = Scoring(tb.encoder, tb.profile.task, "cnn", tb.profile.head)
    return site.propose(sample, start, tb.profile, PROMISE)


def test_a_probe_is_kept_only_if_it_wins(tb):
    won, lost = proposal_from(tb, 0.5, 3), proposal_from(tb, 2.5, 0)
    assert (won.profile.method, lost.profile.method, lost.profile.head) == ("probe", "cnn", tb.profile.head)
    assert len(won.people) == len(lost.people) == 100  # those on whom the head was chosen do not set the threshold
    old, new = review.compared(won)
    assert new.auroc.value > 0.95 > old.auroc.value
    assert [(row["value"], row["positives"] + row["negatives"] > 30) for row in review.subgroups(won)] == [
        ("f", True),
        ("m", True),
    ]


def test_with_few_people_all_set_the_threshold(tb):
    proposal = proposal_from(tb, 2.5, 3, count=80)
    assert (proposal.profile.head, len(proposal.people)) == (tb.profile.head, 80)
    assert proposal.profile.threshold == pytest.approx(proposal.people.query("positive").probability.min(), rel=1e-4)
    assert (
        proposal.profile.home_figures[0].sensitivity.value == 39 / 40
    )  # the lowest is missed by the others' threshold


@pytest.mark.parametrize(("old", "other", "cause"), [(-2, 3, "reversed"), (0, 0, "near chance")])
def test_bad_labels_are_refused_with_the_cause(old, other, cause, tb):
    with pytest.raises(ScreeningError, match=cause):
        proposal_from(tb, old, other)


def test_a_threshold_moved_by_hand_gives_up_the_promise(tb):
    proposal = proposal_from(tb, 2.5, 0)
    moved = proposal.at_threshold(0.99)
    assert (moved.profile.threshold, moved.profile.operating_point.confidence) == (0.99, None)
    assert review.per_thousand(moved, 0.1)["missed"] > review.per_thousand(proposal, 0.1)["missed"]
    assert moved.profile.name != proposal.profile.name


def test_from_folders_to_an_active_profile(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "site")
    shutil.copy(folder / "positive/0.png", folder / "positive/copy.png")
    shutil.copy(folder / "positive/1.png", folder / "negative/<i>conflict.png")
    save(folder / "positive/black.png", FILM * 0)
    proposal = calibrate(folder, "diabetic-retinopathy", sensitivity=0.9)
    counts = {why: len(what) for why, what in proposal.left_out.items()}
    assert counts == {
        "Copies of another image": 1,
        "Copies with conflicting labels": 2,
        "Positive images that could not be assessed": 1,
    }
    assert "&lt;i&gt;conflict" in reports.calibration_report(proposal)
    assert ".png" not in proposal.profile.to_json()
    activate(proposal.profile)
    screener = Screener.open("diabetic-retinopathy")
    results = [screener.score(folder / f"positive/{number}.png") for number in (0, *range(2, 40))]
    assert {result.decision for result in results} == {"refer"}
    assert sorted(result.probability for result in results) == pytest.approx(
        sorted(proposal.people.query("positive").probability), abs=1e-9
    )


def test_too_few_people_are_told_how_many_and_offered_an_estimate(folder):
    with pytest.raises(ScreeningError, match=r"at least 59 positive people.*--point-estimate"):
        calibrate(folder, "diabetic-retinopathy", sensitivity=0.95)
    assert (
        calibrate(
            folder, "diabetic-retinopathy", sensitivity=0.95, point_estimate=True
        ).profile.operating_point.confidence
        is None
    )


def test_a_task_of_ones_own_takes_one_data_file(folder):
    (home.folder("tasks") / "spots.toml").write_text(
        'title = "Spots"\nkind = "fundus"\nclasses = ["clear", "spots"]\nreferable = ["spots"]\n'
    )
    activate(calibrate(folder, "spots").profile)
    result = Screener.open("spots").score(folder / "positive/0.png")
    assert (result.decision, result.grade) == ("refer", "spots")


@pytest.mark.parametrize(
    ("earlier", "ages", "expected"),
    [
        ((None, None), [40] * 40, (15, None)),
        ((None, None), [4] * 40, (None, 15)),
        ((None, None), [4] + [40] * 39, (None, None)),
        ((None, None), [None] * 30 + [40] * 10, (None, None)),
        ((15, None), [None] * 40, (15, None)),
        ((15, None), [4] * 19 + [40] * 21, (15, None)),
        ((15, None), [4] * 20 + [40] * 20, (None, None)),
        ((15, None), [4] * 40, (None, 15)),
        ((15, None), [4] * 10, (15, None)),
        ((None, 15), [40] * 40, (15, None)),
    ],
)
def test_age_limits_follow_the_people_at_the_site(earlier, ages, expected):
    images = pd.DataFrame({"age": ages, "person": range(len(ages)), "positive": np.arange(len(ages)) % 2 == 0})
    found = with_ages_of(images, Population(description="", min_age=earlier[0], max_age=earlier[1]), "chest")
    assert (found.min_age, found.max_age) == expected


def test_a_childrens_clinic_gets_a_profile_for_children_only(folder, tmp_path, dr):
    for path in folder.glob("*/*.png"):
        dicom(tmp_path / "site" / path.parent.name / path.stem, np.asarray(Image.open(path)), "RGB", PatientAge="012Y")
    child, adult = tmp_path / "site/positive/0", dicom(tmp_path / "adult", EYE, "RGB", PatientAge="050Y")
    proposal = calibrate(tmp_path / "site", "diabetic-retinopathy")
    assert "an age of 18 or more" in reports.calibration_report(proposal)
    assert dr.score(child).decision == "cannot_assess"
    assert [Screener(proposal.profile).score(file).decision for file in (child, adult)] == ["refer", "cannot_assess"]
