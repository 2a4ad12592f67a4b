"""What an operator changes on a visit. Each change adds to its history, and the visit is decided again."""

from typing import Any

from screening.core import rule
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.visits import Visit
from screening.register import confirmations, visits, worklist
from screening.register.database import Register

LONGEST_ID = 64  # as in DICOM


def checked_id(text: str) -> str:
    patient_id = " ".join(text.split())
    if not patient_id or len(patient_id) > LONGEST_ID or not patient_id.isprintable():
        raise ScreeningError(_("An ID has 1 to {most} letters, digits or signs.").format(most=LONGEST_ID))
    return patient_id


def change_details(register: Register, visit_id: int, operator: str, **details: Any) -> Visit:
    """Any of `name`, `birth_date`, `sex`, `age` and `only_eye`."""
    with register.writing():
        visit = visits.load(register, visit_id)
        for detail, value in details.items():
            if value != (before := getattr(visit, detail)):
                register.update("visits", visit_id, {detail: value})
                visits.log(register, visit_id, operator, detail, before=before, after=value)
        return visits.decide(register, visit_id)


def change_file(register: Register, visit_id: int, file_id: int, operator: str, **changes: Any) -> Visit:
    """Any of `chosen_side`, `dismissed`, `overruled` and `removed`."""
    with register.writing():
        file = visits.load(register, visit_id).file(file_id)
        if changes.get("dismissed") and not file.is_unread:
            raise ScreeningError(_("Only a file that could not be read can be dismissed."))
        register.update("files", file_id, changes)
        for change, value in changes.items():
            event = "counted_again" if (change, value) == ("dismissed", False) else change
            visits.log(register, visit_id, operator, event, file=file.name, after=value)
        return visits.decide(register, visit_id)


def withdraw_task(register: Register, visit_id: int, task: str, operator: str) -> Visit:
    """A task that refers stays, whatever is chosen afterwards."""
    with register.writing() as connection:
        if rule.decide(visits.load(register, visit_id), task).decision != "refer":
            connection.execute(
                "UPDATE results SET current = 0 WHERE task = ? AND file IN (SELECT id FROM files WHERE visit = ?)",
                (task, visit_id),
            )
            visits.log(register, visit_id, operator, "task_withdrawn", task=task)
        return visits.decide(register, visit_id)


def correct_id(register: Register, visit_id: int, patient_id: str, operator: str) -> Visit:
    """Give a visit to the person whose it is. If they have one of that kind and day, the two become one."""
    patient_id = checked_id(patient_id)
    with register.writing() as connection:
        visit = visits.load(register, visit_id)
        if patient_id.casefold() != visit.person.casefold():
            confirmations.take_back_imported(register, visit_id, operator)
        target = visits.find(register, patient_id, visit.kind, visit.day) or visit_id
        for file in visit.files:
            if file.header.patient_id.casefold() == visit.person.casefold():
                register.update("files", file.id, {"vouched_for": True})
        if target == visit_id:
            register.update("visits", visit_id, _details_under(register, visit, patient_id))
            person = visits.person_row(register, patient_id)
            register.update("people", person, {"patient_id": patient_id})  # it may differ in letter case alone
            register.update("visits", visit_id, {"person": person})
        else:
            connection.execute("UPDATE decisions SET current = 0 WHERE visit = ?", (visit_id,))
            for table in ("files", "decisions", "confirmations", "history"):
                connection.execute(f"UPDATE {table} SET visit = ? WHERE visit = ?", (target, visit_id))
            connection.execute("DELETE FROM visits WHERE id = ?", (visit_id,))
        connection.execute(
            "DELETE FROM people WHERE patient_id = ? AND NOT EXISTS (SELECT 1 FROM visits WHERE person = people.id)",
            (visit.person,),
        )
        visits.log(register, target, operator, "id", before=visit.person, after=patient_id)
        return visits.decide(register, target)


def _details_under(register: Register, visit: Visit, patient_id: str) -> dict[str, str]:
    """A wrong ID may have brought its owner's name along, which must not stay on the right person's slip."""
    details = ("name", "birth_date", "sex")
    for other in worklist.of_person(register, patient_id):
        if other["id"] != visit.id and other["name"]:
            return {detail: other[detail] for detail in details}
    others = [other for other in worklist.of_person(register, visit.person) if other["id"] != visit.id]
    is_borrowed = visit.name and any(other["name"] == visit.name for other in others)
    return {detail: "" if is_borrowed else getattr(visit, detail) for detail in details}
