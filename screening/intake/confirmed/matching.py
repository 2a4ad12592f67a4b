"""Which visit a result belongs to. Where two answers are possible there is none, and the row is listed."""

import difflib
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import NamedTuple

from screening.core import outcomes
from screening.core.language import Phrase
from screening.intake.confirmed.table import Entry
from screening.register import Register
from screening.tables.matching import Identifiers, spreadsheet_number

DAYS_AFTER = {"chest": 90, "fundus": 180}  # a culture takes two months, and an eye clinic's queue longer

# A folder without dates is recorded under the day on which it was scored, which says only when it was over.
_VISITS = """
SELECT patient_id, visits.id, day, kind, name, decision != 'no_referral' OR audited,
    route IN ('batch', 'folder') AND day = substr(recorded_at, 1, 10) AND NOT EXISTS (
        SELECT 1 FROM files WHERE visit = visits.id AND json_extract(header, '$.day') != ''
    )
FROM people JOIN visits ON person = people.id JOIN decisions ON visit = visits.id AND task = :task AND current
WHERE patient_id = :person ORDER BY day
"""


class Problem(Enum):
    NO_ID = "The row has no ID."
    ROUNDED_ID = "A spreadsheet has rounded this ID. Export the table again, with IDs as text."
    NOBODY = "Nobody in the register has this ID."
    SEVERAL_PEOPLE = "This ID could be any of {people}. Export the table again, with IDs as text."
    NOT_SCREENED = "This person was not screened for this task."
    OTHER_NAME = "The register has another name for this ID. Check whose result it is."
    NO_DATE = "'{written}' is not a date."
    FUTURE = "The date is in the future."
    UNDATED = "The row has no date, and this person has visits on {days}. Type the result on the right one."
    TOO_EARLY = "It is dated before this person's visit of {day}. If it belongs there, type it in."
    TOO_LATE = "It is dated over {limit} days after this person's visit of {day}. If it belongs there, type it in."
    SEVERAL_VISITS = "It could belong to the visits of {days}. Type it on the right one."
    UNKNOWN_WORDS = "It is not known what '{words}' means."
    CONFLICT = "This specimen or day is both positive and negative. It counts as positive until one is withdrawn."


class Unmatched(Exception):
    def __init__(self, problem: Problem, **values: object) -> None:
        super().__init__(Phrase(problem.value).format(**values))
        self.problem = problem


class Candidate(NamedTuple):
    person: str
    id: int
    day: str
    kind: str
    name: str
    to_be_tested: bool
    day_unknown: bool


@dataclass(frozen=True, kw_only=True)
class Limits:
    days_before: int = 0
    days_after: int | None = None  # by default, that of the kind of image
    compare_names: bool = True


class Matcher:
    def __init__(self, register: Register, task: str, limits: Limits) -> None:
        self._connection, self._task, self._limits = register.connection(), task, limits
        known = [row[0] for row in register.query("SELECT patient_id FROM people")]
        self._identifiers = Identifiers(known)
        self._as_number: dict[int | None, list[str]] = defaultdict(list)
        for person in filter(str.isdecimal, known):
            self._as_number[_in_a_spreadsheet(person)].append(person)

    def visits_of(self, entry: Entry) -> list[Candidate]:
        """The person's visits for this task, the earliest first."""
        rows = self._connection.execute(_VISITS, {"task": self._task, "person": self._person(entry.person)})
        if found := [Candidate(*row) for row in rows]:
            return found
        raise Unmatched(Problem.NOT_SCREENED)

    def choose(self, entry: Entry, visits: list[Candidate]) -> Candidate:
        if entry.written_day and not entry.day:
            raise Unmatched(Problem.NO_DATE, written=entry.written_day)
        if not entry.day and len(visits) > 1:
            raise Unmatched(Problem.UNDATED, days=_days(visits))
        visit = self._by_day(entry.day, visits) if entry.day else visits[0]
        if self._limits.compare_names and _different_names(entry.name, visit.name):
            raise Unmatched(Problem.OTHER_NAME)
        return visit

    def _person(self, cell: str) -> str:
        if not cell:
            raise Unmatched(Problem.NO_ID)
        found = self._identifiers.matching(cell)
        if found:  # 98 is also what a spreadsheet makes of 0098
            found = list(dict.fromkeys([*found, *self._as_number.get(spreadsheet_number(cell), ())]))
        if len(found) > 1:
            raise Unmatched(Problem.SEVERAL_PEOPLE, people=", ".join(found))
        if not found:
            raise Unmatched(Problem.ROUNDED_ID if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", cell) else Problem.NOBODY)
        return found[0]

    def _by_day(self, day: str, visits: list[Candidate]) -> Candidate:
        if date.fromisoformat(day) > date.today():
            raise Unmatched(Problem.FUTURE)
        limit = DAYS_AFTER[visits[0].kind] if self._limits.days_after is None else self._limits.days_after
        near = [visit for visit in visits if self._is_near(day, visit, limit)]
        if not near:
            if earlier := [visit for visit in visits if visit.day <= day]:
                raise Unmatched(Problem.TOO_LATE, limit=limit, day=earlier[-1].day)
            raise Unmatched(Problem.TOO_EARLY, day=visits[0].day)
        if len(near) == 1:
            return near[0]
        if same_day := [visit for visit in near if visit.day == day and not visit.day_unknown]:
            return same_day[0]
        # A test follows a referral, so a later visit that cleared the person may not be the one.
        latest = near[-1]
        if latest.day <= day and (latest.to_be_tested or not any(visit.to_be_tested for visit in near)):
            return latest
        raise Unmatched(Problem.SEVERAL_VISITS, days=_days(near))

    def _is_near(self, day: str, visit: Candidate, days_after: int) -> bool:
        days_before = max(self._limits.days_before, days_after if visit.day_unknown else 0)
        return -days_before <= (date.fromisoformat(day) - date.fromisoformat(visit.day)).days <= days_after


def _in_a_spreadsheet(digits: str) -> int:
    """It drops leading zeros, and turns every digit after the fifteenth into a zero."""
    number = str(int(digits))
    return int(number[:15].ljust(len(number), "0"))


def _days(visits: list[Candidate]) -> str:
    return ", ".join(visit.day for visit in visits)


def _different_names(one: str, other: str) -> bool:
    """Only if they have no part in common, however it is spelt. Names in two scripts cannot be compared."""
    if not (one and other):
        return False
    first, second = ([part for part in outcomes.word(name).split() if len(part) > 1] for name in (one, other))
    if not (first and second) or first[0].isascii() != second[0].isascii():
        return False
    if sorted("".join(first)) == sorted("".join(second)):  # written without spaces
        return False
    return not any(part in second or difflib.get_close_matches(part, second, 1, 0.75) for part in first)
