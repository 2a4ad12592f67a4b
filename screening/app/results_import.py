"""Importing a laboratory's table in the app: it is always shown before it is recorded."""

from pathlib import Path
from typing import Any

import gradio as gr

from screening import reports, settings
from screening.app import widgets
from screening.app.translation import remade
from screening.core.errors import ScreeningError
from screening.core.language import _, ngettext
from screening.intake.confirmed import importing
from screening.intake.confirmed.matching import Limits
from screening.intake.confirmed.table import Layout, headings, read_results
from screening.register import Register, confirmations

SHOWN = 200  # rows of a list


class ImportForm:
    def __init__(self, task: gr.Dropdown) -> None:
        self.task = task
        with gr.Row():
            with gr.Column(scale=2):
                self._draw_controls()
            with gr.Column(scale=3):
                self.summary = widgets.panel(remade(_invitation), elem_id="import-summary")
        self._connect()

    def _draw_controls(self) -> None:
        self.table = gr.File(label=_("The laboratory's table"), height=120, elem_id="results-table")
        self.go = gr.Button(_("Record these results"), variant="primary", interactive=False)
        self.download = gr.DownloadButton(_("Download the rows to see to"), interactive=False)
        with gr.Accordion(_("Explain a word"), open=False) as self.explaining:
            self.words = gr.Dropdown([], label=_("Words in the table"), filterable=False)
            self.meaning = gr.Radio([(title, name) for name, title in _meanings().items()], label=_("They mean"))
            self.remember = gr.Button(_("Remember this"))
        with gr.Accordion(_("How to read the table"), open=False) as self.reading:
            orders = [(_("As the table shows"), ""), (_("1 February"), "day-first"), (_("2 January"), "month-first")]
            self.dates = gr.Radio(orders, value="", label=_("01/02/2027 means"))
            labels = (_("ID column"), _("Result column"), _("Date column"))
            self.columns = [gr.Dropdown(_column_choices([]), label=label, filterable=False) for label in labels]
            self.before = _days_choice(_("A result may precede its visit by"), _("Not at all"), (1, 3, 7, 30))
            usual = _("90 days for a film, 180 for eyes")
            self.after = _days_choice(_("A result may follow its visit by"), usual, (14, 30, 180, 365))
            self.names = gr.Checkbox(True, label=_("List a row whose name is unlike the register's"))
            self.corrections = gr.Checkbox(label=_("This table corrects earlier results of the same specimen or day"))

    def _connect(self) -> None:
        layout = [*self.columns, self.dates, self.corrections]
        choices = [self.task, *layout, self.before, self.after, self.names]
        given = {self.table, self.words, self.meaning, *choices}
        shown = [self.summary, self.go, self.download, self.words, self.meaning, self.explaining, self.reading]
        guarded = widgets.guarded(self.summary)
        options: dict[str, Any] = {"concurrency_id": "import", "show_progress_on": self.summary}
        self.table.change(_fresh_layout, self.table, layout, show_progress="hidden").then(
            guarded(self.preview), given, shown, **options
        )
        changes = [box.input for box in choices]
        gr.on(changes, guarded(self.preview), given, shown, trigger_mode="always_last", **options)
        self.remember.click(guarded(self.explain), given, shown, **options)
        self.go.click(guarded(self.record), given, shown, **options)

    def preview(self, given: dict) -> dict:
        return self._run(given, recorded=False)

    def record(self, given: dict) -> dict:
        return self._run(given, recorded=True)

    def explain(self, given: dict) -> dict:
        if not (given[self.words] and given[self.meaning]):
            gr.Warning(_("Choose the words, and what they mean."))
            return self.preview(given)
        explained = {given[self.words]: given[self.meaning]}
        if count := confirmations.explain(Register(), given[self.task], explained, settings.load().operator):
            gr.Warning(_("Results that were recorded earlier and have changed with it: {count}.").format(count=count))
        return self.preview(given)

    def _run(self, given: dict, *, recorded: bool) -> dict:
        idle = {self.go: gr.update(interactive=False), self.download: gr.update(value=None, interactive=False)}
        if not given[self.table]:
            return idle | {self.summary: _invitation(), self.words: gr.update(choices=[], value=None)}
        person, result, day = (given[column] or None for column in self.columns)
        layout = Layout(id_column=person, result_column=result, date_column=day, dates=given[self.dates] or None)
        try:
            table = read_results(Path(given[self.table]), layout)
        except ScreeningError as error:
            advice = _("Columns and the order of dates can be chosen under 'How to read the table'.")
            problem = widgets.message(error, "problem") + widgets.message(advice, "fine")
            return idle | {self.summary: problem, self.reading: gr.update(open=True)}
        before, after = given[self.before], given[self.after] or None
        limits = Limits(days_before=before, days_after=after, compare_names=given[self.names])
        options = importing.Options(
            limits=limits, corrections=given[self.corrections], operator=settings.load().operator
        )
        summary = (importing.record if recorded else importing.preview)(Register(), given[self.task], table, options)
        if recorded and not (summary.new or summary.replaced):  # a second click leaves the first one's answer
            return {self.go: gr.update(interactive=False)}
        return self._shown(summary, recorded=recorded)

    def _shown(self, summary: importing.Summary, *, recorded: bool) -> dict:
        text = reports.render("results/import_summary.txt", summary=summary, recorded=recorded)
        page = reports.render("results/import.html", summary=summary, text=text, meanings=_meanings(), shown=SHOWN)
        importing.write_listed(summary, listed := Path(widgets.offered("rows-to-see-to.csv", b"")))
        unknown = [words for words, _count in summary.unknown.most_common(SHOWN)]
        known = [words for (words, _meaning), _count in summary.read_as.most_common(SHOWN)]
        return {
            self.summary: page,
            self.go: gr.update(interactive=not recorded and bool(summary.new or summary.replaced)),
            self.download: gr.update(value=str(listed), interactive=bool(summary.listed)),
            self.words: gr.update(choices=unknown + known, value=next(iter(unknown), None)),
            self.meaning: None,  # so that a second click does not give the next word the same one
            self.explaining: gr.update(open=bool(unknown)),
        }


def _invitation() -> str:
    advice = _("Choose a table with a patient ID and a result in each row, and dates if there are any.")
    return widgets.message(advice, "empty")


def _fresh_layout(table: str | None) -> list:
    """What was chosen for one table does not hold for the next."""
    try:
        found = headings(Path(table)) if table else []
    except ScreeningError:  # the preview says what is wrong
        found = []
    return [*(gr.update(choices=_column_choices(found), value="") for _column in range(3)), "", False]


def _days_choice(label: str, default: str, days: tuple[int, ...]) -> gr.Dropdown:
    others = [(remade(_days, count), count) for count in days]
    return gr.Dropdown([(default, 0), *others], value=0, label=label, filterable=False)


def _days(count: int) -> str:
    return ngettext("{count} day", "{count} days", count).format(count=count)


def _column_choices(found: list[str]) -> list[tuple[str, str]]:
    return [(_("As the headings say"), ""), *((name, name) for name in found)]


def _meanings() -> dict[str, str]:
    return {
        "positive": _("Positive"),
        "negative": _("Negative"),
        "invalid": _("Invalid"),
        "pending": _("Pending"),
        "unrelated": _("Another test's result"),
    }
