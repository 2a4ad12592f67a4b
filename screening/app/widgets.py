"""Parts that several tabs use."""

import functools
import os
import string
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from screening import reports
from screening.app.clinic.desk import Screeners
from screening.app.failures import explained
from screening.app.translation import remade
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.profiles import readiness, store

__all__ = ["Screeners"]
_MOUNTS = ["/media", "/run/media", "/mnt", "/Volumes"]
closing = threading.Event()  # set when the app is quit, to end any job


def panel(value: str = "", **options: Any) -> gr.HTML:
    return gr.HTML(value, js_on_load=None, apply_default_css=False, **options)


def in_page(script: str) -> str:
    """A JavaScript function that runs `script` with our own module as `page`."""
    return f"() => import('/clinic/static/page.js').then(page => {{ {script}; }})"


def live_panel(value: str, script: str, **options: Any) -> gr.HTML:
    """One that the page's own script keeps up to date."""
    return gr.HTML(value, js_on_load=f"({in_page(script)})()", apply_default_css=False, **options)


def on_show(tab: gr.Tab, show: Callable[[], dict], outputs: list) -> None:
    tab.select(show, None, outputs, show_progress="hidden")


def message(text: object, look: str = "notice") -> str:
    return reports.render("message.html", text=text, look=look)


def guarded(output: gr.HTML) -> Callable[[Callable], Callable]:
    """Whatever goes wrong replaces the content of `output`, so that an earlier result never stands in for it."""

    def decorate(handler: Callable) -> Callable:
        @functools.wraps(handler)
        def run(*arguments: Any, **options: Any) -> Any:
            try:
                return handler(*arguments, **options)
            except Exception as error:
                return {output: message(explained(error), "problem")}

        return run

    return decorate


def task_choices() -> list[tuple[str, str]]:
    found = []
    for name in store.task_names():
        try:
            task = store.task(name)
            found.append((remade(_task_title, task.kind, task.title), name))
        except ScreeningError:  # choosing it shows what is wrong
            found.append((_("Damaged: {task}").format(task=name), name))
    return sorted(found)


def _task_title(kind: str, title: str) -> str:
    return (_("Chest: {task}") if kind == "chest" else _("Eye: {task}")).format(task=_(title))


def model_choices(task: str) -> list[tuple[str, str]]:
    """The blank value stands for the active profile, whichever that is when an image is scored."""
    try:
        others = [(remade(getattr, entry, "label"), entry.model) for entry in readiness.models(store.task(task))]
    except ScreeningError:
        others = []
    return [(_("Active model"), ""), *others]


def task_and_model(tab: gr.Tab) -> tuple[gr.Dropdown, gr.Dropdown]:
    task = gr.Dropdown(task_choices(), value="tuberculosis", label=_("Task"), filterable=False)
    model = gr.Dropdown(model_choices("tuberculosis"), value="", label=_("Model"), filterable=False)
    task.change(lambda name: gr.update(choices=model_choices(name), value=""), task, model, show_progress="hidden")
    tab.select(
        lambda name: (gr.update(choices=task_choices()), gr.update(choices=model_choices(name))),
        task,
        [task, model],
        show_progress="hidden",
    )
    return task, model


def folder_picker(label: str) -> gr.Textbox:
    """A path may be pasted, or reached through the list beside it. The box alone says which folder is meant."""
    with gr.Group():
        box = gr.Textbox(label=label, placeholder=_("Paste its path, or browse below"), max_lines=1)
        name = remade(lambda: _("Browse for: {label}").format(label=_(label)))
        browse = gr.Dropdown(_places(""), value="", label=name, show_label=False, filterable=False)
    browse.select(None, browse, box, js="path => path")
    box.change(
        lambda path: gr.update(choices=_places(path), value=path),
        box,
        browse,
        show_progress="hidden",
        trigger_mode="always_last",
    )
    return box


def _places(path: str) -> list[tuple[str, str]]:
    here = _typed_path(path) if is_chosen(path) else Path.home()
    try:
        inside = sorted(found.path for found in os.scandir(here) if found.is_dir() and found.name[0] != ".")
    except OSError:
        inside = []
    drives = [f"{letter}:\\" for letter in string.ascii_uppercase] if os.name == "nt" else _MOUNTS
    listed = {path: _("Browse…"), str(here.parent): _("↑ Up one folder")} | {
        sub: f"→ {Path(sub).name}" for sub in inside[:500]
    }
    for place in (str(Path.home()), *drives):
        if Path(place).is_dir():
            listed.setdefault(place, remade(_go_to, place))
    return [(text, value) for value, text in listed.items()]


def _go_to(place: str) -> str:
    return _("Go to {place}").format(place=place)


def _typed_path(path: str) -> Path:
    """File managers copy a path in quotes."""
    return Path(os.path.expanduser(path.strip().strip("\"'")))  # noqa: PTH111, which raises for an unknown user


def is_chosen(path: str | None) -> bool:
    return bool(path and path.strip()) and os.path.isdir(_typed_path(path or ""))  # noqa: PTH112, which may raise


def chosen_folder(path: str | None) -> Path:
    if not path or not path.strip() or _typed_path(path) == Path.home():
        raise ScreeningError(_("Choose a folder."))
    if not is_chosen(path):
        raise ScreeningError(_("There is no folder {folder}.").format(folder=_typed_path(path)))
    return _typed_path(path)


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
