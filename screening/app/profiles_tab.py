"""The Profiles tab: model cards, and which profile each task uses."""

from pathlib import Path

import gradio as gr

from screening import reports
from screening.app import widgets
from screening.core.errors import ScreeningError
from screening.pipeline.screener import activate
from screening.profiles import store
from screening.profiles.profile import Profile, read_profile


def _title(profile: Profile) -> str:
    made = [part for part in (profile.site, profile.date) if part]
    described = ", ".join([*made, profile.model.name, f"threshold {reports.percent(profile.threshold)}"])
    return f"{described} ({store.status(profile)})"


def _listed(profiles: list[Profile], task: str) -> dict[str, Profile]:
    """The active one, the site's own from the newest, the default, and the other shipped ones."""
    of_task, default = [profile for profile in profiles if profile.task.name == task], store.default_name(task)
    own = [profile for profile in reversed(of_task) if not store.is_shipped(profile.name)]
    shipped = [profile for profile in of_task if store.is_shipped(profile.name) and store.is_offered(profile)]
    shipped.sort(key=lambda profile: profile.name != default)
    return {profile.name: profile for profile in (*filter(store.is_active, of_task), *own, *shipped)}


def build(tab: gr.Tab, _: widgets.Screeners) -> None:
    with gr.Row():
        with gr.Column(scale=1, min_width=360):
            task = gr.Dropdown(widgets.task_choices(), value="tuberculosis", label="Task", filterable=False)
            with gr.Row():
                use = gr.Button("Activate", variant="primary", min_width=140)
                undo = gr.Button("Roll back", min_width=140)
                export = gr.DownloadButton("Export", min_width=140)
                take = gr.UploadButton("Import", min_width=140)
            chosen = gr.Radio(label="Profile", elem_id="profile-list")
        with gr.Column(scale=2):
            status = widgets.panel(elem_id="profiles-status")
            card = widgets.panel(elem_id="card")

    @widgets.guarded(status)
    def show(name: str, selected: str | None = None, note: str = "") -> dict:
        profiles, problems = store.everything()
        own = _listed(profiles, name)
        profile = own.get(selected or "") or next(iter(own.values()), None)
        active = own.get(store.active_name(name) or "")
        notices = [widgets.message(text) for text in (note, active and store.newer_notice(active)) if text]
        imported_tasks = {(p.task.title, p.task.name) for p in profiles if p.task.name not in store.task_names()}
        nothing = widgets.message("This task has no profile yet. Make one under Calibrate.")
        return {
            task: gr.update(choices=[*widgets.task_choices(), *sorted(imported_tasks)], value=name),
            chosen: gr.update(choices=[(_title(p), key) for key, p in own.items()], value=profile and profile.name),
            card: reports.card(profile) if profile else nothing,
            export: profile and widgets.offered(f"{profile.name}.json", profile.to_json().encode()),
            status: "".join([*(widgets.message(problem, "problem") for problem in problems), *notices]),
        }

    @widgets.guarded(status)
    def make_active(name: str, selected: str | None) -> dict:
        if not selected or (profile := store.load(selected)).task.name != name:
            raise ScreeningError("Choose a profile first.")
        if store.is_active(profile):
            return show(name, selected, f"{profile.name} is already in use.")
        return show(name, selected, f"Now using {activate(profile).name}.")

    @widgets.guarded(status)
    def roll_back(name: str) -> dict:
        return show(name, None, f"Rolled back to {store.roll_back(name) or 'no profile'}.")

    @widgets.guarded(status)
    def receive(file: str) -> dict:
        profile = store.add(read_profile(Path(file)))
        return show(profile.task.name, profile.name, store.imported_notice(profile))

    outputs = [task, chosen, card, export, status]
    # In turn, or a slow redrawing could land after a change and show the profile that was active before it.
    in_turn = {"concurrency_id": "profiles", "show_progress": "hidden"}
    gr.on([tab.select, task.input], show, task, outputs, trigger_mode="always_last", **in_turn)
    chosen.input(show, [task, chosen], outputs, trigger_mode="always_last", **in_turn)
    use.click(make_active, [task, chosen], outputs, concurrency_id="profiles", show_progress_on=card)
    undo.click(roll_back, task, outputs, **in_turn)
    take.upload(receive, take, outputs, **in_turn)
