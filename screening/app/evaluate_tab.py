"""The Evaluate tab: how well any models and profiles do on the site's own people."""

import io
import tempfile
import threading
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import gradio as gr

import screening
from screening.app import labelled, widgets
from screening.core.errors import ScreeningError
from screening.models import catalogue
from screening.profiles import store

if TYPE_CHECKING:
    from screening.calibration.evaluation import Evaluation

_INTRODUCTION = "Compare profiles on people whose results are known. Nothing is fitted, and nothing changes."


def _offered(task: str) -> dict:
    """The profiles that can run here. The active one is ticked, and so is a newer one."""
    installed = {name for name, spec in catalogue.available().items() if spec.installed}
    offered = [p for p in store.everything()[0] if p.task.name == task and store.is_offered(p)]
    profiles = {profile.name: profile for profile in offered if profile.encoder in installed}
    active = profiles.get(store.active_name(task) or "")
    ticked = [profile.name for profile in (active, active and store.newer(active)) if profile]
    choices = [(f"{name} (in use)" if active and name == active.name else name, name) for name in profiles]
    return gr.update(choices=choices, value=[name for name in ticked if name in profiles])


def _zipped(evaluation: "Evaluation", page: str) -> bytes:
    from screening.reports.evaluation import save

    file = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in save(evaluation, Path(scratch), page):
            archive.write(path, path.name)
    return file.getvalue()


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    stop = threading.Event()
    with gr.Row():
        with gr.Column(scale=1, min_width=320):
            task = gr.Dropdown(widgets.task_choices(), value="tuberculosis", label="Task", filterable=False)
            source = labelled.Picker("evaluate")
            with gr.Row():
                start = gr.Button("Evaluate", variant="primary", min_width=100)
                cancel = gr.Button("Cancel", min_width=100)
            with gr.Accordion("Labels and scores", open=False):
                source.options()
                scores = gr.Textbox(label="Columns of other products' scores", placeholder="Found by name")
        with gr.Column(scale=3):
            chosen = gr.CheckboxGroup(label="Profiles to compare", elem_id="contenders")
            download = gr.DownloadButton("Download the report and its tables", visible=False)
            report = widgets.panel(widgets.message(_INTRODUCTION, "empty"), elem_id="evaluation")

    def cleared() -> dict:
        return {download: gr.update(visible=False), report: widgets.message(_INTRODUCTION, "empty")}

    @widgets.guarded(report)
    def offer(name: str) -> dict:
        return {task: gr.update(choices=widgets.task_choices()), chosen: _offered(name)}

    @widgets.guarded(report)
    def run(given: dict, bar: gr.Progress = gr.Progress()) -> dict:  # noqa: B008
        from screening.reports.evaluation import fragment

        if not given[chosen]:
            raise ScreeningError("Tick at least one profile.")
        evaluation = screening.evaluate(
            task=given[task],
            profile=given[chosen],
            score_column=labelled.listed(given[scores]),
            device=screeners.device,
            progress=widgets.reporting(bar, stop),
            **source.keywords(given),
        )
        page = fragment(evaluation)
        file = widgets.offered(f"{given[task]}-evaluation.zip", _zipped(evaluation, page))
        return {report: page, download: gr.update(value=file, visible=True)}

    gr.on([tab.select, task.change], offer, task, [task, chosen, report], show_progress="hidden")
    task.input(cleared, None, [download, report], show_progress="hidden")
    start.click(cleared, None, [download, report], show_progress="hidden").then(
        run, {task, chosen, scores, *source.inputs}, [report, download], show_progress_on=report
    )
    start.click(None, js=labelled.TO_THE_TOP)
    cancel.click(lambda: stop.set(), queue=False)
