"""Calibration from features that are made up, so that the right answer is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from screening import ScreeningError
from screening.calibration import site, verification
from screening.calibration.cohort import Cohort, taught
from screening.calibration.heads import Start
from screening.calibration.review import Review
from screening.calibration.sample import Sample
from screening.calibration.scorer import Scorer
from screening.profiles.evidence import OperatingPoint
from screening.reports.calibration import Pages

GUARANTEE = OperatingPoint(rule="sensitivity", target=0.9, confidence=0.95)
FOLDER = Cohort(name="made up", origin="", images=[], left_out={})


def people(tb, old_signal, other_signal, count=200, seed=0):
    """Two images a person, with features that the shipped head reads as `old_signal` and a probe could add to."""
    rng = np.random.default_rng(seed)
    positive = np.repeat(np.arange(count) % 2 == 0, 2)
    along = np.diff(tb.profile.head.matrix, axis=0)[0]
    across = np.random.default_rng(99).normal(size=len(along))
    across -= along * (across @ along) / (along @ along)
    centre = -2.5 - np.diff(tb.profile.head.bias)[0]
    features = np.outer(rng.normal(centre, size=2 * count) + old_signal * positive, along / (along @ along))
    features += np.outer(rng.normal(size=2 * count) + other_signal * positive, across / np.linalg.norm(across))
    return pd.DataFrame(
        {
            "person": np.arange(2 * count) // 2 + 10_000 * seed,
            "patient_id": [f"secret-{seed}-{number // 2}" for number in range(2 * count)],
            "digest": [f"picture-{seed}-{number}" for number in range(2 * count)],
            "positive": positive,
            "grade": positive * 1,
            "features": list(features),
            "appearance": list(rng.normal(size=(2 * count, 40))),
            "extras": [{"Sex": "FM"[number // 4 % 2]} for number in range(2 * count)],
        }
    ).assign(weight=1.0, assessed=True, age=None, sex="", device="")


def propose(tb, images, base=None, old=None, point=GUARANTEE, cohort=FOLDER):
    base = base or tb.profile
    old, scorer, features = old or base, Scorer.of(base, tb.encoder), np.stack(images.features.tolist())
    images = images.assign(
        log_odds=scorer.log_odds(features), old=old.probabilities(features)[0], taught=taught(images, base, old)
    )
    start = Start(tb.encoder, base.task, None, scorer, base)
    return site.from_sample(Sample(images, base.population, {}), cohort, start, old, point, "Kibera")


def test_a_probe_is_kept_only_if_it_wins(tb):
    won, lost = propose(tb, people(tb, 0.5, 3)), propose(tb, people(tb, 2.5, 0))
    assert (won.profile.method, lost.profile.method, lost.profile.head) == ("probe", "cnn", tb.profile.head)
    assert len(won.people) == len(lost.people) == 100  # those on whom the head was chosen do not set the threshold
    old, new = Review(won).figures.values()
    assert new.auroc.value > 0.95 > old.auroc.value
    assert (len(won.profile.learners), lost.profile.learners) == (300, ())


def test_with_few_people_all_set_the_threshold(tb):
    proposal = propose(tb, people(tb, 2.5, 3, count=80))
    assert (proposal.profile.head, len(proposal.people)) == (tb.profile.head, 80)


@pytest.mark.parametrize("known_by", ["digest", "patient_id"])
def test_a_heads_training_people_never_count_as_held_out_later(known_by, tb):
    images = people(tb, 0.5, 3)
    first = propose(tb, images)
    assert not any(word in first.profile.to_json() for word in ("secret-", "picture-"))
    other = {"digest": "patient_id", "patient_id": "digest"}[known_by]
    again = images.assign(**{other: images[other] + " changed"})
    second = propose(tb, again, first.profile)
    assert set(second.people.index) == set(first.people.index)
    assert second.profile.home_figures[0].auroc == first.profile.home_figures[0].auroc
    assert second.profile.learners == first.profile.learners
    grown = propose(tb, pd.concat([again, people(tb, 0.5, 3, seed=1)], ignore_index=True), second.profile)
    learners = set(images.person) - set(first.people.index)
    assert (len(grown.people), learners & set(grown.people.index)) == (200, set())
    with pytest.raises(ScreeningError, match="100 people taught the model earlier"):
        propose(tb, again[again.person.isin(learners)], first.profile)


def test_a_new_head_remembers_who_taught_the_network(tb):
    trained = tb.profile.replaced(learners=(1, 2, 3))
    assert {1, 2, 3} < set(propose(tb, people(tb, 0.5, 3), trained).profile.learners)


def test_a_head_whose_learners_are_unknown_is_learnt_again_or_gets_no_guarantee(tb):
    unknown = tb.profile.replaced(method="probe", learners=None)
    assert propose(tb, people(tb, 2.5, 0), unknown).profile.learners
    few = propose(tb, people(tb, 2.5, 0, count=80), unknown)
    assert few.profile.operating_point.confidence is None
    assert any("not recorded" in caution for caution in few.cautions)


@pytest.mark.parametrize(("old", "other", "cause"), [(-2, 3, "reversed"), (0, 0, "near chance")])
def test_bad_labels_are_refused_with_the_cause(old, other, cause, tb):
    with pytest.raises(ScreeningError, match=cause):
        propose(tb, people(tb, old, other))


def test_too_few_people_are_told_how_many_and_offered_an_estimate(tb):
    point = GUARANTEE.model_copy(update={"target": 0.95})
    with pytest.raises(ScreeningError, match=r"at least 59 positive people.*there are 40.*point estimate") as refusal:
        propose(tb, people(tb, 2.5, 0, count=80), point=point)
    assert "--" not in str(refusal.value)
    aimed = propose(tb, people(tb, 2.5, 0, count=80), point=point.model_copy(update={"confidence": None}))
    assert "no guarantee" in Review(aimed).guarantee


def test_a_folder_of_referred_people_gives_no_claim_of_sensitivity(tb):
    images = people(tb, 2, 0, count=400)
    images["score"] = tb.profile.probabilities(np.stack(images.features.tolist()))[0]
    referred = images[images.groupby("person").score.transform("max") >= tb.profile.threshold]
    proposal = propose(tb, referred)
    assert (proposal.only_referred, proposal.profile.threshold) == (True, tb.profile.threshold)
    assert (proposal.profile.operating_point.target, Review(proposal).figures) == (None, {})
    for page in (Pages(proposal).document, Pages(proposal.at_threshold(0.5)).for_the_app):
        assert "audit share" in page
        assert not any(claim in page for claim in ("confidence", "Sensitivity", "Cases missed"))
    with pytest.raises(ScreeningError, match="Another model cannot be fitted"):
        propose(tb, referred, tb.profile.replaced(name="another"), tb.profile)
    assert not propose(tb, referred, cohort=replace(FOLDER, only_referred=False)).only_referred


def test_a_model_that_refers_everyone_is_not_taken_for_selective_testing():
    rng = np.random.default_rng(0)
    draws = [rng.random(100) for _ in range(300)]
    assert np.mean([verification.cut_off_at(0.3, scores[scores >= 0.3]) for scores in draws]) > 0.99
    assert not any(verification.cut_off_at(0.3, scores) for scores in draws)
    assert not any(verification.cut_off_at(0.3, 0.6 + 0.4 * scores) for scores in draws)


def test_a_threshold_moved_by_hand_gives_up_the_guarantee(tb):
    proposal = propose(tb, people(tb, 2.5, 0))
    moved = proposal.at_threshold(0.99)
    assert (moved.profile.threshold, moved.profile.operating_point.confidence) == (0.99, None)
    missed = [Review(each).per_thousand(0.1)["New profile"].missed for each in (proposal, moved)]
    assert missed[0] < 10 < 50 < missed[1]
    assert moved.profile.name != proposal.profile.name


def test_a_clearly_worse_profile_is_called_so(tb):
    images = people(tb, 1.2, 3)
    better = propose(tb, images)
    assert Review(better).worse == ""
    weaker = propose(tb, people(tb, 1.2, 3, count=100, seed=1), tb.profile, better.profile)
    assert "less well than the profile in use" in Review(weaker).worse
    assert "clearly worse" in Pages(weaker).for_the_app
    same = propose(tb, people(tb, 1.2, 3, count=100, seed=1), better.profile)
    assert Review(same).worse == ""
    assert "more of every 100 healthy people" in Review(same.at_threshold(1e-9)).worse


def test_the_change_of_scale_is_explained(tb):
    proposal = propose(tb, people(tb, 2.5, 0))
    lowest_referred = proposal.people[proposal.people.probability >= proposal.profile.threshold].old.min()
    assert f"the same line as {lowest_referred:.2%} on the old scale" in Review(proposal).scale
    assert "do not compare" in Review(propose(tb, people(tb, 0.5, 3))).scale


def test_a_site_profile_names_its_site_and_keeps_the_models_terms_and_limits(tb):
    profile = propose(tb, people(tb, 2.5, 0)).profile
    assert (profile.site, profile.home_figures[0].data, profile.calibrated_here) == ("Kibera", "Kibera", True)
    assert not profile.gives_probability  # nothing says that these are all who were screened
    assert profile.date >= "2026"
    assert set(tb.profile.evidence.data) < set(profile.evidence.data)
    assert set(tb.profile.evidence.limits) < set(profile.evidence.limits)
    assert propose(tb, people(tb, 2.5, 0), profile).profile.evidence == profile.evidence


def test_local_calibration_lets_a_withheld_profile_decide(tb):
    withheld = tb.profile.replaced(evidence=tb.profile.evidence.model_copy(update={"needs_local_calibration": True}))
    assert propose(tb, people(tb, 2.5, 0), withheld, tb.profile).profile.refusal == ""
