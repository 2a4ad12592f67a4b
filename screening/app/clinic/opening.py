"""Opening and closing the visit on the Screen panel."""

from dataclasses import replace

from screening import settings
from screening.app.clinic import changes
from screening.app.clinic.desk import Action
from screening.core.language import _
from screening.core.records import Kind
from screening.core.visits import Visit
from screening.intake import upload
from screening.profiles import store
from screening.register import corrections, visits, worklist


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
    return Visit(person=typed, anonymous=not typed, kind=chosen_kind(action), name=name, age=changes.typed_age(action))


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
