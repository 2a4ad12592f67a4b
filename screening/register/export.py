"""The register as a table, with a row for each visit and task."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from screening.core.reasons import Reason
from screening.register import released
from screening.register.database import Register
from screening.tables.writing import writing

COLUMNS = (
    *("person", "date", "task", "decision", "probability", "threshold", "reason", "profile", "finding", "confirmed"),
    *("overall", "grade", "urgent", "unfamiliar", "reason_code", "age", "sex", "reader", "read_at", "note"),
    *("operator", "device", "audited", "decided_at"),
)
IDENTITY_COLUMNS = ("name", "birth_date")
FINDING_COLUMNS = ("file", "person", "task", "finding", "reader", "read_at", "note", "image")

# Of a visit's images, the most serious finding; of its confirmed results, a positive before a negative.
_ROWS = """
SELECT patient_id AS person, visits.day AS date, decisions.*, decisions.at AS decided_at, overall, age, sex, operator,
    device, audited, visits.name, birth_date, finding, reader, findings.at AS read_at, note,
    (SELECT max(outcome) FROM confirmations AS c WHERE c.visit = visits.id AND c.task = decisions.task AND c.current)
    AS confirmed
FROM visits JOIN people ON people.id = visits.person
JOIN decisions ON decisions.visit = visits.id AND decisions.current
LEFT JOIN findings ON findings.id = (
    SELECT f.id FROM files JOIN findings AS f USING (digest)
    WHERE files.visit = visits.id AND NOT removed AND f.task = decisions.task AND f.current AND f.finding != ''
    ORDER BY f.severity DESC LIMIT 1
)
ORDER BY visits.day, patient_id, decisions.task
"""


def rows(register: Register) -> Iterator[dict[str, Any]]:
    with register.reading() as connection:
        for row in connection.execute(_ROWS):
            flags = {name: bool(row[name]) for name in ("urgent", "unfamiliar", "audited")}
            age = None if row["age"] is None else round(row["age"], 1)
            yield dict(row) | flags | {"reason": sentence(row["reason"]), "age": age}


@lru_cache(1000)
def sentence(stored: str) -> str:
    """Of a decision's stored reason."""
    return str(Reason.from_plain(json.loads(stored))) if stored else ""


def write_visits(register: Register, out: Path, *, identify: bool = False) -> int:
    count = 0
    with writing(out, COLUMNS + IDENTITY_COLUMNS if identify else COLUMNS) as write:
        for row in rows(register):
            write(row)
            count += 1
    return count


def write_findings(register: Register, out: Path) -> int:
    """Every finding: also of images that no visit holds, and all that release 0.1.0 kept."""
    found = [
        dict(row)
        for row in register.query(
            "SELECT files.name AS file, patient_id AS person, task, finding, reader, at AS read_at, note, "
            "findings.digest AS image FROM findings LEFT JOIN files ON files.digest = findings.digest AND NOT removed "
            "LEFT JOIN visits ON visits.id = visit LEFT JOIN people ON people.id = visits.person "
            "WHERE current AND finding != '' ORDER BY at"
        )
    ]
    found += [dict.fromkeys(FINDING_COLUMNS, "") | kept._asdict() for kept in released.kept_findings()]
    with writing(out, FINDING_COLUMNS) as write:
        for row in found:
            write(row)
    return len(found)
