"""A task's visits with all that is known of their truth, for calibration and evaluation."""

from datetime import date
from sqlite3 import Row

from screening.register.database import Register

COLUMNS = (
    *("id", "patient_id", "day", "audit_chance", "audited"),
    *("decision", "probability", "profile", "confirmed", "finding"),
)
_VISITS = """
SELECT visits.id, patient_id, day, audit_chance, audited, decision, probability, profile,
    (SELECT max(outcome) FROM confirmations WHERE visit = visits.id AND task = :task AND current),
    (SELECT max(refers) FROM files JOIN findings USING (digest)
        WHERE visit = visits.id AND NOT removed AND findings.task = :task AND findings.current)
FROM visits JOIN people ON people.id = person
JOIN decisions ON decisions.visit = visits.id AND decisions.task = :task AND decisions.current
WHERE day BETWEEN :first AND :last ORDER BY day, patient_id
"""


def visits(register: Register, task: str, first: date, last: date) -> list[Row]:
    """Rows of `COLUMNS`, oldest first. `finding` is whether a reader saw the disease, or null if none could tell."""
    return register.query(_VISITS, {"task": task, "first": first.isoformat(), "last": last.isoformat()})
