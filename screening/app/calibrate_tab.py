"""The Calibrate tab: known results to a new profile, seen in full before anything changes."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

import gradio as gr

import screening
from screening import reports
from screening.app import labelled, widgets
from screening.core.errors import ScreeningError
from screening.pipeline.screener import activate
from screening.profiles import store

if TYPE_CHECKING:
    from screening.calibration.site import Proposal

_RULES = [
    ("Cases found (sensitivity)", "sensitivity"),
    ("Healthy cleared (specificity)", "specificity"),
    ("Best F1", "f1"),
]
_INTRODUCTION = "Fit a profile to your own patients' results. Nothing changes until you accept it."


@dataclass
class Session:
    fitted: "Proposal | None" = None
    active: str | None = None  # the profile that was in use when this review was made, or that it then activated

    def proposal(self, task: str, percent: float | None) -> "Proposal":
        """With the threshold that stands in its box at this moment."""
        if not self.fitted or self.fitted.profile.task.name != task:
            raise ScreeningError("This review is no longer open. Calibrate again.")
        if percent == _in_its_box(self.fitted):
            return self.fitted
        return self.fitted.at_threshold(labelled.share(percent, "The threshold"))


def _in_its_box(proposal: "Proposal") -> float:
    return float(f"{100 * proposal.profile.threshold:.4g}")


def _target(number: float | None) -> float:
    """Nobody aims to find under 1% of cases, so 0.9 means 90%."""
    return number if number and 0 < number < 1 else labelled.share(number, "The target")


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    session, stop = gr.State(Session()), threading.Event()
    with gr.Row():
        with gr.Column(scale=1, min_width=320):
            task = gr.Dropdown(widgets.task_choices(), value="tuberculosis", label="Task", filterable=False)
            source = labelled.Picker("calibrate")
            with gr.Row():
                start = gr.Button("Calibrate", variant="primary", min_width=100)
                cancel = gr.Button("Cancel", min_width=100)
            with gr.Accordion("Model, target and labels", open=False):
                model = gr.Dropdown(widgets.model_choices("tuberculosis"), value="", label="Model", filterable=False)
                rule = gr.Dropdown(_RULES, value="sensitivity", label="Aim for", filterable=False)
                target = gr.Number(90, label="Target, %")
                estimate = gr.Checkbox(label="Accept a point estimate, with no guarantee")
                site = gr.Textbox(label="Site's name", placeholder="The clinic's, from Settings")
                source.options()
        with gr.Column(scale=3):
            status = widgets.panel(elem_id="calibrate-status")
            with gr.Column(visible=False) as controls:
                with gr.Row():
                    accept = gr.Button("Use the new profile", variant="primary")
                    restore = gr.Button("Restore the fitted threshold")
                    download = gr.DownloadButton("Download report")
                with gr.Row():
                    threshold = gr.Number(label="Threshold, %", info="Changing it gives up any guarantee.")
                    prevalence = gr.Number(label="People with the disease, %", info="For the counts below.")
                    cost = gr.Number(None, label="Cost of one test", info="For the table of other thresholds.")
            report = widgets.panel(widgets.message(_INTRODUCTION, "empty"), elem_id="calibration")

    def assumptions(given: dict) -> tuple[float | None, float | None]:
        share = labelled.share(given[prevalence], "The share with the disease") if given[prevalence] else None
        return share, given[cost] or None

    def shown(proposal: "Proposal", *assumed: float | None, keep: bool = False) -> dict:
        from screening.calibration.review import Review
        from screening.reports.calibration import Pages

        pages, doubtful = Pages(proposal, *assumed), Review(proposal).worse or proposal.only_referred
        if keep:
            pages.keep()
        return {
            report: pages.for_the_app,
            download: widgets.offered(f"{proposal.profile.name}.html", pages.document.encode()),
            accept: gr.update(
                value="Use it all the same" if doubtful else "Use the new profile",
                variant="secondary" if doubtful else "primary",
                visible=not proposal.unchanged,
            ),
        }

    def close(session: Session) -> dict:
        session.fitted = None
        return {controls: gr.update(visible=False), status: "", report: widgets.message(_INTRODUCTION, "empty")}

    @widgets.guarded(report)
    def run(given: dict, bar: gr.Progress = gr.Progress()) -> dict:  # noqa: B008
        from screening.calibration.review import Review

        aim = {"best_f1": True} if given[rule] == "f1" else {given[rule]: _target(given[target])}
        proposal = screening.calibrate(
            task=given[task],
            model=given[model] or None,
            point_estimate=given[estimate],
            site=given[site] or "",
            device=screeners.device,
            progress=widgets.reporting(bar, stop),
            **aim,
            **source.keywords(given),
        )
        given[session].fitted, given[session].active = proposal, store.active_name(given[task])
        percent = float(f"{100 * Review(proposal).prevalence:.3g}")
        return shown(proposal, None, max(given[cost] or 0, 0) or None) | {
            controls: gr.update(visible=True),
            threshold: _in_its_box(proposal),
            prevalence: gr.update(value=percent, visible=not proposal.only_referred),
        }

    @widgets.guarded(status)
    def redraw(given: dict) -> dict:
        proposal = given[session].proposal(given[task], given[threshold])
        # The last keystroke's redrawing can come after Use, and must not wipe its message.
        is_in_use = proposal.profile.name == given[session].active
        return shown(proposal, *assumptions(given)) | ({} if is_in_use else {status: ""})

    @widgets.guarded(status)
    def restored(given: dict) -> dict:
        percent = given[session].fitted and _in_its_box(given[session].fitted)
        return redraw(given | {threshold: percent}) | {threshold: percent}

    @widgets.guarded(status)
    def use(given: dict) -> dict:
        proposal, assumed = given[session].proposal(given[task], given[threshold]), assumptions(given)
        if store.active_name(given[task]) != given[session].active:
            raise ScreeningError("The profile in use has changed since this review was made. Calibrate again.")
        profile = activate(proposal.profile)
        given[session].active = profile.name
        done = f"now uses the new profile, with a threshold of {reports.percent(profile.threshold)}"
        note = widgets.message(f"{profile.task.title} {done}. You can roll back under Profiles.")
        return shown(proposal, *assumed, keep=True) | {status: note}

    @widgets.guarded(status)
    def retarget(name: str) -> dict:
        return {
            model: gr.update(choices=widgets.model_choices(name), value=""),
            target: 100 * store.task(name).sensitivity,
        }

    outputs = [report, status, download, accept, threshold, prevalence, controls]
    review = {session, task, threshold, prevalence, cost}
    start.click(close, session, outputs, show_progress="hidden").then(
        run,
        {session, task, model, rule, target, estimate, site, cost, *source.inputs},
        outputs,
        show_progress_on=report,
    )
    start.click(None, js=labelled.TO_THE_TOP)
    cancel.click(lambda: stop.set(), queue=False)
    in_turn = {"concurrency_id": "review", "show_progress": "hidden"}
    gr.on(
        [threshold.input, prevalence.input, cost.input],
        redraw,
        review,
        outputs[:4],
        trigger_mode="always_last",
        **in_turn,
    )
    restore.click(restored, review, outputs[:5], **in_turn)
    accept.click(use, review, outputs[:4], **in_turn)
    task.change(close, session, outputs, **in_turn).then(retarget, task, [model, target, status], **in_turn)
    tab.select(
        lambda name: (gr.update(choices=widgets.task_choices()), gr.update(choices=widgets.model_choices(name))),
        task,
        [task, model],
        show_progress="hidden",
    )
