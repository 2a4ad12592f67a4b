"""Files that came by themselves, from a watched folder or over DICOM."""

import hashlib
import os
from datetime import date
from pathlib import Path
from sqlite3 import Row
from typing import NamedTuple

from screening.core.records import Kind
from screening.core.visits import VisitFile
from screening.register import visits
from screening.register.database import Register, storable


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


def add(register: Register, file_id: int, dicom_object: str, place: Path | None, content: bytes) -> None:
    """`place` is that of a file in a watched folder, which may yet grow."""
    row: dict[str, object] = {"file": file_id, "object": dicom_object}
    if place:
        written = content.rstrip(b"\0")  # some copiers fill a file with zeros first
        row |= {"place": os.fsencode(place), "written": len(written), "written_digest": _hash(written)}
    register.insert("arrivals", row)


def drop_beginning(register: Register, place: Path, content: bytes) -> None:
    """A writer may pause for so long that its file is recorded unfinished. That record goes, unless it refers."""
    for row in register.query(
        "SELECT file, visit, digest, removed, written, written_digest FROM arrivals JOIN files ON files.id = file "
        "WHERE place = ? ORDER BY file DESC LIMIT 1",
        (os.fsencode(place),),
    ):
        grown = _hash(content[: row["written"]]) == row["written_digest"] and _hash(content) != row["digest"]
        if row["removed"] or not content or not grown:
            continue
        file = visits.load(register, row["visit"]).file(row["file"])
        if not any(result.decision == "refer" for result in file.results.values()):
            register.update("files", file.id, {"removed": True, "source": b""})
            visits.log(register, row["visit"], "", "copied_again", file=file.name)
            visits.decide(register, row["visit"])


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of_object(register: Register, dicom_object: str) -> str:
    """Of the file in which this object first came; blank if it is new."""
    query = "SELECT digest FROM arrivals JOIN files ON files.id = file WHERE object = ? AND object != ''"
    return next((row[0] for row in register.query(query, (dicom_object,))), "")


def is_taken(register: Register, key: str) -> bool:
    return bool(register.query("SELECT 1 FROM taken WHERE hash = ?", (key,)))


def set_taken(register: Register, key: str) -> None:
    with register.writing() as connection:
        connection.execute("INSERT OR IGNORE INTO taken VALUES (?)", (key,))


def names_under(register: Register, person: str, folder: Path) -> list[str]:
    """Of the person's files that came from within this folder."""
    return [row["name"] for row in _files(register, "patient_id = ?", person) if _is_within(row["source"], folder)]


def todays_of_person(register: Register, person: str, kind: Kind) -> list[VisitFile]:
    today = date.today().isoformat()
    rows = [row for row in _files(register, "patient_id = ?", person) if row["added_at"] >= today]
    return _loaded(register, rows, kind)


def within(register: Register, folder: Path, kind: Kind) -> list[VisitFile]:
    """The latest files that came from within this folder."""
    prefix = os.fsencode(folder) + os.sep.encode()
    return _loaded(register, _files(register, "instr(source, ?) = 1", prefix)[-200:], kind)


def age_of(register: Register, person: str, day: str) -> float | None:
    """As the operator, or another image, has given it for a visit on that day."""
    query = "SELECT min(age) FROM visits JOIN people ON people.id = person WHERE patient_id = ? AND day = ?"
    return register.query(query, (storable(person), day))[0][0]


def _files(register: Register, condition: str, value: object) -> list[Row]:
    return register.query(
        "SELECT files.id, visit, files.name, source, added_at FROM files JOIN visits ON visits.id = visit "
        f"JOIN people ON people.id = person WHERE {condition} AND NOT removed ORDER BY files.id",
        (storable(value),),
    )


def _loaded(register: Register, rows: list[Row], kind: Kind) -> list[VisitFile]:
    wanted = {row["id"] for row in rows}
    held = [visits.load(register, visit_id) for visit_id in {row["visit"] for row in rows}]
    return [file for visit in held if visit.kind == kind for file in visit.files if file.id in wanted]


def _is_within(source: bytes, folder: Path) -> bool:
    return Path(os.fsdecode(source)).is_relative_to(folder)
