"""Results on their way to a PACS. A trigger makes a study due whenever its visit is decided again."""

import json
import time
from collections import defaultdict
from sqlite3 import Row
from typing import NamedTuple

from screening import settings
from screening.core.header import Side
from screening.register.database import Register

PATIENT_AND_STUDY = (
    *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("StudyID", "StudyDate", "StudyTime", "StudyDescription", "AccessionNumber", "ReferringPhysicianName"),
)
UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
_RECENT_S = 600  # an older failure was met by a station that no longer runs


class Source(NamedTuple):
    attributes: dict[str, str]  # those that place the image in its study
    picture: bytes | None
    heat_of: str  # the task whose heat map is on the picture, if any
    side: Side = ""  # as the visit now has it


def add(register: Register, file_id: int, source: Source) -> None:
    study = json.dumps([source.attributes["StudyInstanceUID"], source.attributes["PatientID"].casefold()])
    if not all(source.attributes[keyword] for keyword in UIDS):
        study = ""  # nothing can refer to this image
    row = {"file": file_id, "study": study, "attributes": json.dumps(source.attributes)}
    register.insert("outbox", row | {"picture": source.picture, "heat_of": source.heat_of})


def source_of(row: Row, side: Side = "") -> Source:
    return Source(json.loads(row["attributes"]), row["picture"], row["heat_of"], side)


def due_visits(register: Register) -> list[int]:
    """Those that have not failed come first, so that one that a PACS refuses holds up no other."""
    query = "SELECT visit FROM outbox CROSS JOIN files ON files.id = file WHERE due ORDER BY failed_at, file"
    return list(dict.fromkeys(row[0] for row in register.query(query)))


def due_studies(register: Register, visit_id: int) -> list[list[Row]]:
    """For each, a row for each of its images in the visit."""
    studies = defaultdict(list)
    for row in register.query(
        "SELECT outbox.*, added_at FROM outbox JOIN files ON files.id = file WHERE visit = ? ORDER BY file", (visit_id,)
    ):
        studies[row["study"]].append(row)
    return [rows for rows in studies.values() if any(row["due"] for row in rows)]


def change(register: Register, row: Row, **changes: object) -> None:
    with register.writing() as connection:
        columns = ", ".join(f"{column} = ?" for column in changes)
        connection.execute(f"UPDATE outbox SET {columns} WHERE file = ?", [*changes.values(), row["file"]])


def done(register: Register, rows: list[Row], *, held: bool) -> None:
    """A change that was made since the rows were read leaves the study due."""
    keep = settings.load().keep_images
    with register.writing() as connection:
        connection.executemany(
            "UPDATE outbox SET due = due - ?, held = ?, problem = '', failed_at = 0, "
            "picture = CASE WHEN ? THEN picture END WHERE file = ?",
            [(row["due"], held, keep, row["file"]) for row in rows],
        )


def failed(register: Register, rows: list[Row], problem: str) -> None:
    with register.writing():
        for row in rows:
            change(register, row, problem=problem, failed_at=time.time())


def forget_failures(register: Register) -> None:
    with register.writing() as connection:
        connection.execute("UPDATE outbox SET failed_at = 0 WHERE due")


def stuck(register: Register) -> str:
    """Why the last try failed; blank if none has."""
    query = "SELECT problem FROM outbox WHERE due AND failed_at > ? ORDER BY failed_at DESC LIMIT 1"
    return next((row[0] for row in register.query(query, (time.time() - _RECENT_S,))), "")


def held(register: Register) -> list[str]:
    """The latest people whose result was not sent, because it is in doubt whose their images are."""
    rows = register.query(
        "SELECT DISTINCT patient_id FROM outbox CROSS JOIN files ON files.id = file JOIN visits ON visits.id = visit "
        "JOIN people ON people.id = person WHERE held AND NOT removed ORDER BY file DESC LIMIT 20"
    )
    return [row[0] for row in rows]
