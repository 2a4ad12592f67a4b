"""The Profiles tab: model cards, and which profile each task uses."""

from pathlib import Path

import gradio as gr

from screening import reports
from screening.app import widgets
from screening.models import catalogue, weights
from screening.pipeline.screener import activate
from screening.profiles import store
from screening.profiles.profile import read_profile


def build(tab: gr.Tab, _: widgets.Screeners) -> None:
    with gr.Row():
        with gr.Column(scale=1, min_width=340):
            task = gr.Dropdown(widgets.task_choices(), value="tuberculosis", label="Task", filterable=False)
            chosen = gr.Radio(label="Profile")
            with gr.Row():
                use = gr.Button("Activate", variant="primary", min_width=140)
                undo = gr.Button("Roll back", min_width=140)
                export = gr.DownloadButton("Export", min_width=140)
                take = gr.UploadButton("Import", min_width=140)
            fetch = gr.Button("Download this model", visible=False)
        with gr.Column(scale=2):
            status = widgets.panel(elem_id="profiles-status")
            card = widgets.panel(elem_id="card")

    @widgets.guarded(status)
    def show(name: str, selected: str | None = None, note: str = "") -> dict:
        profiles, problems = store.everything()
        own = {profile.name: profile for profile in profiles if profile.task.name == name}
        profile = own.get(selected or store.active_name(name) or "") or next(iter(own.values()), None)
        spec = catalogue.available().get(profile.encoder) if profile else None
        notes = " ".join([note, *problems]).strip()
        return {
            task: gr.update(
                choices=sorted(
                    {
                        *widgets.task_choices(),
                        *((p.task.name,) * 2 for p in profiles if p.task.name not in store.task_names()),
                    }
                ),
                value=name,
            ),
            chosen: gr.update(
                choices=[(f"{key} ({store.status(p)})", key) for key, p in own.items()], value=profile and profile.name
            ),
            card: reports.card(profile)
            if profile
            else widgets.message("This task has no profile yet. Make one in the Calibrate tab."),
            export: profile and widgets.offered(f"{profile.name}.json", profile.to_json().encode()),
            fetch: gr.update(visible=bool(spec and spec.hub and not spec.installed)),
            status: widgets.message(notes) if notes else "",
        }

    @widgets.guarded(status)
    def make_active(name: str, selected: str) -> dict:
        return show(name, selected, f"Now using {activate(store.load(selected)).name}.")

    @widgets.guarded(status)
    def roll_back(name: str) -> dict:
        return show(name, None, f"Now using {store.roll_back(name) or 'no profile'}.")

    @widgets.guarded(status)
    def receive(file: str) -> dict:
        profile = store.add(read_profile(Path(file)))
        return show(profile.task.name, profile.name, f"Imported {profile.name}. It is not active yet.")

    @widgets.guarded(status)
    def download(name: str, selected: str) -> dict:
        weights.install(catalogue.load(store.load(selected).encoder))
        return show(name, selected, "The model is ready.")

    outputs = [task, chosen, card, export, fetch, status]
    # In turn, or a slow redrawing could land after a change and show the profile that was active before it.
    in_turn = {"concurrency_id": "profiles", "show_progress": "hidden", "trigger_mode": "always_last"}
    gr.on([tab.select, task.input], show, task, outputs, **in_turn)
    chosen.input(show, [task, chosen], outputs, **in_turn)
    use.click(make_active, [task, chosen], outputs, concurrency_id="profiles", show_progress_on=card)
    undo.click(roll_back, task, outputs, concurrency_id="profiles", show_progress="hidden")
    take.upload(receive, take, outputs, **in_turn)
    fetch.click(download, [task, chosen], outputs, show_progress_on=card)
