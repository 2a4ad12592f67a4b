"""The addresses that the panels use, below /clinic."""

from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import UploadFile

from screening.app import connected, viewer
from screening.app.clinic import adding, downloads, listing, runs, screen, view
from screening.app.clinic.desk import Action, Desk, Question, State
from screening.app.failures import explained
from screening.core.errors import CannotAssess, ScreeningError, shown
from screening.core.language import _
from screening.core.reasons import Code
from screening.images.picture import MAX_BYTES
from screening.pipeline.scan import Scan
from screening.register import visits
from screening.register.arrivals import latest_arrival
from screening.reports import render
from screening.reports.visit import profile_labelled

STATIC = Path(__file__).with_name("static")
_REDRAWING = ("show", "task", "model", "example", "next", "reopen", "book", "link", "follow", "erase")
_REFUSALS = {
    "folder": CannotAssess(Code.DROPPED_FOLDER),
    "large": CannotAssess(Code.FILE_TOO_LARGE, megabytes=MAX_BYTES // 10**6),
    "many": CannotAssess(Code.TOO_MANY_FILES, most=adding.MOST_FILES),
}


def build(desk: Desk) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.mount("/static", StaticFiles(directory=STATIC))
    for failure in (ScreeningError, CannotAssess):
        app.add_exception_handler(failure, lambda request, error: PlainTextResponse(shown(error), 404))

    @app.post("/runs/{name}/cancel")
    def cancel(name: str) -> None:
        runs.cancel(name)

    @app.get("/runs")
    def recent_runs() -> HTMLResponse:
        return HTMLResponse(render("clinic/runs.html", runs=runs.recent()))

    @app.post("/{panel}/{name}")
    async def act(panel: Literal["screen", "worklist"], name: str, request: Request) -> dict[str, Any]:
        async with request.form() as form:
            fields = {key: value for key, value in form.items() if isinstance(value, str)}
            scans = [await _uploaded(file) for file in form.getlist("upload") if isinstance(file, UploadFile)]
            scans += [Scan.failed(str(file), why) for key, why in _REFUSALS.items() for file in form.getlist(key)]
        action = Action(desk, State.model_validate_json(fields["state"]), fields, scans)
        return await run_in_threadpool(_answer, action, panel, name)

    @app.get("/pulse")
    def pulse(book: str = "", visit: int = 0) -> dict[str, Any]:
        """Asked again and again, so that a page learns of what happened elsewhere."""
        arrival = latest_arrival(desk.register)
        return {
            "revision": _revision(desk, book, visit),
            "arrival": arrival and arrival._asdict(),
            "receiving": bool(arrival) or connected.is_receiving(),
            "trouble": connected.problem(),
        }

    @app.get("/alive")
    async def alive() -> None:
        """It needs no thread, so it answers however busy the app is."""

    @app.get("/viewer.js")
    def viewer_script() -> Response:
        return Response(viewer.script(), media_type="text/javascript")

    @app.get("/image/{book}/{visit}/{file}/{what}")
    def image(book: str, visit: int, file: int, what: Literal["preview", "full", "heat"], task: str = "") -> Response:
        register = desk.book(book.removeprefix("-"))
        held = visits.load(register, visit).file(file)
        if not (scan := desk.scan(register, held)):
            raise ScreeningError(_("The image is no longer kept."))
        if what != "heat":
            content = viewer.preview(scan.file) if what == "preview" else viewer.full(scan.file)
        elif task in held.results and (profile := profile_labelled(held.results[task].profile)):
            content = viewer.heat(scan, desk.screeners.of(profile))
        else:
            raise ScreeningError(_("There is no heat map: its profile is no longer stored."))
        return Response(content.body, media_type=content.media_type)

    @app.get("/download/{what}.csv")
    def download(what: Literal["results", "visits"], book: str = "") -> Response:
        content = downloads.csv_bytes(desk, book, by_visit=what == "visits")
        return Response(content, media_type="text/csv", headers={"content-disposition": "attachment"})

    return app


async def _uploaded(file: UploadFile) -> Scan:
    name = file.filename or "image"
    return Scan.failed(name, _REFUSALS["large"]) if (file.size or 0) > MAX_BYTES else Scan.of(await file.read(), name)


def _revision(desk: Desk, book: str, visit: int) -> str:
    try:
        return f"{view.revision(desk.book(book), visit)} {visit in desk.open_visits}" if visit else ""
    except ScreeningError:
        return "gone"


def _answer(action: Action, panel: str, name: str) -> dict[str, Any]:
    """The panel as it is after the action, or a question about the action, or what went wrong with it."""
    module, answer = screen if panel == "screen" else listing, dict[str, Any]()
    tasks = list(action.state.tasks)
    with action.desk.lock:
        try:
            module.prepare(action)
            if action["of"] and int(action["of"]) != action.state.visit:
                raise ScreeningError(_("That visit is no longer on show, so nothing was changed."))
            module.ACTIONS[name](action)
        except Question as question:
            return {"question": render("clinic/question.html", question=question)}
        except Exception as error:
            answer["problem"] = explained(error)
        try:
            module.prepare(action)
            redraw = name in _REDRAWING or "problem" in answer or tasks != action.state.tasks
            answer["parts"] = module.parts(action, redraw)
            answer["revision"] = _revision(action.desk, action.state.book, action.state.visit)
        except Exception as error:
            answer["problem"] = answer.get("problem") or explained(error)
    return answer | {"state": action.state.model_dump()}
