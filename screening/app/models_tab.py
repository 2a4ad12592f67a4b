"""Get models: what each model still needs, and the buttons that supply it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import gradio as gr

import screening
from screening import reports
from screening.app import widgets
from screening.core.errors import ScreeningError
from screening.models import libraries, weights
from screening.models.catalogue import Spec
from screening.models.hub import Progress
from screening.profiles import readiness, store, transfer
from screening.profiles.readiness import Readiness


def _entry(task: str, model: str | None) -> Readiness:
    """The named model or, when the task has changed under it, the first that needs something."""
    entries = readiness.models(store.task(task))
    return min(entries, key=lambda entry: (entry.model != model, entry.ready))


def _known(task: str, model: str) -> Spec:
    entry = _entry(task, model)
    if entry.model != model:
        raise ScreeningError("Choose a model first.")
    if not entry.spec:
        raise ScreeningError(f"{model} was made on another computer. Export it there, and take it from that folder.")
    return entry.spec


class _Job:
    """The one job that runs at a time. Gradio's own bar shows no words for a step of unknown length."""

    def __init__(self) -> None:
        self.stop, self._step = threading.Event(), ("", 0, 0)

    @contextmanager
    def running(self) -> Iterator[Progress]:
        self.stop.clear()
        try:
            yield self._report
        finally:
            self._step = ("", 0, 0)

    def _report(self, step: str, done: int, total: int) -> None:
        if self.stop.is_set() or widgets.closing.is_set():
            raise ScreeningError("Cancelled. Start again to go on from where it stopped.")
        self._step = (step, done, total)

    def shown(self) -> str:
        step, done, total = self._step
        return reports.render("model_progress.html", step=step, done=done, total=total) if step else ""


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    job, clock = _Job(), gr.Timer(0.5, active=False)
    with gr.Row():
        with gr.Column(scale=2, min_width=420):
            task = gr.Dropdown(widgets.task_choices(), value="tuberculosis", label="Task", filterable=False)
            chosen = gr.Radio(label="Model", elem_id="model-list")
        with gr.Column(scale=2, min_width=420):
            status = widgets.panel(elem_id="get-status")
            underway = widgets.panel(elem_id="get-progress")
            about = widgets.panel(elem_id="model-needs")
            token = gr.Textbox(label="Access token", info="Used once, and not kept.", type="password", visible=False)
            get = gr.Button("Download and set up", variant="primary")
            with gr.Column(visible=False) as fitting:
                labelled = widgets.folder_picker("Folder of labelled images")
                fit = gr.Button("Make its profile", variant="primary")
            cancel = gr.Button("Cancel", size="sm")
            with gr.Accordion("Without a connection, or to make room", open=False):
                folder = widgets.folder_picker("Folder to take from or export to")
                with gr.Row():
                    take = gr.Button("Take from this folder", min_width=170)
                    export = gr.Button("Export to this folder", min_width=170)
                    remove = gr.Button("Remove this model", min_width=150)

    @widgets.guarded(status)
    def show(name: str, model: str | None = None, note: str = "") -> dict:
        entry = _entry(name, model)
        spec, missing = entry.spec, [need for need in entry.needs if need != "profile"]
        foundation = spec is not None and spec.loader != "onnx"
        no_heat = bool(spec and foundation and not (libraries.present() and (spec.folder / spec.weights).exists()))
        return {
            task: gr.update(choices=widgets.task_choices()),
            chosen: gr.update(
                choices=[(other.label, other.model) for other in readiness.models(store.task(name))], value=entry.model
            ),
            about: reports.render("model_needs.html", entry=entry, no_heat=no_heat, describe=readiness.describe),
            token: gr.update(visible=bool(spec and spec.hub and spec.hub.gated and no_heat), value=""),
            get: gr.update(visible=bool(spec and (spec.hub or "weights" not in missing) and (missing or no_heat))),
            cancel: gr.update(visible=bool(entry.needs or no_heat)),
            fitting: gr.update(visible=entry.needs == ("profile",)),
            status: widgets.message(note) if note else "",
        }

    def outcome(name: str, model: str) -> dict:
        entry = _entry(name, model)
        if entry.ready:
            return show(name, model, f"{entry.model} is ready. Choose it as the model in the Screen tab.")
        return show(name, model, f"Done. {entry.model} still needs {entry.wanting}.")

    @widgets.guarded(status)
    def download(name: str, model: str, secret: str) -> dict:
        spec = _known(name, model)
        with job.running() as progress:
            weights.install(spec, token=secret.strip() or None, with_libraries=True, progress=progress)
        return outcome(name, model)

    @widgets.guarded(status)
    def make_profile(name: str, model: str, path: str) -> dict:
        images = widgets.chosen_folder(path)
        with job.running() as progress:
            reading = partial(progress, "Reading the images")
            proposal = screening.calibrate(images, name, model=model, device=screeners.device, progress=reading)
        auroc = f"On your held-out people its AUROC is {proposal.profile.home_figures[0].auroc}"
        if proposal.profile.refusal:
            raise ScreeningError(f"{auroc}: too near chance to give decisions. Add images, or choose another model.")
        made = store.add(proposal.profile).model.name
        return show(name, made, f"{made} is ready. {auroc}. Choose it as the model in the Screen tab.")

    @widgets.guarded(status)
    def take_from(name: str, model: str, path: str) -> dict:
        source = widgets.chosen_folder(path)
        if transfer.is_export(source):
            models = dict.fromkeys(profile.model.name for profile in transfer.import_model(source))
            return show(name, next(iter(models), model), f"Imported {', '.join(models) or 'the model'}.")
        with job.running() as progress:
            weights.install(_known(name, model), source, with_libraries=True, progress=progress)
        return outcome(name, model)

    @widgets.guarded(status)
    def export_to(name: str, model: str, path: str) -> dict:
        spec = _known(name, model)
        target = Path(widgets.chosen_folder(path), spec.name)
        transfer.export_model(spec.name, target)
        return show(name, model, f"Exported to {target}. On the other computer, take it from that folder.")

    @widgets.guarded(status)
    def delete(name: str, model: str | None) -> dict:
        if model is None:  # the question was answered with no
            return {status: ""}
        transfer.remove_model(_known(name, model).name)
        return show(name, model, "Removed. Its profiles are kept.")

    outputs = [task, chosen, about, token, get, cancel, fitting, status]
    listing = {"concurrency_id": "model-list", "show_progress": "hidden", "trigger_mode": "always_last"}
    working = {"concurrency_id": "model-jobs", "show_progress": "hidden"}
    gr.on([tab.select, task.input, chosen.input], show, [task, chosen], outputs, preprocess=False, **listing)
    clock.tick(job.shown, None, underway, show_progress="hidden", queue=False)
    tab.select(lambda: gr.Timer(active=bool(job.shown())), None, clock, queue=False)  # after a reload
    for button, handler, detail in ((get, download, token), (fit, make_profile, labelled), (take, take_from, folder)):
        started = button.click(lambda: ("", gr.Timer(active=True)), None, [status, clock], queue=False)
        finished = started.then(handler, [task, chosen, detail], outputs, **working)
        finished.then(lambda: ("", gr.Timer(active=False)), None, [underway, clock], queue=False)
    export.click(export_to, [task, chosen, folder], outputs, **working)
    ask = "(task, model) => [task, confirm(`Remove ${model} from this computer?`) ? model : null]"
    remove.click(delete, [task, chosen], outputs, js=ask, **working)
    cancel.click(lambda: job.stop.set(), queue=False)
