"""The Screen panel: what it draws, its actions, and the choice of tasks and models."""

from dataclasses import replace

from screening import settings
from screening.app.clinic import adding, changes, opening, view
from screening.app.clinic.desk import EXAMPLES, Action, Handler
from screening.core import rule
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.records import Kind
from screening.intake import upload
from screening.profiles import readiness, store
from screening.register import corrections, erasure, visits
from screening.reports import render


def prepare(action: Action) -> None:
    """Before any action. A closed visit never comes back, whichever page still names it."""
    state = action.state
    if state.visit not in action.desk.open_visits or not view.exists(action):
        state.book = ""
        action.show(0)
    known = store.task_names()
    state.chosen = [task for task in state.chosen or settings.load().tasks if task in known] or known[:1]
    of_visit = (action.visit.tasks or state.tasks) if state.visit else []
    state.tasks = [task for task in of_visit if task in known] or state.chosen


def parts(action: Action, redraw: bool) -> dict[str, str]:
    drawn = view.visit_parts(action, on_screen=True)
    drawn["first-use"] = render("clinic/first_use.html", site=settings.load())
    if redraw:
        drawn["toolbar"] = _toolbar(action)
    return drawn


def _toolbar(action: Action) -> str:
    """The tasks, and for each chosen one its models and any news of a better one."""
    tasks, models, news = [], {}, []
    for name in store.task_names():
        try:
            tasks.append(store.task(name))
            if name in action.state.tasks:
                models[name] = readiness.models(tasks[-1])
                news.append(store.newer_notice(store.resolve(name)))
        except ScreeningError as error:
            news.append(str(error))
    values = {"tasks": tasks, "models": models, "news": filter(None, news)}
    return render("clinic/tasks.html", state=action.state, operator=action.operator, **values)


def choose_task(action: Action) -> None:
    """Tick or untick a task. One of the other kind of image replaces them all."""
    state, task = action.state, store.task(action["task"])
    other_kind = task.kind != opening.chosen_kind(action)
    others = [] if other_kind else [name for name in state.tasks if name != task.name]
    unticked = task.name in state.tasks
    if unticked and not others:
        return
    tasks = others if unticked else [*others, task.name]
    screeners = action.screeners(tasks)  # a task whose model does not load is not chosen
    state.tasks = state.chosen = list(settings.change(tasks=tasks).tasks)
    if not state.visit:
        return
    if other_kind:
        _change_kind(action, task.kind)
    elif not unticked:
        changes.score_again(action, screeners, upload.if_missing)
    elif task.name in action.visit.tasks:
        visit = corrections.withdraw_task(action.register, state.visit, task.name, action.operator)
        if task.name in visit.tasks:
            action.notice = _("{task} refers this person, so it stays in the visit.").format(task=_(task.title))


def _change_kind(action: Action, kind: Kind) -> None:
    """Open the same person's other visit. Files that were only dropped under the wrong task go with them."""
    if action.state.book == EXAMPLES:
        opening.next_person(action)
        return
    visit, screener = action.visit, action.screeners(action.state.tasks)[0]
    scans = [scan for file in visit.files if not file.was_assessed and (scan := action.scan_of(file))]
    misplaced = len(scans) == len(visit.files) and any(screener.score(scan).probability is not None for scan in scans)
    opening.begin(action, replace(visit, kind=kind, only_eye=""))
    if misplaced:
        adding.add_to(action, action.visit, scans, vouched_for=any(file.vouched_for for file in visit.files))
        erasure.erase_visits(action.register, [visit.id])


def choose_model(action: Action) -> None:
    task, model = store.task(action["task"]), action["model"]
    for entry in readiness.models(task):
        if entry.model == model and not entry.ready:
            message = _("{model} needs {what}. Get it under Models, Get models.")
            raise ScreeningError(message.format(model=model, what=entry.wanting))
    screener = action.desk.screeners.get(task.name, model)
    if action.state.visit and action.visit.files:
        with action.register.writing():
            label = screener.profile.label
            visits.log(action.register, action.state.visit, action.operator, "model", task=task.name, after=label)
            referred = _refers(action, task.name)
            changes.score_again(action, [screener], upload.always)
            if referred and not _refers(action, task.name):  # until it is answered, nothing is recorded
                question = _("This person has been referred, and that model would withdraw the referral. Use it?")
                action.ask(question, {"withdraw": _("Withdraw the referral")})
    action.state.models[task.name] = model


def _refers(action: Action, task: str) -> bool:
    return task in action.visit.tasks and rule.decide(action.visit, task).decision == "refer"


def follow(action: Action) -> None:
    action.state.follow = bool(action["follow"])


def notice_read(action: Action) -> None:
    settings.change(notice_read=True)


ACTIONS: dict[str, Handler] = changes.ACTIONS | {
    "start": opening.start,
    "next": opening.next_person,
    "reopen": opening.reopen,
    "correct-id": opening.correct_id,
    "add": adding.add,
    "move-on": adding.move_on,
    "example": adding.example,
    "task": choose_task,
    "model": choose_model,
    "follow": follow,
    "notice-read": notice_read,
}
