"""Opening and closing the visit on the Screen panel."""

from dataclasses import replace
from datetime import date
from sqlite3 import Row

from screening import settings
from screening.app.clinic import changes
from screening.app.clinic.desk import Action
from screening.core.language import _
from screening.core.records import Kind
from screening.core.visits import Visit
from screening.intake import upload
from screening.profiles import store
from screening.register import corrections, visits, worklist
from screening.reports.visit import person_name


def start(action: Action) -> None:
    person = typed_person(action)
    next_person(action)
    begin(action, person)


def next_person(action: Action) -> None:
    _close(action)
    action.state.book = ""


def reopen(action: Action) -> None:
    """From the worklist, or as it arrives from a device."""
    visit = visits.load(action.desk.register, int(action["id"]))
    if visit.id != action.state.visit:
        next_person(action)
    switch_to(action, visit.id)


def correct_id(action: Action) -> None:
    changes.correct_id(action)
    action.desk.open_visits.add(action.state.visit)  # it may have become one with another


def chosen_kind(action: Action) -> Kind:
    return store.task(action.state.tasks[0]).kind


def typed_person(action: Action) -> Visit:
    """The person in the form. Somebody who has been here before gets the name that they had then."""
    typed = action["person"] and corrections.checked_id(action["person"])
    earlier = worklist.of_person(action.desk.register, typed)
    name = action["name"] or (earlier[0]["name"] if earlier else "")
    kind, age = chosen_kind(action), changes.typed_age(action)
    person = Visit(person=typed, anonymous=not typed, kind=kind, name=name, age=age)
    today = [row for row in earlier if row["day"] == date.today().isoformat()]
    if other := next((row for row in today if _differs(person, row)), None):
        question = _("{id} has a visit today with another name or age: {other}. Is this the same person?")
        details = filter(None, (person_name(other["name"]), other["age"] and str(int(other["age"]))))
        answers = {"same": _("The same person"), "another": _("Start a visit under a new number")}
        if action.ask(question.format(id=typed, other=", ".join(details)), answers) == "another":
            return replace(person, anonymous=True, name=action["name"])
    return person


def _differs(person: Visit, recorded: Row) -> bool:
    typed, known = (sorted(person_name(name).casefold().split()) for name in (person.name, recorded["name"]))
    other_age = person.age is not None and recorded["age"] is not None and abs(person.age - recorded["age"]) > 1
    return bool(typed and known and typed != known) or other_age


def begin(action: Action, person: Visit) -> None:
    """Open today's visit, which the person may have already."""
    today, share = replace(person, day="", files=()), settings.load().audit_share
    switch_to(action, visits.start(action.register, today, route="screen", operator=action.operator, audit_share=share))
    if action.visit.files:
        action.notice = _("This ID already has a visit today. New images are added to it.")
    if action.visit.age is None and person.age is not None:
        changes.set_age(action, person.age)


def switch_to(action: Action, visit_id: int) -> None:
    if action.state.visit != visit_id:
        _close(action)
    action.desk.open_visits.add(visit_id)
    action.show(visit_id)
    action.state.tasks = action.visit.tasks or action.state.tasks


def _close(action: Action) -> None:
    if visit_id := action.state.visit:
        action.desk.open_visits.discard(visit_id)
        upload.finish(action.register, visit_id)
        action.desk.forget()
    action.show(0)
