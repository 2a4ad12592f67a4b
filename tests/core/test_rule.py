from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import DR, KINDS, TB, file, result, visit

from screening.core import rule
from screening.core.header import Header
from screening.core.reasons import Code, Reason
from screening.core.results import Result


def eye(name, kind="well", **fields):
    return file(name, kind, DR, **fields)


BOTH = (eye("1_left"), eye("1_right"))


@pytest.mark.parametrize(
    ("files", "decision", "cause"),
    [
        ([file("a"), file("b", "sick"), file("c", "unread")], "refer", None),
        ([file("a"), file("b", "unread")], "cannot_assess", Code.UNOPENABLE),
        ([file("a"), file("b", "unread", dismissed=True)], "no_referral", None),
        ([file("b", "unread", dismissed=True)], "cannot_assess", Code.NO_IMAGE),
        ([file("a", "blurred")], "cannot_assess", Code.BLURRED),
        ([file("a", "blurred"), file("b")], "no_referral", None),
        ([file("a", "clutter"), file("b")], "no_referral", None),
        ([file("a", undated=True), file("b", "blurred")], "cannot_assess", Code.UNDATED),
        ([file("a", "sick", undated=True), file("b")], "refer", None),
        ([file("a", patient="1"), file("b", patient="2")], "cannot_assess", Code.DIFFERENT_PEOPLE),
        ([file("a", patient="1"), file("b", patient="2", vouched_for=True)], "no_referral", None),
        ([file("a"), file("b", task="pneumonia")], "cannot_assess", Code.NOT_SCORED),
    ],
)
def test_films(files, decision, cause):
    outcome = rule.decide(visit(*files), TB)
    assert (outcome.decision, outcome.reason and outcome.reason.root) == (decision, cause)


@pytest.mark.parametrize(
    ("files", "decision", "words"),
    [
        (BOTH, "no_referral", "None"),
        ([eye("a", seen="left"), eye("b", seen="right")], "no_referral", "None"),
        ([eye("1_right", "sick"), eye("1_left", "blurred"), eye("2_left")], "refer", "None"),
        ([eye("1_left")], "cannot_assess", "of the right eye. Take one"),
        ([eye("a", seen="left"), eye("b", seen="left")], "cannot_assess", "of the right eye"),
        ([eye("1_left"), eye("1_right", "blurred")], "cannot_assess", "right eye. 1_right: The image is too blurred"),
        ([eye("1_left"), eye("1_right", "off centre")], "cannot_assess", "macula is not in view"),
        ([eye("a"), eye("b")], "cannot_assess", "not known which eye a shows"),
        ([eye("1_left"), eye("1_right", seen="left")], "cannot_assess", "not known which eye 1_right"),
        ([eye("1_left"), eye("1_right", seen="left", chosen_side="right")], "no_referral", "None"),
        ([eye("1_left", digest="same"), eye("1_right", digest="same")], "cannot_assess", "left or right eye"),
        ([*BOTH, eye("scan.pdf", "unread")], "cannot_assess", "scan.pdf"),
    ],
)
def test_eyes(files, decision, words):
    outcome = rule.decide(visit(*files), DR)
    assert outcome.decision == decision
    assert words in str(outcome.reason)


def test_a_person_with_one_eye_needs_that_eye_alone():
    decisions = [rule.decide(visit(eye("1_left"), only_eye=side), DR).decision for side in ("left", "right")]
    assert decisions == ["no_referral", "cannot_assess"]


def test_one_id_with_two_birth_dates_is_two_people():
    one, other = (replace(file(day), header=Header(patient_id="0", birth_date=day)) for day in ("19500101", "19800101"))
    assert rule.decide(visit(one, other), TB).reason.code is Code.DIFFERENT_PEOPLE


@pytest.mark.parametrize(
    ("kinds", "overall"),
    [(("well", "well"), "no_referral"), (("well", "blurred"), "cannot_assess"), (("blurred", "sick"), "refer")],
)
def test_the_overall_decision_is_the_most_pressing(kinds, overall):
    results = {task: result("a", kind, task) for task, kind in zip((TB, "pneumonia"), kinds, strict=True)}
    assert rule.overall(rule.outcomes(visit(replace(file("a"), results=results))).values()) == overall
    assert rule.overall([]) == "cannot_assess"


def any_file(task, kinds=tuple(KINDS)):
    sides = st.sampled_from(["", "left", "right"])
    return st.builds(
        file,
        st.from_regex(r"[1-9][0-9]{5}(_left|_right)?", fullmatch=True),
        st.sampled_from(kinds),
        st.just(task),
        seen=sides,
        stated_side=sides,
        undated=st.booleans(),
        patient=st.sampled_from(["", "", "A", "B"]),
    )


@st.composite
def visits(draw):
    task = draw(st.sampled_from([TB, DR]))
    files = draw(st.lists(any_file(task), min_size=1, max_size=5, unique_by=lambda file: file.name))
    return task, visit(*files, only_eye=draw(st.sampled_from(["", "left"])))


@settings(max_examples=150)
@given(visits(), st.randoms())
def test_order_never_matters(drawn, random):
    task, found = drawn
    shuffled = replace(found, files=tuple(random.sample(found.files, len(found.files))))
    assert rule.decide(shuffled, task) == rule.decide(found, task)


@settings(max_examples=150)
@given(visits(), st.data())
def test_adding_a_file_never_removes_a_referral_and_an_unread_one_never_clears(drawn, data):
    task, found = drawn

    def after(kinds):
        return rule.decide(replace(found, files=(*found.files, data.draw(any_file(task, kinds)))), task).decision

    if rule.decide(found, task).decision == "refer":
        assert after(tuple(KINDS)) == "refer"
    assert after(("unread",)) != "no_referral"
    assert after(("sick",)) == "refer"


def test_a_result_is_stored_and_read_back_whole():
    nested = Reason(Code.NO_LEFT_EYE, {"why": Reason(Code.TOO_YOUNG, {"limit": 15.0, "age": 3})})
    for original in (result("a", "sick", urgent=True, side="left"), result("a", "blurred", cause=nested)):
        assert Result.from_plain(original.as_plain()) == original
