"""The Batch tab: a folder to CSV files and a worklist."""

import gradio as gr

from screening import reports
from screening.app import widgets
from screening.app.clinic import runs
from screening.core.errors import ScreeningError
from screening.core.language import Phrase, _
from screening.intake.preview import preview

_GROUPINGS = [
    (Phrase("Do not group"), ""),
    (Phrase("DICOM patient ID"), "dicom"),
    (Phrase("Sub-folder"), "folder"),
    (Phrase("File name, such as 13_left"), "name"),
    (Phrase("A table"), "table"),
]


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    with gr.Row():
        with gr.Column(scale=2, min_width=380):
            folder = widgets.folder_picker(_("Folder"))
            tasks = gr.Dropdown(widgets.task_choices(), value=["tuberculosis"], multiselect=True, label=_("Tasks"))
            with gr.Row():
                model = gr.Dropdown(widgets.model_choices("tuberculosis"), value="", label=_("Model"), filterable=False)
                grouping = gr.Dropdown(_GROUPINGS, value="", label=_("Group into people by"), filterable=False)
            table = gr.File(label=_("Table with file and person columns"), visible=False, height=110, elem_id="people")
            record = gr.Checkbox(label=_("Record the visits in the register"))
            start = gr.Button(_("Score folder"), variant="primary")
        with gr.Column(scale=3):
            status = widgets.panel(elem_id="batch-status")
            widgets.live_panel('<div class="clinic"></div>', "page.watchRuns(element)", elem_id="runs")

    @widgets.guarded(status)
    def show_grouping(path: str, how: str, table: str | None) -> dict:
        if not how or not widgets.is_chosen(path) or (how == "table" and not table):
            return {status: ""}
        found = preview(widgets.chosen_folder(path), (how == "table" and table) or how)
        return {status: reports.render("clinic/grouping.html", preview=found)}

    @widgets.guarded(status)
    def run(path: str, names: list[str], model: str, how: str, table: str | None, record: bool) -> dict:
        if not names:
            raise ScreeningError(_("Choose a task."))
        if how == "table" and not table:
            raise ScreeningError(_("Add the table that says whose each file is."))
        chosen = [screeners.get(name, model if len(names) == 1 else "", batch=True) for name in names]
        runs.start(widgets.chosen_folder(path), chosen, table if how == "table" else how or None, record=record)
        return {status: ""}

    quietly = {"show_progress": "hidden", "trigger_mode": "always_last", "concurrency_id": "batch"}
    gr.on([folder.change, grouping.change, table.change], show_grouping, [folder, grouping, table], status, **quietly)
    start.click(run, [folder, tasks, model, grouping, table, record], status, concurrency_id="batch")
    tasks.change(
        lambda names: gr.update(choices=widgets.model_choices(names[0] if len(names) == 1 else ""), value=""),
        tasks,
        model,
        **quietly,
    )
    grouping.change(lambda how: gr.update(visible=how == "table"), grouping, table, show_progress="hidden")
    tab.select(lambda: gr.update(choices=widgets.task_choices()), None, tasks, show_progress="hidden")
