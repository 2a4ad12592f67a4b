"""The Batch tab: a folder to a CSV and a worklist."""

import threading
from dataclasses import dataclass
from datetime import datetime

import gradio as gr

from screening import home
from screening.app import widgets
from screening.app.worklist import Worklist
from screening.batch.run import people_file, score_folder
from screening.core.errors import ScreeningError
from screening.core.results import tally
from screening.pipeline.screener import Scan

_GROUPINGS = [("Do not group", ""), ("DICOM patient ID", "dicom"), ("Sub-folder", "folder"), ("A table", "table")]


@dataclass
class Session:
    worklist: Worklist | None = None


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    session, stop = gr.State(Session()), threading.Event()
    with gr.Row():
        folder = widgets.folder_picker("Folder")
        tasks = gr.Dropdown(
            widgets.task_choices(),
            value=["tuberculosis"],
            multiselect=True,
            label="Tasks",
            info="One or more, for one kind of image.",
        )
        model = gr.Dropdown(
            widgets.model_choices("tuberculosis"), value="", label="Model", info="For a single task.", filterable=False
        )
        grouping = gr.Dropdown(
            _GROUPINGS, value="", label="Group into people by", info="Gives a second CSV.", filterable=False
        )
    table = gr.File(label="Table with file and person columns", visible=False, height=110)
    with gr.Row():
        start = gr.Button("Score folder", variant="primary")
        cancel = gr.Button("Cancel")
        download = gr.DownloadButton("Download CSV", interactive=False)
        download_people = gr.DownloadButton("Download CSV by person", interactive=False)
    status = widgets.panel(elem_id="batch-status", min_height=40)
    with gr.Row():
        with gr.Column(scale=5):
            listing = widgets.panel(elem_id="worklist")
        with gr.Column(scale=6):
            finding = gr.Radio(label="Your finding (saved at once)", visible=False)
            detail = widgets.panel(elem_id="detail")

    def clear(session: Session) -> dict:
        session.worklist = None
        off = {button: gr.update(value=None, interactive=False) for button in (download, download_people)}
        return {listing: "", detail: "", finding: gr.update(visible=False)} | off

    @widgets.guarded(status)
    def run(
        session: Session,
        path: str,
        names: list[str],
        model: str,
        how: str,
        table: str | None,
        bar: gr.Progress = gr.Progress(),  # noqa: B008
    ) -> dict:
        source, model = widgets.chosen_folder(path), model if len(names) == 1 else ""
        if how == "table" and not table:
            raise ScreeningError("Add the table that says whose each file is.")
        out = home.folder("results") / f"{datetime.now():%Y-%m-%d-%H%M%S}-{source.name[:60]}-{'-'.join(names)}.csv"
        chosen = [screeners.get(name, model, batch=True) for name in names]
        batch = score_folder(
            source,
            chosen,
            out,
            people=table if how == "table" else how or None,
            progress=widgets.reporting(bar, stop),
        )
        session.worklist = Worklist(batch, names, model)
        people = f" People: {tally(person.decision for person in batch.people)}." if how else ""
        offers = {download: out, download_people: people_file(out)} if how else {download: out}
        return {
            status: widgets.message(f"Finished.{people} Select a row to see its image. Saved as {out}", "fine"),
            listing: session.worklist.html(),
        } | {
            button: gr.update(value=widgets.offered(file.name, file.read_bytes()), interactive=True)
            for button, file in offers.items()
        }

    @widgets.guarded(detail)
    def act(session: Session, event: gr.EventData) -> dict:
        if not (worklist := session.worklist):
            raise ScreeningError("This list is no longer open. Score the folder again; finished work is kept.")
        if event.action != "select":
            worklist.act(event.action, event.value)
            return {listing: worklist.html()}
        row = worklist.rows[int(event.value)]
        result, screener = row["result"], screeners.get(row["Task"], worklist.model)
        if screener.profile.label != result.profile:
            raise ScreeningError("The active profile has changed since this list was made. Score the folder again.")
        worklist.act(event.action, event.value)
        choices = [*((name.capitalize(), name) for name in screener.profile.task.classes), ("Not read", "")]
        return {
            listing: worklist.html(),
            detail: widgets.slip(
                screener, [Scan(worklist.batch.folder / result.file, result.file)], [""], row["person"]
            ),
            finding: gr.update(choices=choices, value=row["Finding"], visible=True),
        }

    @widgets.guarded(detail)
    def record(session: Session, value: str) -> dict:
        assert session.worklist
        session.worklist.record(value)
        return {listing: session.worklist.html()}

    shown = [listing, detail, finding, download, download_people]
    start.click(clear, session, shown, show_progress="hidden").then(
        run, [session, folder, tasks, model, grouping, table], [status, *shown], show_progress_on=status
    )
    cancel.click(lambda: stop.set(), queue=False)
    in_turn = {"concurrency_id": "worklist", "show_progress": "hidden", "trigger_mode": "multiple"}
    listing.click(act, session, [listing, detail, finding], **in_turn)
    finding.input(record, [session, finding], [listing, detail], **in_turn)
    tasks.change(
        lambda names: gr.update(choices=widgets.model_choices(names[0] if len(names) == 1 else ""), value=""),
        tasks,
        model,
        show_progress="hidden",
    )
    grouping.change(lambda how: gr.update(visible=how == "table"), grouping, table, show_progress="hidden")
    tab.select(lambda: gr.update(choices=widgets.task_choices()), None, tasks, show_progress="hidden")
