import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_visits import TB, ago, confirmed, visit

from screening.core.errors import ScreeningError
from screening.core.header import Header
from screening.intake.confirmed import importing
from screening.intake.confirmed.matching import Limits, Problem
from screening.intake.confirmed.table import Layout, read_results
from screening.register import Register, confirmations, corrections


@pytest.fixture
def load(tmp_path):
    def load(*lines, header="Patient ID,Date,Result,Sample ID", layout=None, act=importing.record, task=TB, **options):
        (path := tmp_path / "lab.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
        return act(Register(), task, read_results(path, layout or Layout()), importing.Options(**options))

    return load


def problems(summary):
    return [row.problem for row in summary.listed]


def stored():
    return [tuple(row) for table in ("confirmations", "history") for row in Register().query(f"SELECT * FROM {table}")]


@pytest.mark.parametrize(
    ("known", "cell", "found"),
    [
        (["0098"], "98", "0098"),
        (["0098"], "98.0", "0098"),
        (["tb-7"], " TB-7 ", "tb-7"),
        (["0098", "98"], "0098", "0098"),
        (["0098", "98"], "98", Problem.SEVERAL_PEOPLE),
        (["0098", "098"], "98", Problem.SEVERAL_PEOPLE),
        (["98"], "098", Problem.NOBODY),
        (["A98"], "98", Problem.NOBODY),
        (["123000000000"], "1.23E+11", Problem.ROUNDED_ID),
        (["1234567890123450", "1234567890123457"], "1234567890123450", Problem.SEVERAL_PEOPLE),
        (["A"], "", Problem.NO_ID),
    ],
)
def test_whose_a_result_is(load, known, cell, found):
    visits = {person: visit(person, ago(5)) for person in known}
    summary = load(f"{cell},{ago(4)},Trace,")
    assert [person for person in known if confirmed(visits[person])] + problems(summary) == [found]


@pytest.mark.parametrize(
    ("visits", "days_ago", "found"),
    [
        ({10: "refer"}, 10, 10),
        ({100: "refer"}, 10, 100),
        ({101: "refer"}, 10, Problem.TOO_LATE),
        ({10: "refer"}, 11, Problem.TOO_EARLY),
        ({10: "refer"}, -1, Problem.FUTURE),
        ({10: "refer"}, None, 10),
        ({400: "refer", 10: "refer"}, None, Problem.UNDATED),
        ({400: "refer", 10: "refer"}, 398, 400),
        ({400: "refer", 10: "no_referral"}, 8, 10),
        ({20: "refer", 10: "refer"}, 11, 20),
        ({20: "cannot_assess", 10: "refer"}, 8, 10),
        ({20: "refer", 10: "no_referral"}, 8, Problem.SEVERAL_VISITS),
        ({20: "refer", 10: "no_referral"}, 10, 10),
    ],
)
def test_which_visit_a_result_joins(load, visits, days_ago, found):
    made = {days: visit("A", ago(days), decision) for days, decision in visits.items()}
    summary = load(f"A,{'' if days_ago is None else ago(days_ago)},1+,")
    assert [days for days in made if confirmed(made[days])] + problems(summary) == [found]


def test_a_folder_without_dates_may_have_been_scored_after_its_results_came(load):
    late, live = visit("late", ""), visit("live", "", route="screen")
    dated = visit("dated", ago(0), header=Header(day=ago(0)))
    twice = [visit("twice", ago(40)), visit("twice", "")]
    rows = [f"{person},{ago(20)},negative," for person in ("late", "live", "dated", "twice")]
    assert problems(load(*rows)) == [Problem.TOO_EARLY, Problem.TOO_EARLY, Problem.SEVERAL_VISITS]
    assert [confirmed(one) for one in (late, live, dated, *twice)] == ["negative", "", "", "", ""]
    load(*rows, limits=Limits(days_before=20))
    assert confirmed(live) == "negative"


def test_the_order_of_day_and_month_is_never_guessed(load):
    january, february = visit("A", "2024-01-01"), visit("A", "2024-02-01")
    with pytest.raises(ScreeningError, match="could be 01 February 2024 or 02 January 2024"):
        load("A,01/02/2024,pos,")
    load("A,01/02/2024,pos,", layout=Layout(dates="month-first"))
    assert (confirmed(january), confirmed(february)) == ("positive", "")
    assert problems(load("A,last week,pos,")) == [Problem.NO_DATE]


def test_rows_for_another_task_or_another_name_are_listed(load):
    visit("P", ago(5), task="pneumonia")
    names = {"A": "Mohamed Diallo", "B": "DIALLO Aïssatou", "C": "Grace Okafor", "D": "Диалло", "E": ""}
    visits = {person: visit(person, ago(5), name="Dialo^Mohammed") for person in names}
    rows = [f"{person},{name},pos" for person, name in (names | {"P": ""}).items()]
    assert problems(load(*rows, header="ID,Name,Result")) == [Problem.OTHER_NAME, Problem.NOT_SCREENED]
    assert [person for person in names if not confirmed(visits[person])] == ["C"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Sample ID,Patient ID,RIF result,MTB result,HIV result", "B,A,DETECTED,NOT DETECTED,POSITIVE"),
        ("Patient No.,Xpert MTB/RIF result,Rifampicin resistance,Result date", f"A,neg,DETECTED,{ago(1)}"),
        ("Patient,Patient ID,Date of birth,Result,Result status", "B,A,01/02/1980,neg,final"),
        ("ID,Date reported,Date collected,Collected by,Result", f"A,{ago(-9)},{ago(4)},Ana,neg"),
        ("N° patient;Date de naissance;Date de prélèvement;Résultat", f"A;01/02/1980;{ago(4)};Négatif"),
        ("Patient ID,Collection,Assay,Test Result", "A,spot,Xpert MTB-RIF Ultra,MTB NOT DETECTED"),
        ("Patient ID,Test Type,Assay,Test Result", "A,Specimen,Xpert MTB-RIF Assay G4,MTB NOT DETECTED"),
        ("Patient ID,Test,Result", "A,Culture,No growth"),
    ],
)
def test_the_right_columns_are_found(load, header, row):
    one, other = visit("A", ago(5)), visit("B", ago(5))
    assert problems(load(row, header=header)) == []
    assert (confirmed(one), confirmed(other)) == ("negative", "")


