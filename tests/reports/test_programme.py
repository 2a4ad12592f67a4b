from datetime import date

import pytest
from helpers import rows
from made_up_visits import TB, visit, week

from screening import tasks
from screening.core.errors import ScreeningError
from screening.core.header import Header
from screening.core.period import Period
from screening.register import Register, confirmations, findings, recording, visits
from screening.reports import programme

MARCH = (date(2024, 3, 1), date(2024, 3, 31))


def report(first=None, last=None):
    return programme.report(Register(), tasks.load(TB), Period.of(first, last))


def test_every_count(tmp_path):
    register, van = Register(), Header(device="=Van <b>", operator="Mensah^Ama")
    people = [  # day, decision, age, sex, results, the reader's finding
        ("03-01", "refer", 14.9, "F", ["pos", "neg"], TB),
        ("03-03", "refer", 15, "F", ["neg"], "normal"),
        ("03-04", "refer", 65, "M", ["error"], "unreadable"),
        ("03-04", "refer", None, "", [], ""),
        ("03-31", "no_referral", 24.9, "M", ["pos"], TB),
        ("03-31", "no_referral", 40, "M", [], "normal"),
        ("03-31", "no_referral", 40, "M", ["neg"], "normal"),
        ("03-31", "cannot_assess", 40, "F", [], TB),
        ("02-29", "refer", 40, "F", ["pos"], ""),
        ("04-01", "refer", 40, "F", ["pos"], ""),
    ]
    for n, (day, decision, age, sex, results, finding) in enumerate(people):
        details = {"age": age, "sex": sex, "name": "Okafor^Grace", "birth_date": "19800102"}
        one = visit(f"SECRET{n}", f"2024-{day}", decision, header=van, audited=n in (0, 4, 5), **details)
        for later, words in enumerate(results):
            confirmations.record(register, one, TB, words, f"2024-05-0{later + 1}")
        findings.record(register, visits.load(register, one).files[0].digest, tasks.load(TB), finding, reader="Rao")
    visit("other task", "2024-03-05", task="pneumonia")

    made = report(*MARCH)
    made.write_csv(tmp_path / "report.csv")
    table = {(row["by"], row["group"]): row for row in rows(tmp_path / "report.csv")}
    assert [table["all", "all"][name] for name in programme.COUNTS] == list("81344222053")
    assert [float(table["all", "all"][name]) for name in programme.RATIOS] == [4, 2, 0.5714, 0, 0.125, 0.6]

    def column(grouping, name):
        return {group: int(row[name]) for (by, group), row in table.items() if by == grouping}

    assert column("age", "screened") == {"0 to 14": 1, "15 to 24": 2, "35 to 44": 3, "65+": 1, "unknown": 1}
    assert column("sex", "referred") == {"female": 2, "male": 1, "unknown": 1}
    assert column("decision", "confirmed") == {"refer": 1, "audit": 1, "no_referral": 0, "cannot_assess": 0}
    assert column("week", "screened") == {"2024-02-26": 2, "2024-03-04": 2, "2024-03-25": 4}
    assert column("cause", "not_assessed") == {"blurred": 1}
    assert column("device", "not_assessed") == {"'=Van <b>": 1}
    assert (column("operator", "not_assessed"), made.operators) == ({"#1": 1}, {"#1": "Mensah^Ama"})

    page = " ".join(made.html().split())
    assert "in 1 of 2 referred visits, and in 1 of 3 cleared ones" in page
    assert "Of 1 cleared people who were picked at random and tested, 1 had" in page
    assert "=Van &lt;b&gt;" in page
    for private in ("SECRET", "Okafor", "1980", "Mensah", "Rao"):
        assert private not in page + (tmp_path / "report.csv").read_text(encoding="utf-8")


def test_a_period_with_nothing_or_with_nobody_assessed():
    with pytest.raises(ScreeningError, match="no visit that was screened for this task"):
        report()
    visit("A", "2024-03-05", "cannot_assess")
    with pytest.raises(ScreeningError, match="ends"):
        report(*reversed(MARCH))
    page = report().html()
    assert "No case has been confirmed" in page
    assert "cannot say how many cases were missed" in page
    assert "too few weeks" in page


@pytest.mark.parametrize(("profile", "moved"), [("first", [("referral_rate", "2024-03-04", 0.25, 0)]), ("second", [])])
def test_a_month_is_compared_with_the_weeks_before_it_under_the_same_profile(profile, moved):
    arrived = week(6, 80, refer=20) + week(7, 80, refer=20) + week(9, 80, profile=profile)
    recording.record(Register(), arrived, "batch")
    made = report(*MARCH)
    assert [(drift.measure, drift.first_week, drift.before, drift.share) for drift in made.drifts] == moved
    assert ("Cases may be being missed" in made.html()) == bool(moved)
