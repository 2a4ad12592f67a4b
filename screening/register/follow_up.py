"""Who is still to be seen to: people who await a confirmed result, and people who are due for recall."""

from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from screening import settings
from screening.register.database import Register
from screening.tables.writing import writing

# For a query that has `visits` and `decisions`: positive, negative, or blank while there is no valid result.
CONFIRMED = """coalesce((
    SELECT max(outcome) FROM confirmations AS c WHERE c.visit = visits.id AND c.task = decisions.task AND c.current
), '')"""
_DECIDED = "visits JOIN decisions ON decisions.visit = visits.id AND decisions.task = :task AND decisions.current"

_READER_REFERS = """visits.id IN (
    SELECT visit FROM findings JOIN files USING (digest) WHERE task = :task AND current AND refers AND NOT removed
)"""

_AWAITING = f"""
SELECT visits.id, patient_id, name, day, decision, urgent, {_READER_REFERS} AS by_reader, (
    SELECT words FROM confirmations AS c WHERE c.visit = visits.id AND c.task = :task AND c.current
    ORDER BY c.day DESC, c.id DESC
) AS so_far
FROM {_DECIDED} JOIN people ON people.id = person
WHERE (decision = 'refer' OR by_reader OR (decision = 'no_referral' AND audited)) AND NOT EXISTS (
    SELECT 1 FROM visits AS since JOIN confirmations AS c ON c.visit = since.id
    WHERE since.person = visits.person AND since.day >= visits.day AND c.task = :task AND c.current AND outcome != ''
)
ORDER BY urgent DESC, decision DESC, day, patient_id
"""
# With max(), SQLite takes the other columns from the same row: each person's latest visit that has an answer.
_LATEST = f"""
SELECT id, (SELECT patient_id FROM people WHERE people.id = person) AS patient_id, name, day FROM (
    SELECT visits.id, person, name, max(day) AS day, decision, {CONFIRMED} AS confirmed, {_READER_REFERS} AS by_reader
    FROM {_DECIDED}
    WHERE decision != 'cannot_assess' OR confirmed != '' GROUP BY person
)
WHERE confirmed = 'negative' OR (decision = 'no_referral' AND confirmed = '' AND NOT by_reader)
ORDER BY day, patient_id
"""


class Awaiting(NamedTuple):
    visit: int
    person: str
    name: str
    date: str
    why: str  # urgent, referred or audit
    days_waiting: int
    so_far: str  # the words of an invalid or pending test


class Recall(NamedTuple):
    visit: int
    person: str
    name: str
    date: str
    due: str


def awaiting(register: Register, task: str) -> list[Awaiting]:
    """Referred by the model or a reader, or picked for audit, and without a valid result since. The urgent first."""
    today = date.today()
    return [
        Awaiting(
            visit=row["id"],
            person=row["patient_id"],
            name=row["name"],
            date=row["day"],
            why="urgent"
            if row["urgent"]
            else "referred"
            if row["decision"] == "refer" or row["by_reader"]
            else "audit",
            days_waiting=(today - date.fromisoformat(row["day"])).days,
            so_far=row["so_far"] or "",
        )
        for row in register.query(_AWAITING, {"task": task})
    ]


def due_for_recall(register: Register, task: str, by: date | None = None) -> list[Recall]:
    """Cleared or found negative at their latest visit, and due back by that day, or by today."""
    if not (months := settings.load().recall(task)):
        return []
    due = cache(lambda day: months_after(day, months))
    last_day = (by or date.today()).isoformat()
    rows = register.query(_LATEST, {"task": task})
    return [Recall._make([*row, due(row["day"])]) for row in rows if due(row["day"]) <= last_day]


def months_after(day: str, months: int) -> str:
    return (date.fromisoformat(day) + relativedelta(months=months)).isoformat()


def write_awaiting(people: list[Awaiting], out: Path, *, identify: bool = False) -> None:
    """With a blank `result` column, so that the list can be filled in and imported."""
    with writing(out, [*_columns(Awaiting._fields, identify), "result"]) as write:
        for person in people:
            write(person._asdict() | {"result": ""})


def write_recall(people: list[Recall], out: Path, *, identify: bool = False) -> None:
    with writing(out, _columns(Recall._fields, identify)) as write:
        for person in people:
            write(person._asdict())


def _columns(fields: tuple[str, ...], identify: bool) -> list[str]:
    return [name for name in fields if name != "visit" and (identify or name != "name")]
