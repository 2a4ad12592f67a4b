"""What a programme did in a period, in counts that name nobody."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from screening import home, reports, settings
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.period import ALL_TIME, Period
from screening.register import Register
from screening.register.follow_up import CONFIRMED
from screening.reports.drift import Drift, Series, Week, drifts
from screening.tables.writing import writing
from screening.tasks import Task

COUNTS = (
    *("screened", "not_assessed", "cleared", "referred", "tested", "confirmed", "pending"),
    *("audit_picked", "unfamiliar", "read", "reader_agrees"),
)
RATIOS = {
    "number_needed_to_screen": ("screened", "confirmed"),
    "number_needed_to_test": ("tested", "confirmed"),
    "referral_rate": ("referred", "assessed"),
    "unfamiliar_share": ("unfamiliar", "assessed"),
    "not_assessed_share": ("not_assessed", "screened"),
    "agreement": ("reader_agrees", "read"),
}
COLUMNS = ("by", "group", *COUNTS, *RATIOS, "task", "from", "to")
AGE_BANDS = {"0 to 14": 0, "15 to 24": 15, "25 to 34": 25, "35 to 44": 35, "45 to 54": 45, "55 to 64": 55, "65+": 65}
_SEXES = {"F": "female", "M": "male", "O": "other"}
_UNKNOWN = "unknown"
_GROUPINGS = ("all", "decision", "age", "sex", "age_and_sex", "cause", "device", "operator", "week", "profile")
_HISTORY = timedelta(weeks=26)  # before the period, for the drift to be measured from
_PLOTTED_BEFORE, _PLOTTED = 8, 104  # weeks

# A reader has found no disease only once every image of the visit has been read.
_VISITS = f"""
SELECT person, day, date(day, '-6 days', 'weekday 1') AS week, age, sex, operator, device, audited,
    decision, reason_code AS cause, unfamiliar, profile, threshold, {CONFIRMED} AS result, (
        SELECT CASE WHEN max(refers) THEN 1 WHEN visits.read THEN max(refers) END
        FROM files JOIN findings USING (digest)
        WHERE files.visit = visits.id AND NOT removed AND findings.task = :task AND findings.current
    ) AS reader_refers
