"""The Screen panel: one person's visit, from their ID to the slip."""

import io
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps

from screening import settings
from screening.app.clinic import changes, view
from screening.app.clinic.desk import EXAMPLES, Action, Handler
from screening.core import rule
from screening.core.errors import CannotAssess, ScreeningError
from screening.core.language import _
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.core.results import WORDS
from screening.core.visits import Visit
from screening.intake import upload
from screening.pipeline.scan import Scan
from screening.profiles import readiness, store
from screening.register import corrections, erasure, visits, worklist
from screening.reports import render

MOST_FILES = 16
_EXAMPLES = Path(__file__).parent.parent / "examples"


def prepare(action: Action) -> None:
    """Before any action. A closed visit never comes back, whichever page still names it."""
    state = action.state
    if state.visit not in action.desk.open_visits or not view.exists(action):
        state.book = ""
        action.show(0)
    known = store.task_names()
    chosen = action.visit.tasks if state.visit else []
    state.tasks = [task for task in chosen or state.tasks or settings.load().tasks if task in known] or known[:1]


def parts(action: Action, redraw: bool) -> dict[str, str]:
    drawn = view.visit_parts(action, on_screen=True)
    if redraw:
        drawn["toolbar"] = render("clinic/tasks.html", state=action.state, **view.choices(action.state))
    drawn["first-use"] = render("clinic/first_use.html", site=settings.load())
    return drawn


def next_person(action: Action) -> None:
    if visit_id := action.state.visit:
        action.desk.open_visits.discard(visit_id)
        upload.finish(action.register, visit_id)
        action.desk.forget()
    action.state.book = ""
    action.show(0)


def start(action: Action) -> None:
    person = _typed(action)
    next_person(action)
    _begin(action, person)


def _kind(action: Action) -> Kind:
    return store.task(action.state.tasks[0]).kind


def _typed(action: Action) -> Visit:
    """The person in the form. Somebody who has been here before gets the name that they had then."""
    typed = action["person"] and corrections.checked_id(action["person"])
    earlier = worklist.of_person(action.desk.register, typed)
    name = action["name"] or (earlier[0]["name"] if earlier else "")
    return Visit(person=typed, anonymous=not typed, kind=_kind(action), name=name, age=changes.typed_age(action))


def _begin(action: Action, person: Visit) -> None:
    """Open today's visit, which the person may have already."""
    site = settings.load()
    today = replace(person, day="", files=())
    _open(
        action,
        visits.start(action.register, today, route="screen", operator=site.operator, audit_share=site.audit_share),
    )
    if action.visit.files:
        action.notice = _("This ID already has a visit today. New images are added to it.")
        if action.visit.age is None and person.age is not None:
            changes.set_age(action, person.age)


def _open(action: Action, visit_id: int) -> None:
    if action.state.visit not in (0, visit_id):
        book = action.state.book
        next_person(action)
        action.state.book = book
    action.desk.open_visits.add(visit_id)
    action.show(visit_id)
    action.state.tasks = action.visit.tasks or action.state.tasks


def reopen(action: Action) -> None:
    """From the worklist, or as it arrives from a device."""
    visit_id = visits.load(action.desk.register, int(action["id"])).id
    if visit_id != action.state.visit:
        next_person(action)
    _open(action, visit_id)


def add(action: Action) -> None:
    if action.state.book == EXAMPLES:
        next_person(action)
    members = (member for scan in action.scans for member in scan.members())
    scans = _checked(action, list(islice(members, MOST_FILES + 1)))
    person = action.visit if action.state.visit else _typed(action)
    vouched_for = False
    for header in upload.patients(scans):
        if person.anonymous:
            person = replace(person, person=header.patient_id, anonymous=False)
        elif not upload.is_theirs(person, header):
            person, vouched_for = _whose(action, person, header.patient_id, view.described(header))
    _add(action, person, scans, vouched_for=vouched_for)


