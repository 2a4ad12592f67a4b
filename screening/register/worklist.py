"""Finding visits: one page at a time, however many there are."""

from dataclasses import dataclass
from sqlite3 import Row

from screening.register.database import Register
from screening.register.findings import SOMETHING_ELSE

PAGE = 50
_READ_ABNORMAL = f"""EXISTS (
    SELECT 1 FROM files JOIN findings USING (digest)
    WHERE visit = visits.id AND NOT removed AND current AND (refers OR finding = '{SOMETHING_ELSE}')
)"""
_VISITS = "visits JOIN people ON people.id = person"


@dataclass(frozen=True, kw_only=True)
class Filter:
    search: str = ""  # part of an ID or a name
    day: str = ""
    decision: str = ""
    unread: bool = False
    by_day: bool = True  # otherwise the most pressing come first, whatever their day
    also: int = 0  # the visit on show, which stays in the list when it has been read
    among: str = ""  # a JSON list of visits, such as those of one folder


@dataclass(frozen=True)
class Page:
    visits: list[Row]
    counts: dict[str, int]  # by overall decision, whichever one is chosen
    number: int  # from 0
    pages: int


def page(register: Register, chosen: Filter, number: int = 0) -> Page:
    """The latest day first, and within a day the most pressing."""
    conditions = ["overall IS NOT NULL"]
    if chosen.search:
        conditions.append(
            "(name LIKE :pattern ESCAPE '|' OR "
            "person IN (SELECT id FROM people WHERE patient_id LIKE :pattern ESCAPE '|'))"
        )
    if chosen.day:
        conditions.append("day = :day")
    if chosen.among:
        conditions.append("id IN (SELECT value FROM json_each(:among))")
    if chosen.unread:
        conditions.append("(NOT read OR id = :also)")
    where = " AND ".join(conditions)
    words = (word.replace("|", "||").replace("%", "|%").replace("_", "|_") for word in chosen.search.split())
    values = vars(chosen) | {"pattern": f"%{'%'.join(words)}%", "size": PAGE}
    with register.reading():
        counts = dict(
            map(tuple, register.query(f"SELECT overall, count(*) FROM visits WHERE {where} GROUP BY 1", values))
        )
        total = counts.get(chosen.decision, 0) if chosen.decision else sum(counts.values())
        pages = max(-(-total // PAGE), 1)
        number = min(max(number, 0), pages - 1)
        order = f"ORDER BY {'day DESC,' if chosen.by_day else ''} priority DESC, visits.id"
        ids = f"SELECT id FROM visits WHERE {where} AND :decision IN ('', overall) {order} LIMIT :size OFFSET :skipped"
        rows = register.query(
            f"SELECT visits.*, patient_id, priority >= 6 AS urgent, {_READ_ABNORMAL} AS read_abnormal "
            f"FROM {_VISITS} WHERE visits.id IN ({ids}) {order}",
            values | {"skipped": number * PAGE},
        )
    return Page(rows, counts, number, pages)


def of_person(register: Register, patient_id: str) -> list[Row]:
    """All their visits that have a decision, the latest first."""
    return register.query(
        f"SELECT visits.*, patient_id FROM {_VISITS} WHERE patient_id = ? AND overall IS NOT NULL ORDER BY day DESC",
        (patient_id,),
    )


def others_with(register: Register, digest: str, patient_id: str) -> list[str]:
    """The other people in whose visits this very image stands."""
    rows = register.query(
        f"SELECT DISTINCT patient_id FROM {_VISITS} JOIN files ON visit = visits.id "
        "WHERE digest = ? AND digest != '' AND NOT removed AND patient_id != ?",
        (digest, patient_id),
    )
    return [row[0] for row in rows]