@pytest.mark.parametrize(
    ("header", "layout", "message"),
    [
        ("Patient ID,Smear result,Xpert result", None, "several columns that could be the result"),
        ("Patient ID,Smear,Xpert result", None, "several columns that could be the result"),
        ("Patient ID,Age,RIF result", None, "which column holds the result"),
        ("Patient ID,MTB,RIF", Layout(result_column="rif"), "drug resistance"),
        ("Sample ID,Age,Result", None, "which column holds the ID"),
    ],
)
def test_columns_that_leave_a_doubt_are_refused(load, header, layout, message):
    with pytest.raises(ScreeningError, match=message):
        load("A,neg,DETECTED", header=header, layout=layout)


def test_a_table_for_tuberculosis_is_refused_for_another_task(load):
    with pytest.raises(ScreeningError, match="holds results for TB"):
        load("A,negative", header="ID,Xpert result", task="pneumonia")


def test_rows_of_another_test_are_not_taken_for_tuberculosis(load):
    one = visit("A", ago(5))
    rows = ("A,MTB,NOT DETECTED", "A,RIF resistance,DETECTED", "A,Xpert HIV-1 Qual,POSITIVE")
    summary = load(*rows, header="ID,Test,Result")
    assert list(summary.unknown) == ["DETECTED (test: RIF resistance)", "POSITIVE (test: Xpert HIV-1 Qual)"]
    again = load(*rows, header="ID,Test,Result", meanings=dict.fromkeys(summary.unknown, "unrelated"))
    assert (again.unrelated, again.listed, confirmed(one)) == (2, [], "negative")


def test_unknown_words_are_explained_once_and_can_be_explained_anew(load):
    one, two = visit("A", ago(5)), visit("B", ago(5))
    assert load("A,,TT,").unknown == {"TT": 1}
    assert len(load("A,,TT,", meanings={"tt": "negative"}, act=importing.preview).new) == 1
    assert load("A,,TT,").unknown == {"TT": 1}
    load("A,,TT,", meanings={"tt": "negative"})
    load("B,,tt,")
    assert (confirmed(one), confirmed(two)) == ("negative", "negative")
    assert load("A,,TT,", meanings={"TT": "positive"}).changed_by_meanings == 2
    assert (confirmed(one), confirmed(two)) == ("positive", "positive")


