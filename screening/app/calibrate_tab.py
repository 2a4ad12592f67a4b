"""The Calibrate tab: labelled images to a new profile, seen in full before anything changes."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

import gradio as gr

from screening import home, reports
from screening.app import widgets
from screening.batch import findings
from screening.core.errors import ScreeningError
from screening.pipeline.screener import activate
from screening.profiles import store

if TYPE_CHECKING:
    from screening.calibration.site import Proposal

_SOURCES = [("Sub-folder names", "folders"), ("A table", "table"), ("Findings from the Batch tab", "findings")]
_RULES = [("Sensitivity", "sensitivity"), ("Specificity", "specificity"), ("Best F1", "f1")]


@dataclass
class Session:
    fitted: "Proposal | None" = None
    shown: "Proposal | None" = None  # the same, or with its threshold moved by hand


def _on_slider(proposal: "Proposal") -> float:
    return min(max(round(100 * proposal.profile.threshold, 2), 0.01), 99.99)


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    session, stop = gr.State(Session()), threading.Event()
    with gr.Row():
        with gr.Column(scale=1, min_width=320):
            task, model = widgets.task_and_model(tab)
            folder = widgets.folder_picker("Folder of images with confirmed results")
            source = gr.Radio(_SOURCES, value="folders", label="Results come from")
            table = gr.File(label="Table: CSV, TSV or Excel", visible=False, height=120, elem_id="labels")
            with gr.Accordion("Target and columns", open=False):
                rule = gr.Radio(_RULES, value="sensitivity", label="Aim for")
                target = gr.Number(90, label="Target, %")
                estimate = gr.Checkbox(label="Accept a point estimate, with no promise")
                site = gr.Textbox("this site's own patients", label="Who these people are")
                columns = [
                    gr.Textbox(label=f"{role} column", placeholder="Found by name")
                    for role in ("File", "Label", "Person")
                ]
            with gr.Row():
                start = gr.Button("Calibrate", variant="primary", min_width=100)
                cancel = gr.Button("Cancel", min_width=100)
        with gr.Column(scale=3):
            with gr.Column(visible=False) as review:
                with gr.Row():
                    threshold = gr.Slider(
                        0,
                        100,
                        step=0.01,
                        label="Threshold, % (moving it gives up the promise)",
                        buttons=[],
                        scale=3,
                    )
                    prevalence = gr.Number(label="Your prevalence, %", scale=1)
                with gr.Row():
                    accept = gr.Button("Use the new profile", variant="primary")
                    restore = gr.Button("Restore the fitted threshold")
                    download = gr.DownloadButton("Download report")
            status = widgets.panel(elem_id="calibrate-status")
            report = widgets.panel(
                widgets.message("Fit a profile to your own patients. Nothing changes until you accept it.", "empty"),
                elem_id="report",
            )

    def show(session: Session, proposal: "Proposal", percent: float | None) -> dict:
        session.shown, share = proposal, None if percent is None else min(max(percent / 100, 0), 1)
        whole = reports.calibration_report(proposal, share)
        return {
            report: reports.calibration_report(proposal, share, whole=False),
            status: "",
            download: widgets.offered(f"{proposal.profile.name}.html", whole.encode()),
        }

    @widgets.guarded(report)
    def run(given: dict, bar: gr.Progress = gr.Progress()) -> dict:  # noqa: B008
        from screening.calibration.labels import Columns
        from screening.calibration.site import calibrate

        images = widgets.chosen_folder(given[folder])
        labels = findings.table(images, given[task]) if given[source] == "findings" else given[table]
        if given[source] == "folders":
            labels = None
        elif not labels:
            raise ScreeningError(
                "Add the table of results."
                if given[source] == "table"
                else "No findings have been recorded for this folder and task."
            )
        if not 0 < (aim := (given[target] or 0) / 100) < 1:
            raise ScreeningError("The target must be above 0% and below 100%.")
        given[session].fitted = proposal = calibrate(
            images,
            given[task],
            labels=labels,
            columns=Columns(*(given[box] or None for box in columns)),
            model=given[model] or None,
            sensitivity=aim if given[rule] == "sensitivity" else None,
            specificity=aim if given[rule] == "specificity" else None,
            best_f1=given[rule] == "f1",
            point_estimate=given[estimate],
            site=given[site],
            device=screeners.device,
            progress=widgets.reporting(bar, stop),
        )
        percent = round(100 * float(proposal.people.positive.mean()), 1)
        return fitted(given[session], percent) | {review: gr.update(visible=True), prevalence: percent}

    def fitted(session: Session, percent: float | None) -> dict:
        assert session.fitted
        return show(session, session.fitted, percent) | {threshold: _on_slider(session.fitted)}

    def move(session: Session, value: float | None, percent: float | None) -> dict:
        assert session.fitted
        if value is None or value == _on_slider(session.fitted):
            return show(session, session.fitted, percent)
        return show(session, session.fitted.at_threshold(min(max(value / 100, 1e-4), 1 - 1e-4)), percent)

    @widgets.guarded(status)
    def use(session: Session) -> dict:
        assert session.shown
        profile = activate(session.shown.profile)
        home.write(home.folder("reports") / f"{profile.name}.html", reports.calibration_report(session.shown))
        return {
            status: widgets.message(
                f"{profile.task.title} now uses {profile.name}. You can roll back in the Profiles tab."
            )
        }

    outputs = [report, status, download, threshold, prevalence, review]
    settings = {session, task, model, folder, source, table, rule, target, estimate, site, *columns}
    start.click(lambda: (gr.update(visible=False), ""), None, [review, status]).then(
        run, settings, outputs, show_progress_on=report
    )
    cancel.click(lambda: stop.set(), queue=False)
    in_turn = {"concurrency_id": "review", "show_progress": "hidden", "trigger_mode": "always_last"}
    gr.on([threshold.input, prevalence.input], move, [session, threshold, prevalence], outputs[:3], **in_turn)
    restore.click(fitted, [session, prevalence], outputs[:4], **in_turn)
    accept.click(use, session, [status], **in_turn)
    source.change(lambda choice: gr.update(visible=choice == "table"), source, table, show_progress="hidden")
    task.change(lambda name: 100 * store.task(name).sensitivity, task, target, show_progress="hidden")
