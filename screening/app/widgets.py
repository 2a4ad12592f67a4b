"""Parts that several tabs use."""

import functools
import logging
import os
import string
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from screening import people, reports
from screening.core.errors import ScreeningError
from screening.core.results import Result
from screening.models.runtime import Device, cores
from screening.pipeline.screener import Scan, Screener
from screening.profiles import store
from screening.profiles.profile import Profile

_SCRIPT = (Path(__file__).parent / "page.js").read_text(encoding="utf-8")
closing = threading.Event()  # set when the app is quit, to end any job


def panel(value: str = "", **options: Any) -> gr.HTML:
    return gr.HTML(value, js_on_load=_SCRIPT, apply_default_css=False, **options)


def message(text: object, look: str = "notice") -> str:
    return reports.render("message.html", text=text, look=look)


def guarded(output: gr.HTML) -> Callable[[Callable], Callable]:
    """Whatever goes wrong replaces the content of `output`, so that an earlier result never stands in for it."""

    def decorate(handler: Callable) -> Callable:
        @functools.wraps(handler)
        def run(*arguments: Any, **options: Any) -> Any:
            try:
                return handler(*arguments, **options)
            except (ScreeningError, OSError) as error:
                return {output: message(error, "problem")}
            except Exception as error:
                logging.exception("Unexpected failure")
                return {output: message(f"Something went wrong, and there is no result ({error!r}).", "problem")}

        return run

    return decorate


class Screeners:
    """Loaded models, kept while their profile stays the same."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._load = functools.lru_cache(8)(
            lambda text, threads: Screener(Profile.model_validate_json(text), device, threads)
        )

    def get(self, task: str, model: str | None = None, *, batch: bool = False) -> Screener:
        return self._load(store.resolve(task, model or None).model_dump_json(), 1 if batch else cores())


def task_choices() -> list[tuple[str, str]]:
    found = []
    for name in store.task_names():
        try:
            task = store.task(name)
            found.append((f"{'Chest' if task.kind == 'chest' else 'Eye'}: {task.title}", name))
        except ScreeningError:  # choosing it shows what is wrong
            found.append((f"Damaged: {name}", name))
    return sorted(found)


def model_choices(task: str) -> list[tuple[str, str]]:
    """The blank value stands for the active profile, whichever that is when an image is scored."""
    try:
        models = {model.name: fitted for model, fitted in store.models(store.task(task)).items()}
        others = [(name if fitted else f"{name} (no profile)", name) for name, fitted in models.items()]
    except ScreeningError:
        others = []
    return [("Recommended (active profile)", ""), *others]


def task_and_model(tab: gr.Tab) -> tuple[gr.Dropdown, gr.Dropdown]:
    task = gr.Dropdown(task_choices(), value="tuberculosis", label="Task", filterable=False)
    model = gr.Dropdown(model_choices("tuberculosis"), value="", label="Model", filterable=False)
    task.change(lambda name: gr.update(choices=model_choices(name), value=""), task, model, show_progress="hidden")
    tab.select(
        lambda name: (gr.update(choices=task_choices()), gr.update(choices=model_choices(name))),
        task,
        [task, model],
        show_progress="hidden",
    )
    return task, model


def folder_picker(label: str) -> gr.Dropdown:
    """Choosing a folder lists the folders in it, so no path need be typed, though one may be pasted."""

    def choices(path: str) -> list[tuple[str, str]]:
        here = Path(path).expanduser()
        try:
            inside = sorted(found.path for found in os.scandir(here) if found.is_dir() and found.name[0] != ".")
        except OSError:
            inside = []
        drives = (
            [f"{letter}:\\" for letter in string.ascii_uppercase]
            if os.name == "nt"
            else ["/media", "/run/media", "/mnt", "/Volumes"]
        )
        places = [place for place in (str(Path.home()), *drives) if Path(place).is_dir()]
        listed = {path: path, str(here.parent): "↑ Up one folder"} | {
            sub: f"→ {Path(sub).name}" for sub in inside[:500]
        }
        listed = listed | {place: f"Go to {place}" for place in places if place not in listed} | {path: path}
        return [(text, value) for value, text in listed.items()]

    start = str(Path.home())
    picker = gr.Dropdown(
        choices(start),
        value=start,
        label=label,
        info="Open the list to go into a folder, or up.",
        allow_custom_value=True,
    )
    picker.change(lambda path: gr.update(choices=choices(path or start)), picker, picker, show_progress="hidden")
    return picker


def chosen_folder(path: str | None) -> Path:
    if not path or Path(path).expanduser() == Path.home():
        raise ScreeningError("Choose the folder that holds the images.")
    return Path(path).expanduser()


def reporting(bar: gr.Progress, stop: threading.Event) -> Callable[[int, int], None]:
    """A progress callback that ends the job once `stop` is set."""

    def report(done: int, total: int) -> None:
        if stop.is_set() or closing.is_set():
            raise ScreeningError(f"Cancelled after {done} of {total} files. Start again to go on.")
        if done % max(total // 200, 5) == 0:
            bar((done, total), unit="files")

    stop.clear()
    return report


def offered(name: str, content: bytes) -> str:
    """A file for the browser to download, in the private folder that is emptied at exit."""
    path = Path(tempfile.mkdtemp()) / name
    path.write_bytes(content)
    return str(path)


@dataclass(frozen=True)
class Shown:
    result: Result
    side: str
    picture: Image.Image | None
    overlay: Image.Image | None
    why_not: str


def slip(screener: Screener, cases: list[Scan], sides: list[str], owner: people.Person | None = None) -> str:
    """The result for one image, or for several of one person, ready to print."""
    images = []
    for case, side in zip(cases, sides, strict=True):
        result, heat, why_not = screener.score(case), None, ""
        try:
            heat = screener.overlay(case)
        except ScreeningError as error:
            why_not = str(error)
        images.append(Shown(result, side, case.views.shown if case.views else None, heat, why_not))
    person = people.combine(
        "", [people.Image(image.result, image.side) for image in images], screener.profile.task.kind
    )
    whole: people.Person | Result = person if len(images) > 1 else images[0].result
    return reports.render(
        "result.html",
        profile=screener.profile,
        images=images,
        owner=owner,
        reason=whole.reason,
        decision="cannot_assess" if whole.decision == "skipped" else whole.decision,
        date=f"{datetime.now():%Y-%m-%d %H:%M}",
        drawn=time.time_ns(),  # so that the page redraws even when the same file is dropped again
    )
