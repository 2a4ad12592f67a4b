"""The Threshold tab: from how many people the site can refer, or by value."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

import gradio as gr

from screening import reports
from screening.app import labelled, widgets
from screening.core.errors import ScreeningError
from screening.pipeline.screener import activate
from screening.profiles import store
from screening.profiles.profile import Profile

if TYPE_CHECKING:
    from screening.calibration.capacity import Workload

_AMOUNTS = {
    "refer_count": "People we can refer in this period",
    "refer_share": "Share of visits we can refer, %",
    "value": "Threshold, %",
}
_WAYS = [("A number of people", "refer_count"), ("A share of visits", "refer_share"), ("Its value", "value")]


def _choice(way: str, amount: float) -> dict:
    if way != "refer_count":
        return {way: labelled.share(amount, "The threshold" if way == "value" else "The share")}
    if amount != int(amount):
        raise ScreeningError("The number of people must be whole.")
    return {way: int(amount)}


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    stop = threading.Event()
    seen = gr.State()  # the task, period, active profile and choice whose effect is on the page
    with gr.Row():
        with gr.Column(scale=1, min_width=320):
            task = gr.Dropdown(widgets.task_choices(), value="tuberculosis", label="Task", filterable=False)
            period = labelled.period_picker()
            way = gr.Dropdown(_WAYS, value="refer_count", label="Set the threshold by", filterable=False)
            amount = gr.Number(None, label=_AMOUNTS["refer_count"], elem_id="threshold-amount")
            cost = gr.Number(None, label="Cost of one test")
            with gr.Row():
                preview = gr.Button("Show the effect", min_width=170)
                cancel = gr.Button("Cancel", min_width=90)
            accept = gr.Button("Use this threshold", variant="primary", visible=False)
        with gr.Column(scale=3):
            status = widgets.panel(elem_id="threshold-status")
            review = widgets.panel(elem_id="threshold-review", min_height=120)
            download = gr.DownloadButton("Download the table for every threshold", visible=False)
    hidden = {accept: gr.update(visible=False), download: gr.update(visible=False), seen: None}

    def asked(given: dict) -> tuple:
        return given[task], given[period], store.active_name(given[task]), given[way], given[amount]

    def planned(given: dict, bar: gr.Progress) -> "tuple[Workload, Profile | None]":
        from screening.calibration.capacity import Workload
        from screening.core.period import Period

        days = Period.of(labelled.first_day(given[period]), None)
        workload = Workload.of(given[task], days, screeners.device, widgets.reporting(bar, stop))
        if not given[amount]:
            return workload, None
        return workload, workload.with_threshold(**_choice(given[way], given[amount]))

    @widgets.guarded(review)
    def drawn(given: dict, bar: gr.Progress) -> dict:
        from screening.reports.calibration import threshold_review
        from screening.tables.writing import write_frame

        workload, new = planned(given, bar)
        shown = {review: threshold_review(workload, new, given[cost] or None), accept: gr.update(visible=bool(new))}
        if workload.confirmed.positive.any():
            path = widgets.offered(f"{given[task]}-thresholds.csv", b"")
            write_frame(workload.every_threshold(given[cost] or None), Path(path))
            shown[download] = gr.update(value=path, visible=True)
        return shown | {seen: new and (asked(given), new)}

    def show(given: dict, bar: gr.Progress = gr.Progress()) -> dict:  # noqa: B008
        return hidden | {status: "", task: gr.update(choices=widgets.task_choices())} | drawn(given, bar)

    @widgets.guarded(status)
    def use(given: dict, bar: gr.Progress = gr.Progress()) -> dict:  # noqa: B008
        """Only a threshold whose cost in missed cases has been on the page is ever activated."""
        if not given[seen] or given[seen][0] != asked(given):
            changed = "Nothing was changed, since the page was not showing this choice. Check it, and press again."
            return show(given, bar) | {status: widgets.message(changed)}
        new = activate(given[seen][1])
        done = f"{new.task.title} now uses a threshold of {reports.percent(new.threshold)}. {new.evidence.expectation}"
        after = show(given | {amount: None}, bar)
        return after | {amount: None, status: widgets.message(f"{done} You can roll back under Profiles.")}

    inputs = {task, period, way, amount, cost, seen}
    outputs = [review, status, accept, download, seen, amount, task]
    in_turn = {"concurrency_id": "threshold", "show_progress_on": review}
    triggers = [tab.select, task.input, period.input, preview.click, amount.submit, cost.submit]
    gr.on(
        triggers, show, inputs, [each for each in outputs if each is not amount], trigger_mode="always_last", **in_turn
    )
    cancel.click(lambda: stop.set(), queue=False)
    accept.click(use, inputs, outputs, **in_turn)
    way.input(lambda chosen: gr.update(label=_AMOUNTS[chosen], value=None), way, amount, show_progress="hidden")
