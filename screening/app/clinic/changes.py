"""What an operator or reader does to the visit on show, in either panel."""

from typing import cast

from screening import settings
from screening.app.clinic import runs
from screening.app.clinic.desk import Action, Handler, Question
from screening.core.errors import ScreeningError
from screening.core.header import Side
from screening.core.language import _
from screening.intake import upload
from screening.pipeline.screener import Screener
from screening.register import Register, confirmations, corrections, erasure, findings, worklist
from screening.reports.visit import person_name, task_lines

_OLDEST = 130


def show(action: Action) -> None:
    """Only draw the panel again."""


def select_file(action: Action) -> None:
    action.state.file = int(action["file"])


def choose_heat(action: Action) -> None:
    action.state.heat = action["task"]


def compare(action: Action) -> None:
    action.state.beside = 0 if action.state.beside == int(action["id"]) else int(action["id"])


def name_operator(action: Action) -> None:
    action.operator = settings.change(operator=action["operator"][:100]).operator


def typed_age(action: Action) -> float | None:
    if not action["age"]:
        return None
    try:
        if 0 <= (age := float(action["age"].replace(",", "."))) <= _OLDEST:
            return age
    except ValueError:
        pass
    raise ScreeningError(_("Give the age in years, such as 45, or 0.5 for six months."))


def change_age(action: Action) -> None:
    set_age(action, typed_age(action))


def set_age(action: Action, age: float | None) -> None:
    screeners = action.screeners(action.visit.tasks)
    with action.register.writing():
        corrections.change_details(action.register, action.state.visit, action.operator, age=age)
        score_again(action, screeners, upload.if_age_matters)


def score_again(action: Action, screeners: list[Screener], wanted: upload.Wanted) -> None:
    visit = action.visit
    if wanted is not upload.if_missing and not all(action.scan_of(file) for file in visit.files if file.was_assessed):
        raise ScreeningError(_("The images are no longer kept, so they cannot be scored again."))
    upload.score_again(action.register, visit, screeners, action.scan_of, wanted)


def change_name(action: Action) -> None:
    corrections.change_details(action.register, action.state.visit, action.operator, name=action["name"][:200])


def side_given(action: Action) -> Side:
    return cast(Side, action["side"] if action["side"] in ("left", "right") else "")


def only_eye(action: Action) -> None:
    corrections.change_details(action.register, action.state.visit, action.operator, only_eye=side_given(action))


def _change_file(action: Action, **changes: object) -> None:
    corrections.change_file(action.register, action.state.visit, int(action["file"]), action.operator, **changes)


def choose_side(action: Action) -> None:
    _change_file(action, chosen_side=side_given(action))


def dismiss(action: Action) -> None:
    _change_file(action, dismissed=not action.visit.file(int(action["file"])).dismissed)


def overrule(action: Action) -> None:
    file_id, screeners = int(action["file"]), action.screeners(action.visit.tasks)
    with action.register.writing():
        _change_file(action, overruled=True)
        score_again(action, screeners, lambda file, old, new: file.id == file_id)


def remove(action: Action) -> None:
    visit = action.visit
    question = _("Take {file} out of the visit of {id}? Do so only if it is somebody else's. The history keeps this.")
    action.ask(question.format(file=visit.file(int(action["file"])).name, id=visit.person), {"yes": _("Take it out")})
    _change_file(action, removed=True)


def correct_id(action: Action) -> None:
    visit, right = action.visit, corrections.checked_id(action["person"])
    if right.casefold() != visit.person.casefold() and (earlier := worklist.of_person(action.register, right)):
        question = _("{id} is already in the register ({name}, last seen on {day}). Is this visit theirs?")
        name = person_name(earlier[0]["name"]) or _("no name")
        action.ask(question.format(id=right, name=name, day=earlier[0]["day"]), {"yes": _("It is theirs")})
    action.show(corrections.correct_id(action.register, visit.id, right, action.operator).id)


def erase(action: Action) -> None:
    person = action.visit.person
    question = _("Erase {id} for good, with all their visits, images and findings?")
    action.ask(question.format(id=person), {"yes": _("Erase")})
    action.desk.forget()
    erasure.erase_person(action.register, person)
    action.state.book = ""
    action.show(0)
    action.notice = _("{id} has been erased.").format(id=person)


def confirm(action: Action) -> None:
    with action.register.writing():
        was_positive = _is_confirmed(action)
        confirmations.record(
            action.register, action.state.visit, action["task"], action["words"], action["day"], action.operator
        )
        if was_positive and not _is_confirmed(action):  # until it is answered, nothing is recorded
            question = _("This would replace the positive result of the same day. For a second test, give its day.")
            action.ask(question, {"yes": _("Replace it")})


def _is_confirmed(action: Action) -> bool:
    tests = confirmations.of_visit(action.register, action.state.visit)
    return any(test.task == action["task"] and test.meaning == "positive" for test in tests)


def withdraw(action: Action) -> None:
    confirmations.withdraw(action.register, action.state.visit, int(action["id"]), action.operator)


def record_finding(action: Action) -> None:
    """For one task or, without one, "normal" for all of them. Then on to the next image that is not yet read."""
    if action["operator"]:
        name_operator(action)
    if not action.operator:
        raise Question(_("A finding is kept with its reader. What is your name?"), {"yes": _("Save")}, "operator")
    visit = action.visit
    file, tasks = visit.file(int(action["file"])), [line.task for line in task_lines(visit)]
    for register in _books_with_findings(action):
        for task in tasks:
            if action["task"] in ("", task.name):
                well = next(name for name in task.classes if name not in task.referable)
                finding = action["finding"] if action["task"] else well
                findings.record(register, file.digest, task, finding, reader=action.operator, note=action["note"])
    waiting = [
        other.id
        for other in (file, *visit.files)
        if other.was_assessed
        and not all(findings.of_image(action.register, other.digest, t.name).finding for t in tasks)
    ]
    action.state.file = waiting[0] if waiting else file.id


def save_note(action: Action) -> None:
    """A note that is typed after the finding joins it."""
    visit = action.visit
    file = visit.file(int(action["file"]))
    for line in task_lines(visit):
        earlier = findings.of_image(action.register, file.digest, line.task.name)
        if earlier.finding and earlier.note != action["note"]:
            for register in _books_with_findings(action):
                findings.record(
                    register, file.digest, line.task, earlier.finding, reader=action.operator, note=action["note"]
                )


def _books_with_findings(action: Action) -> list[Register]:
    """A finding follows its picture into every list that is kept."""
    books = [run.book for run in runs.recent() if run.status == "finished" and not run.recorded]
    return books if action.state.book and settings.load().keep_days == 0 else [action.desk.register, *books]


ACTIONS: dict[str, Handler] = {
    "show": show,
    "file": select_file,
    "heat": choose_heat,
    "compare": compare,
    "operator": name_operator,
    "age": change_age,
    "name": change_name,
    "only-eye": only_eye,
    "side": choose_side,
    "dismiss": dismiss,
    "overrule": overrule,
    "remove": remove,
    "correct-id": correct_id,
    "erase": erase,
    "confirm": confirm,
    "withdraw": withdraw,
}