def _checked(action: Action, scans: list[Scan]) -> list[Scan]:
    """What cannot be taken may still be an image of the open visit's person, so it stands there as unread."""
    if len(scans) > MOST_FILES:
        scans = [Scan.failed(scans[0].name, CannotAssess(Code.TOO_MANY_FILES, most=MOST_FILES))]
    elif len(upload.patients(scans)) > 1:
        scans = [Scan.failed(scans[0].name, CannotAssess(Code.SEVERAL_PATIENTS))]
    refused = [scan for scan in scans if not scan.digest and scan.failure]
    if refused and len(refused) == len(scans) and not action.state.visit:
        raise ScreeningError(f"{refused[0].name}: {refused[0].failure}")
    return scans


def _whose(action: Action, person: Visit, patient_id: str, described: str) -> tuple[Visit, bool]:
    """The visit that the files go to, and whether the operator vouches for them against their header."""
    answers = {"next": _("Start a visit for {id}").format(id=patient_id)}
    if patient_id.casefold() == person.person.casefold():
        answers = {}
    elif person.id and not any(file.header.patient_id for file in person.files):
        answers["correct"] = _("Change this visit's ID to {id}").format(id=patient_id)
    answers["vouch"] = _("The file is wrong: it is of {id}").format(id=person.person)
    question = _("This file names another patient: {other}. The visit is of {id}. Nothing has been added yet.")
    answer = action.ask(question.format(other=described, id=person.person), answers)
    if answer == "next":
        next_person(action)
        return Visit(person=patient_id, kind=person.kind), False
    if answer == "correct":
        _open(action, corrections.correct_id(action.register, person.id, patient_id, action.operator).id)
        return action.visit, False
    return person, True


def _add(action: Action, person: Visit, scans: list[Scan], *, vouched_for: bool = False) -> None:
    screeners = action.screeners(action.state.tasks)
    if not person.id:
        _begin(action, person)
    before = action.visit
    scans = [action.desk.remember(scan) for scan in scans]
    recorded = upload.add(
        action.register, before, scans, screeners, side=changes.side_given(action), vouched_for=vouched_for
    )
    if not recorded:
        action.notice = _("{file} is not an image, and was left out.").format(file=scans[0].name)
        return
    if not before.files or recorded[-1].day > before.day:
        _open(action, recorded[-1].id)
    visit = action.visit
    if any(set(file.results) != set(visit.tasks) for file in visit.files):
        visit = upload.score_again(
            action.register, visit, action.screeners(visit.tasks), action.scan_of, upload.if_missing
        )
    new = [file.id for file in visit.files if file.id not in [held.id for held in before.files]]
    action.state.file = new[-1] if new else action.state.file
    if elsewhere := [other for other in recorded if other.id != visit.id]:
        notice = _("Images of {day} belong to this person's visit of that day: {decision}.")
        decision = _(WORDS[rule.overall(rule.outcomes(elsewhere[-1]).values())])
        action.notice = notice.format(day=elsewhere[-1].day, decision=decision)
    elif not new:
        action.notice = _("This visit already has that image.")
    elif visit.day != date.today().isoformat() and not before.files:
        action.notice = _("These images were taken on {day}, not today.").format(day=visit.day)
    elif view.lacks_nothing(before) and not all(visit.file(file_id).header.patient_id for file_id in new):
        action.added = new


def move_on(action: Action) -> None:
    """The last files were the next person's, and Next person had not been pressed."""
    visit = action.visit
    files = [visit.file(int(file_id)) for file_id in action["files"].split()]
    scans = [scan for file in files if (scan := action.scan_of(file))]
    for file in files:
        corrections.change_file(action.register, visit.id, file.id, action.operator, removed=True)
    next_person(action)
    if scans:
        _add(action, Visit(person="", anonymous=True, kind=visit.kind), scans)


