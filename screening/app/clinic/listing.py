"""The Worklist panel: the visits of the register or of a scored folder, to be read one after another."""

import json

from screening.app.clinic import changes, runs, view
from screening.app.clinic.desk import Action, Handler, State
from screening.register import worklist
from screening.reports import render


def prepare(action: Action) -> None:
    """Before any action."""
    state = action.state
    if state.book and state.book not in [run.name for run in runs.recent() if run.status == "finished"]:
        state.book, state.page = "", 0
        action.show(0)
    if state.visit and not view.exists(action):
        action.show(0)


def _page(action: Action) -> worklist.Page:
    state = action.state
    run = runs.Run.named(state.book) if state.book else None
    chosen = worklist.Filter(
        search=state.search,
        day=state.day,
        decision=state.decision,
        unread=state.unread,
        among=json.dumps(run.visits) if run and run.recorded else "",
        also=state.visit,
        by_day=not run,
    )
    page = worklist.page(action.register, chosen, state.page)
    state.page = page.number
    return page


def parts(action: Action, redraw: bool) -> dict[str, str]:
    drawn = view.visit_parts(action, on_screen=False)
    finished = [run for run in runs.recent() if run.status == "finished"]
    drawn["list"] = render("clinic/list.html", state=action.state, page=_page(action))
    drawn["sources"] = render("clinic/sources.html", state=action.state, runs=finished, operator=action.operator)
    if redraw:
        drawn["filters"] = render("clinic/filters.html", state=action.state)
    return drawn


def choose_book(action: Action) -> None:
    action.state = State(book=action["book"])
    prepare(action)


def narrow(action: Action) -> None:
    state = action.state
    state.search, state.day, state.unread, state.page = action["search"], action["day"], bool(action["unread"]), 0
    action.show(0)
    if state.search and len(found := _page(action).visits) == 1:  # as when an ID is scanned
        action.show(found[0]["id"])


def choose_decision(action: Action) -> None:
    action.state.decision, action.state.page = action["decision"], 0
    action.show(0)


def turn_page(action: Action) -> None:
    action.state.page += int(action["by"])
    action.show(0)


def select(action: Action) -> None:
    action.show(int(action["id"]))


def link(action: Action) -> None:
    """To a visit in the register, from another list."""
    action.state = State(visit=int(action["id"]))
    action.state.search = action.visit.person


def step(action: Action) -> None:
    """To the next visit or the one before, also across pages."""
    state, by = action.state, int(action["by"])
    page = _page(action)
    ids = [row["id"] for row in page.visits]
    if not ids:
        return
    place = ids.index(state.visit) + by if state.visit in ids else 0
    if 0 <= place < len(ids):
        action.show(ids[place])
    elif 0 <= page.number + by < page.pages:
        state.page += by
        action.show(_page(action).visits[0 if by > 0 else -1]["id"])


ACTIONS: dict[str, Handler] = changes.ACTIONS | {
    "refresh": changes.show,
    "book": choose_book,
    "narrow": narrow,
    "decision": choose_decision,
    "page": turn_page,
    "select": select,
    "link": link,
    "step": step,
    "finding": changes.record_finding,
    "note": changes.save_note,
}
