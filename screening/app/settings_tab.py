"""The Settings tabs for the clinic and its records."""

from datetime import datetime
from pathlib import Path

import gradio as gr
from babel import Locale

from screening import settings
from screening.app import widgets
from screening.core import language
from screening.core.errors import ScreeningError
from screening.core.language import Phrase, _, ngettext
from screening.register import Register, backup, erasure

_KEEPING = [
    (Phrase("For ever"), "forever"),
    (Phrase("For a number of days"), "days"),
    (Phrase("Keep nothing"), "nothing"),
]


def build_clinic(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    _language(tab)
    clinic = gr.Textbox(label=_("The clinic's name, for the slip"), max_length=120)
    gr.Markdown(_("Months until a person with no referral should be screened again; 0 for no recall."))
    with gr.Row():
        recall = {name: gr.Number(label=title, precision=0) for title, name in widgets.task_choices()}
    save = gr.Button(_("Save"), variant="primary")
    status = widgets.panel(elem_id="clinic-status")

    def show() -> dict:
        site = settings.load()
        return {clinic: site.clinic, status: ""} | {box: site.recall(task) for task, box in recall.items()}

    @widgets.guarded(status)
    def keep(name: str, *months: int | None) -> dict:
        if not all(number is not None and 0 <= number <= 120 for number in months):
            raise ScreeningError(_("Give each recall as 0 to 120 months."))
        settings.change(clinic=name.strip(), recall_months=dict(zip(recall, months, strict=True)))
        return {status: widgets.message(_("Saved."))}

    widgets.on_show(tab, show, [clinic, status, *recall.values()])
    save.click(keep, [clinic, *recall.values()], status, show_progress="hidden")


def _language(tab: gr.Tab) -> None:
    names = [(str(Locale.parse(code).display_name).capitalize(), code) for code in language.available()]
    caution = _("The translations were made by a language model, and have not been reviewed by a clinician.")
    chosen = gr.Radio([(_("As the browser"), ""), *names], value="", label=_("Language"), info=caution)

    def keep(code: str) -> None:
        settings.change(language=code)

    widgets.on_show(tab, lambda: {chosen: settings.load().language}, [chosen])
    chosen.input(keep, chosen, show_progress="hidden").success(None, js="() => location.reload()")


def build_records(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    status = widgets.panel(elem_id="records-status")
    with gr.Row():
        with gr.Column():
            _retention(tab, status)
        with gr.Column():
            _backups(status)


def _retention(tab: gr.Tab, status: gr.HTML) -> None:
    keeping = gr.Radio(_KEEPING, label=_("Keep visits"), info=_("With nothing, a visit is erased at Next person."))
    days = gr.Number(365, label=_("Days"), precision=0, visible=False)
    images = gr.Checkbox(label=_("Keep a copy of each image, so that a visit can be reopened and used for calibration"))
    save = gr.Button(_("Save"), variant="primary")
    agree = gr.Button(_("Erase them and save"), variant="stop", visible=False)

    def show() -> dict:
        site = settings.load()
        how = "forever" if site.keep_days is None else "days" if site.keep_days else "nothing"
        return {keeping: how, days: site.keep_days or 365, images: site.keep_images}

    @widgets.guarded(status)
    def keep(how: str, number: int | None, keep_images: bool, agreed: bool = False) -> dict:
        if how == "days" and not (number and 0 < number <= 36_500):
            raise ScreeningError(_("Give a number of days, from 1 to 36,500."))
        keep_days = {"forever": None, "days": number, "nothing": 0}[how]
        if not agreed and (loss := erasure.loss(Register(), keep_days, keep_images)):
            return {
                status: widgets.message(loss + " " + _("Nothing has been changed yet.")),
                agree: gr.update(visible=True),
            }
        settings.change(keep_days=keep_days, keep_images=keep_images)
        erasure.apply_retention(Register())
        return {status: widgets.message(_("Saved.")), agree: gr.update(visible=False)}

    chosen = [keeping, days, images]
    widgets.on_show(tab, show, chosen)
    keeping.change(lambda how: gr.update(visible=how == "days"), keeping, days, show_progress="hidden")
    gr.on([box.change for box in chosen], lambda: gr.update(visible=False), None, agree, show_progress="hidden")
    save.click(keep, chosen, [status, agree], show_progress="hidden")
    agree.click(lambda *given: keep(*given, agreed=True), chosen, [status, agree], show_progress="hidden")


def _backups(status: gr.HTML) -> None:
    folder = widgets.folder_picker(_("Folder for backups, best on another disk"))
    make = gr.Button(_("Back up now"), variant="primary")
    found = gr.Dropdown([], label=_("Backups in this folder"), filterable=False)
    restore = gr.Button(_("Restore this backup"))

    def listed(path: str) -> dict:
        files = sorted(widgets.chosen_folder(path).glob("*.zip"), reverse=True) if widgets.is_chosen(path) else []
        return gr.update(choices=[(file.name, str(file)) for file in files], value=None)

    @widgets.guarded(status)
    def back_up(path: str) -> dict:
        out = widgets.chosen_folder(path) / f"screening-backup-{datetime.now():%Y-%m-%d-%H%M%S}.zip"
        count = backup.back_up(Register(), out)
        done = ngettext(
            "{count} visit is in {file}. It holds names and is not encrypted.",
            "{count} visits are in {file}. It holds names and is not encrypted.",
            count,
        ).format(count=count, file=out.name)
        return {status: widgets.message(done), found: listed(path)}

    @widgets.guarded(status)
    def put_back(file: str | None) -> dict:
        if not file:
            raise ScreeningError(_("Choose a backup."))
        aside = backup.restore(Register(), Path(file))
        done = _("Restored {file}.").format(file=Path(file).name)
        if aside:
            done += " " + _("The register as it was is in {file}, in the same folder.").format(file=aside.name)
        return {status: widgets.message(done), found: listed(str(Path(file).parent))}

    folder.change(listed, folder, found, show_progress="hidden", trigger_mode="always_last")
    make.click(back_up, folder, [status, found], concurrency_id="backup", show_progress_on=found)
    restore.click(put_back, found, [status, found], concurrency_id="backup", show_progress_on=found)