def test_one_is_no_yes_among_other_codes(load):
    one = visit("A", ago(5))
    assert load("A,,1,", "B,,2,").unknown == {"1": 1, "2": 1}
    assert confirmed(one) == ""


def test_several_specimens_are_no_conflict(load):
    visits = [visit(person, ago(5)) for person in "ABC"]
    summary = load(
        *(f"A,{ago(4)},Scanty,1", f"A,{ago(4)},neg,2"),
        *(f"B,{ago(4)},ERROR,3", f"B,{ago(4)},neg,3"),
        *(f"C,{ago(4)},pos,", f"C,{ago(3)},neg,"),
    )
    assert (summary.listed, [confirmed(one) for one in visits]) == ([], ["positive", "negative", "positive"])


def test_a_corrected_result_is_a_conflict_until_it_is_called_one_and_an_old_export_does_not_undo_it(load):
    one = visit("A", ago(5))
    first, corrected = (f"A,{ago(4)},MTB DETECTED LOW,007", f"A,{ago(4)},neg,8"), f"A,{ago(2)},MTB NOT DETECTED,7"
    load(*first)
    for _ in range(2):
        assert (problems(load(corrected)), confirmed(one)) == ([Problem.CONFLICT], "positive")
    assert (problems(load(corrected, *first, corrections=True)), confirmed(one)) == ([Problem.CONFLICT] * 2, "positive")
    assert (problems(load(corrected, corrections=True)), confirmed(one)) == ([], "negative")
    assert (load(*first).withdrawn, confirmed(one)) == (1, "negative")
    load(*first, corrections=True)
    assert confirmed(one) == "positive"


def test_a_row_stays_where_it_went_and_last_year_s_does_not_join_a_new_visit(load):
    first, old = visit("A", ago(20)), visit("B", ago(400))
    rows = (f"A,{ago(8)},pos,", "B,,neg,")
    load(*rows)
    second, new = visit("A", ago(10)), visit("B", ago(1))
    assert problems(load(*rows)) == [Problem.UNDATED]
    assert [confirmed(one) for one in (first, second, old, new)] == ["positive", "", "negative", ""]


def test_a_listed_row_that_was_typed_in_is_not_listed_again(load):
    one = visit("A", ago(5))
    assert problems(load(f"A,{ago(6)},2+,")) == [Problem.TOO_EARLY]
    confirmations.record(Register(), one, TB, "positive", ago(6))
    assert problems(load(f"A,{ago(6)},2+,")) == []


def test_a_result_that_came_by_a_wrong_id_does_not_follow_the_visit(load):
    own, mistyped = visit("A", ago(20)), visit("A", ago(10))
    load(f"A,{ago(8)},neg,")
    assert confirmed(mistyped) == "negative"
    corrections.correct_id(Register(), mistyped, "B", "")
    load(f"A,{ago(8)},neg,")
    assert (confirmed(own), confirmed(mistyped)) == ("negative", "")


ROWS = st.tuples(st.sampled_from("AB"), st.integers(1, 3), st.sampled_from(["pos", "neg", "error", "pending"]))


@given(st.lists(st.tuples(ROWS, st.sampled_from(["", "1", "2"])), min_size=1, max_size=8), st.integers(0, 99))
def test_overlapping_exports_in_any_order_give_one_answer_and_a_second_import_changes_nothing(load, rows, seed):
    Register().query("DELETE FROM people")
    visits = {person: visit(person, ago(5)) for person in "AB"}
    lines = [f"{person},{ago(days)},{words},{specimen}" for (person, days, words), specimen in rows]
    rng = random.Random(seed)
    load(*rng.sample(lines, len(lines) // 2 + 1))
    load(*rng.sample(lines, len(lines)))
    for person, one in visits.items():
        said = [words for (whose, _, words), _ in rows if whose == person]
        order = {"pos": "positive", "neg": "negative", "error": "invalid", "pending": "pending"}
        assert confirmed(one) == next((order[words] for words in order if words in said), "")
    before = stored()
    assert load(*lines).held == len(lines)
    assert stored() == before
