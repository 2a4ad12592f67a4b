"""Files that came by themselves, from a watched folder or over DICOM."""

from typing import NamedTuple

from screening.register.database import Register


class Arrival(NamedTuple):
    file: int  # rises with each arrival
    visit: int
    person: str
    at: str


def latest_arrival(register: Register) -> Arrival | None:
    found = register.query(
        "SELECT file, visit, patient_id, added_at FROM arrivals CROSS JOIN files ON files.id = file "
        "JOIN visits ON visits.id = visit JOIN people ON people.id = person "
        "WHERE NOT removed ORDER BY file DESC LIMIT 1"
    )
    return Arrival(*found[0]) if found else None
