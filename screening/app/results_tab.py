"""The Results tab: confirmed results, who to follow up, the report, and the audit share."""

from datetime import date, timedelta
from pathlib import Path

import gradio as gr

from screening import reports, settings
from screening.app import widgets
from screening.app.results_import import SHOWN, ImportForm
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.period import Period
from screening.profiles import store
from screening.register import Register, follow_up
from screening.reports import programme


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    choices = widgets.task_choices()
    last_used = next((name for name in settings.load().tasks if name in store.task_names()), "tuberculosis")
    task = gr.Dropdown(choices, value=last_used, label=_("Task"), filterable=False, container=False)
    tab.select(lambda: gr.update(choices=widgets.task_choices()), None, task, show_progress="hidden")
    with gr.Tab(_("Import")):
        ImportForm(task)
    with gr.Tab(_("Awaiting a result")) as inner:
        _awaiting([tab.select, inner.select, task.change], task)
    with gr.Tab(_("Recall")) as inner:
        _recall([tab.select, inner.select, task.change], task)
    with gr.Tab(_("Report")):
        _report(task)
    with gr.Tab(_("Audit")) as inner:
        _audit(inner)


def _awaiting(triggers: list, task: gr.Dropdown) -> None:
    identify, download = _list_controls()
    listing = widgets.panel(elem_id="awaiting")

    @widgets.guarded(listing)
    def show(name: str, with_names: bool) -> dict:
        people, out = follow_up.awaiting(Register(), name), Path(widgets.offered(f"awaiting-{name}.csv", b""))
        follow_up.write_awaiting(people, out, identify=with_names)
        return {listing: reports.render("results/awaiting.html", people=people, shown=SHOWN), download: str(out)}

    gr.on([*triggers, identify.change], show, [task, identify], [listing, download], trigger_mode="always_last")


def _recall(triggers: list, task: gr.Dropdown) -> None:
    choices = [(_("Now"), 0), (_("Within 30 days"), 30), (_("Within 90 days"), 90)]
    ahead = gr.Radio(choices, value=0, label=_("Due"), container=False)
    identify, download = _list_controls()
    listing = widgets.panel(elem_id="recall")

    @widgets.guarded(listing)
    def show(name: str, days: int, with_names: bool) -> dict:
        by, months = date.today() + timedelta(days), settings.load().recall(name)
        people, out = follow_up.due_for_recall(Register(), name, by), Path(widgets.offered(f"recall-{name}.csv", b""))
        follow_up.write_recall(people, out, identify=with_names)
        page = reports.render("results/recall.html", people=people, by=by, months=months, shown=SHOWN)
        return {listing: page, download: str(out)}

    triggers = [*triggers, ahead.change, identify.change]
    gr.on(triggers, show, [task, ahead, identify], [listing, download], trigger_mode="always_last")


def _list_controls() -> tuple[gr.Checkbox, gr.DownloadButton]:
    with gr.Row():
        download = gr.DownloadButton(_("Download the list"), size="md", scale=0, min_width=200)
        identify = gr.Checkbox(label=_("With names"), container=False)
    return identify, download


def _report(task: gr.Dropdown) -> None:
    periods = [(_("Last month"), "last"), (_("This month"), "this"), (_("All visits"), "all")]
    period = gr.Radio(periods, value="all", label=_("Period"), container=False)
    with gr.Row():
        first, last = (gr.Textbox(label=label, placeholder="2027-01-31", max_lines=1) for label in (_("From"), _("To")))
    make = gr.Button(_("Make the report"), variant="primary")
    with gr.Row(visible=False) as actions:
        print_it = gr.Button(_("Print"))
        page_file, table_file = gr.DownloadButton(_("Download the page")), gr.DownloadButton(_("Download the CSV"))
    shown = widgets.panel(elem_id="programme-report")

    @widgets.guarded(shown)
    def show(name: str, start: str, end: str) -> dict:
        made = programme.report(Register(), store.task(name), Period.of(start.strip(), end.strip()))
        document = made.html()
        page = Path(widgets.offered(f"report-{name}-{made.first}-{made.last}.html", document.encode()))
        made.write_csv(page.with_suffix(".csv"))
        return {
            shown: reports.render("results/programme_in_app.html", report=made, document=document),
            page_file: str(page),
            table_file: str(page.with_suffix(".csv")),
            actions: gr.update(visible=True),
        }

    def hide() -> tuple[str, dict]:
        return "", gr.update(visible=False)

    period.input(_days_of, period, [first, last], show_progress="hidden")
    gr.on([first.input, last.input], lambda: None, None, period, show_progress="hidden")
    task.change(hide, None, [shown, actions], show_progress="hidden")
    gr.on([make.click, first.submit, last.submit], hide, None, [shown, actions], show_progress="hidden").then(
        show, [task, first, last], [shown, page_file, table_file, actions], show_progress_on=shown
    )
    print_it.click(None, js="() => document.querySelector('#programme-report iframe').contentWindow.print()")


def _days_of(period: str | None) -> tuple[str, str]:
    last = date.today() if period == "this" else date.today().replace(day=1) - timedelta(1)
    return (str(last.replace(day=1)), str(last)) if period in ("this", "last") else ("", "")


def _audit(tab: gr.Tab) -> None:
    explanation = widgets.panel(elem_id="audit")
    percent = gr.Number(label=_("Cleared people to pick, %"), info=_("It holds for every task."))
    save = gr.Button(_("Save"), variant="primary")

    @widgets.guarded(explanation)
    def show() -> dict:
        share = settings.load().audit_share
        text = reports.render("results/audit.txt", share=share)
        return {explanation: reports.render("results/lines.html", text=text), percent: round(100 * share, 6)}

    @widgets.guarded(explanation)
    def keep(number: float | None) -> dict:
        if number is None or not 0 <= number <= 100:
            raise ScreeningError(_("Give a number from 0 to 100. Nothing was changed."))
        settings.change(audit_share=number / 100)
        return show()

    widgets.on_show(tab, show, [explanation, percent])
    gr.on([save.click, percent.submit], keep, percent, [explanation, percent], show_progress="hidden")