def choose_task(action: Action) -> None:
    """Tick or untick a task. One of the other kind of image replaces them all."""
    state, task = action.state, store.task(action["task"])
    if task.kind != _kind(action):
        tasks = [task.name]
    else:
        tasks = (
            [name for name in state.tasks if name != task.name]
            if task.name in state.tasks
            else [*state.tasks, task.name]
        )
    if not tasks:
        return
    screeners = action.screeners(tasks)
    state.tasks = list(settings.change(tasks=tasks).tasks)
    if not state.visit:
        return
    visit = action.visit
    if task.kind != visit.kind:
        _change_kind(action, visit, task.kind)
    elif task.name in tasks:
        upload.score_again(action.register, visit, screeners, action.scan_of, upload.if_missing)
    elif (
        visit.files
        and task.name in corrections.withdraw_task(action.register, visit.id, task.name, action.operator).tasks
    ):
        action.notice = _("{task} refers this person, so it stays in the visit.").format(task=_(task.title))
    state.tasks = action.visit.tasks or state.tasks


def _change_kind(action: Action, visit: Visit, kind: Kind) -> None:
    """The same person's other visit. Files that were only dropped under the wrong task go with them."""
    misplaced = not any(file.was_assessed for file in visit.files) and action.state.book != EXAMPLES
    scans = [scan for file in visit.files if misplaced and (scan := action.scan_of(file))]
    if action.state.book == EXAMPLES:
        next_person(action)
        return
    _begin(action, replace(visit, kind=kind, only_eye=""))
    if scans and len(scans) == len(visit.files):
        _add(action, action.visit, scans, vouched_for=any(file.vouched_for for file in visit.files))
        if any(file.was_assessed and file.digest in [scan.digest for scan in scans] for file in action.visit.files):
            erasure.erase_visits(action.register, [visit.id])


def choose_model(action: Action) -> None:
    task, model = store.task(action["task"]), action["model"]
    for entry in readiness.models(task):
        if entry.model == model and not entry.ready:
            message = _("{model} needs {what}. Get it under Models, Get models.")
            raise ScreeningError(message.format(model=model, what=entry.wanting))
    screener = action.desk.screeners.get(task.name, model)
    if action.state.visit:
        visit = upload.score_again(action.register, action.visit, [screener], action.scan_of, lambda *_: True)
        visits.log(action.register, visit.id, action.operator, "model", task=task.name, after=screener.profile.label)
    action.state.models[task.name] = model


def example(action: Action) -> None:
    kind: Kind = "chest" if action["kind"] == "chest" else "fundus"
    if kind != _kind(action):
        action.state.tasks = ["tuberculosis" if kind == "chest" else "diabetic-retinopathy"]
    if kind == "chest":
        scans = [Scan.of(_EXAMPLES / "example-film.jpg", "example-film.jpg")]
    else:
        mirrored = io.BytesIO()
        ImageOps.mirror(Image.open(_EXAMPLES / "example-eye.jpg")).save(mirrored, "PNG")
        scans = [
            Scan.of(_EXAMPLES / "example-eye.jpg", "example-eye.jpg"),
            Scan.of(mirrored.getvalue(), "mirrored.png"),
        ]
    next_person(action)
    action.state.book = EXAMPLES
    _add(action, Visit(person="", anonymous=True, kind=kind, age=45), scans)


def follow(action: Action) -> None:
    action.state.follow = bool(action["follow"])


def notice_read(action: Action) -> None:
    settings.change(notice_read=True)


def correct_id(action: Action) -> None:
    changes.correct_id(action)
    action.desk.open_visits.add(action.state.visit)


ACTIONS: dict[str, Handler] = changes.ACTIONS | {
    "next": next_person,
    "start": start,
    "reopen": reopen,
    "add": add,
    "move-on": move_on,
    "task": choose_task,
    "model": choose_model,
    "example": example,
    "follow": follow,
    "notice-read": notice_read,
    "correct-id": correct_id,
}