FROM decisions CROSS JOIN visits ON visits.id = decisions.visit
WHERE decisions.task = :task AND decisions.current AND day BETWEEN :since AND :last
"""

Counts = dict[str, Any]  # COUNTS, `assessed`, and RATIOS, which are None where there is nothing to divide by


@dataclass(frozen=True, kw_only=True)
class Report:
    task: Task
    first: str
    last: str
    people: int
    by: dict[str, dict[str, Counts]]  # grouping -> group -> counts
    weeks: dict[str, Counts]  # whole, and with some before the period
    drifts: list[Drift]
    drift_checked: bool  # whether there were enough weeks and visits
    profile_changed: bool  # in the weeks that are plotted
    operators: dict[str, str]  # the number that stands for each name; it is no part of the page or the CSV

    @property
    def total(self) -> Counts:
        return self.by["all"]["all"]

    def html(self) -> str:
        return reports.render("results/programme.html", report=self, clinic=settings.load().clinic, today=date.today())

    def write_html(self, out: Path) -> None:
        home.write(out, self.html())

    def write_csv(self, out: Path) -> None:
        period = {"task": self.task.name, "from": self.first, "to": self.last}
        with writing(out, COLUMNS) as write:
            for grouping, groups in self.by.items():
                for group, counts in groups.items():
                    ratios = {name: counts[name] and round(counts[name], 4) for name in RATIOS}
                    write({"by": grouping, "group": group} | counts | ratios | period)


def report(register: Register, task: Task, period: Period = ALL_TIME) -> Report:
    """Visits count in the period of their own day, with every result that has come since. Both ends are included."""
    since = max(period.first, date.min + _HISTORY) - _HISTORY
    with register.reading() as connection:
        found = connection.execute(_VISITS, {"task": task.name, "since": str(since), "last": str(period.last)})
        found.row_factory = None
        history = pd.DataFrame(found.fetchall(), columns=[column[0] for column in found.description])
    history = history.join(_counted(history))
    visits = history[history.day >= str(period.first)]
    if visits.empty:
        raise ScreeningError(_("The register has no visit that was screened for this task in this period."))
    numbers = {name: f"#{n}" for n, name in enumerate(visits.operator[visits.operator != ""].value_counts().index, 1)}
    visits = visits.assign(**_groups(visits, numbers))
    by = {grouping: _sums(visits, grouping) for grouping in _GROUPINGS}
    weeks = _sums(history, "week")
    plotted = list(weeks)[-min(len(by["week"]) + _PLOTTED_BEFORE, _PLOTTED) :]
    moved = drifts(_series(history), since=visits.week.min())
    return Report(
        task=task,
        first=visits.day.min() if period.first == date.min else str(period.first),
        last=visits.day.max() if period.last == date.max else str(period.last),
        people=visits.person.nunique(),
        by=by,
        weeks={week: weeks[week] for week in plotted},
        drifts=moved or [],
        drift_checked=moved is not None,
        profile_changed=history.profile[history.week >= plotted[0]].nunique() > 1,
        operators={number: str(name) for name, number in numbers.items()},
    )


def _counted(visits: pd.DataFrame) -> pd.DataFrame:
    """For each visit, whether it counts under each heading. The columns' names end with `?`."""
    referred, cleared = visits.decision == "refer", visits.decision == "no_referral"
    assessed, tested = referred | cleared, visits.result != ""
    read = assessed & visits.reader_refers.notna()
    counted = {
        "screened": True,
        "assessed": assessed,
        "not_assessed": ~assessed,
        "cleared": cleared,
        "referred": referred,
        "tested": tested,
        "confirmed": visits.result == "positive",
        "pending": referred & ~tested,
        "audit_picked": cleared & (visits.audited == 1),
        "unfamiliar": assessed & (visits.unfamiliar == 1),
        "read": read,
        "reader_agrees": read & (referred == (visits.reader_refers == 1)),
    }
    return pd.DataFrame(counted, index=visits.index).add_suffix("?")


def _groups(visits: pd.DataFrame, operators: dict[Any, str]) -> dict[str, Any]:
    bands = pd.cut(visits.age.astype(float), [*AGE_BANDS.values(), float("inf")], labels=list(AGE_BANDS), right=False)
    age, sex = bands.astype(object).fillna(_UNKNOWN), visits.sex.map(_SEXES).astype(object).fillna(_UNKNOWN)
    return {
        "all": "all",
        "decision": visits.decision.mask(visits["audit_picked?"], "audit"),
        "age": age,
        "sex": sex,
        "age_and_sex": age + ", " + sex,
        "cause": visits.cause.where(visits["not_assessed?"]),
        "device": visits.device.replace("", _UNKNOWN),
        "operator": visits.operator.map(operators).astype(object).fillna(_UNKNOWN),
    }


def _sums(visits: pd.DataFrame, grouping: str) -> dict[str, Counts]:
    sums = visits.filter(like="?").groupby(visits[grouping]).sum().rename(columns=lambda name: name.rstrip("?"))
    groups: dict[str, Counts] = sums.to_dict("index")
    for counts in groups.values():
        for ratio, (part, whole) in RATIOS.items():
            counts[ratio] = counts[part] / counts[whole] if counts[whole] else None
    return groups


def _series(visits: pd.DataFrame) -> list[Series]:
    """A new profile or threshold moves the referral rate on purpose, so each is compared only with itself."""

    def of(part: pd.DataFrame, measure: str) -> list[Week]:
        hits, among = RATIOS[measure]
        return [Week(week, sums[hits], sums[among]) for week, sums in _sums(part, "week").items() if sums[among]]

    found = [Series("not_assessed_share", of(visits, "not_assessed_share"), rise_only=True)]
    for _profile, part in visits.groupby(["profile", "threshold"]):
        found.append(Series("referral_rate", of(part, "referral_rate")))
        found.append(Series("unfamiliar_share", of(part, "unfamiliar_share"), rise_only=True))
    return found
