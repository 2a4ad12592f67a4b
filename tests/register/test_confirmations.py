import pytest
from made_up_visits import TB, ago, confirmed, visit

from screening.core.errors import ScreeningError
from screening.register import Register, confirmations, export, visits
from screening.register.vocabulary import Vocabulary


def test_a_typed_result_replaces_a_slip_of_the_hand_and_the_history_keeps_it():
    register, one = Register(), visit("A", ago(5))
    for words in ("positive", "MTB NOT DETECTED", "MTB NOT DETECTED"):
        confirmations.record(register, one, TB, words, operator="Ana")
    assert [(test.meaning, test.operator) for test in confirmations.of_visit(register, one)] == [("negative", "Ana")]
    assert [event["words"] for event in visits.history(register, one) if "words" in event] == ["positive"]
    confirmations.record(register, one, TB, " ")
    assert confirmed(one) == ""


def test_any_positive_specimen_counts_also_in_the_export():
    register, one = Register(), visit("A", ago(5))
    seen = []
    for days, words in enumerate(("pending", "Error 5007", "neg", "Scanty", "negative")):
        confirmations.record(register, one, TB, words, ago(5 - days))
        seen.append((confirmed(one), next(export.rows(register))["confirmed"]))
    assert seen == [("pending", ""), ("invalid", ""), ("negative", "negative"), *[("positive", "positive")] * 2]


@pytest.mark.parametrize(
    ("task", "words", "day", "message"),
    [
        (TB, "maybe", "", "not known"),
        (TB, "positive", "01/02/2020", "year first"),
        (TB, "positive", ago(-2), "future"),
        ("pneumonia", "positive", "", "not screened"),
    ],
)
def test_what_cannot_be_typed(task, words, day, message):
    one = visit("A", ago(5))
    with pytest.raises(ScreeningError, match=message):
        confirmations.record(Register(), one, task, words, day)
    assert confirmed(one) == ""


@pytest.mark.parametrize(
    ("task", "words", "meaning"),
    [
        ("pneumonia", "MTB DETECTED", None),
        ("pneumonia", "MTB NOT DETECTED", None),
        ("pneumonia", "+", "positive"),
        ("glaucoma", "low", None),
        ("glaucoma", "Négatif", "negative"),
        ("diabetic-retinopathy", "Mild NPDR", "negative"),
        ("diabetic-retinopathy", "PDR", "positive"),
        ("diabetic-retinopathy", "1", None),
        ("diabetic-retinopathy", "ungradable", "invalid"),
        (TB, "1", "positive"),
    ],
)
def test_words_are_read_for_their_own_task(task, words, meaning):
    assert Vocabulary(Register(), task).meaning(words) == meaning
