"""The Screen tab: one person's images to a decision."""

from dataclasses import dataclass, field
from pathlib import Path

import gradio as gr

from screening.app import widgets
from screening.core.errors import ScreeningError
from screening.people import side_of
from screening.pipeline.screener import Scan

MAX_IMAGES = 8
_EXAMPLES = Path(__file__).parent / "examples"
_WAITING = widgets.message(
    "Choose a task, then drop an image. For both eyes of one person, drop them together.", "empty"
)


@dataclass
class Visit:
    """The images on show. They live in memory only."""

    cases: list[Scan] = field(default_factory=list)
    sides: list[str] = field(default_factory=list)

    def begin(self, paths: list[Path]) -> None:
        self.cases, self.sides = [], []
        if len(paths) > MAX_IMAGES:
            raise ScreeningError(f"Drop at most {MAX_IMAGES} images, all of one person. For more, use the Batch tab.")
        cases = [Scan(path, path.name) for path in paths]
        if len({case.header.patient_id for case in cases} - {""}) > 1:
            raise ScreeningError(
                "These files have different patient IDs. Drop one person's images, or use the Batch tab."
            )
        self.cases, self.sides = cases, [side_of(case.name, case.header) for case in cases]


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    visit = gr.State(Visit())
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            task, model = widgets.task_and_model(tab)
            # gr.Image would clip 16-bit files and cannot take DICOM.
            upload = gr.File(label="Image: DICOM, PNG, JPEG, TIFF", file_count="multiple", height=210, elem_id="upload")
            with gr.Row():
                chest = gr.Button("Example film", size="sm", min_width=100)
                fundus = gr.Button("Example eye", size="sm", min_width=100)
            widgets.panel(
                widgets.message(
                    "Examples: a DICOM test film from pydicom-data (MIT); a retina by Mikael Häggström (CC0).", "fine"
                )
            )
        with gr.Column(scale=3):
            result = widgets.panel(_WAITING, elem_id="result")

    @widgets.guarded(result)
    def show(visit: Visit, task: str, model: str) -> dict:
        screener = screeners.get(task, model)
        return {result: widgets.slip(screener, visit.cases, visit.sides) if visit.cases else _WAITING}

    def receive(visit: Visit, task: str, model: str, files: list[str]) -> dict:
        try:
            visit.begin([Path(file) for file in files or ()])
        except ScreeningError as error:
            return {result: widgets.message(error, "problem"), upload: None}
        finally:
            for file in files or ():
                Path(file).unlink(missing_ok=True)
        return show(visit, task, model) | {upload: None}

    def act(visit: Visit, task: str, model: str, event: gr.EventData) -> dict:
        visit.sides[int(event.item)] = event.value
        return show(visit, task, model)

    def example(button: gr.Button, file: str, suited: tuple[str, ...]) -> None:
        def load(visit: Visit, name: str, chosen: str) -> dict:
            visit.begin([_EXAMPLES / file])
            return show(visit, name, chosen) if name in suited else {task: suited[0]}

        button.click(load, inputs, [result, task], **in_turn)

    inputs = [visit, task, model]
    in_turn = {"concurrency_id": "screen", "show_progress": "minimal", "trigger_mode": "always_last"}
    upload.upload(receive, [*inputs, upload], [result, upload], **in_turn)
    result.click(act, inputs, [result], **in_turn)
    task.change(lambda visit, name: show(visit, name, ""), [visit, task], [result], **in_turn)
    gr.on([model.input, tab.select], show, inputs, [result], **in_turn)
    example(chest, "example-film.jpg", ("tuberculosis", "pneumonia"))
    example(fundus, "example-eye.jpg", ("diabetic-retinopathy", "glaucoma", "eye-disease"))
