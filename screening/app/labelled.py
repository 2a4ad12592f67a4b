"""The controls by which the Calibrate and Evaluate tabs are told whose results to use."""

import re
from datetime import date, timedelta
from typing import Any

import gradio as gr

from screening.app import widgets
from screening.core.errors import ScreeningError

TO_THE_TOP = "() => window.scrollTo(0, 0)"  # where the answer will be, after options far down the page
_SOURCES = {
    "register": "The register: confirmed results",
    "register findings": "The register: readers' findings",
    "folders": "A folder: its sub-folders' names",
    "table": "A folder: a table of results",
    "findings": "A folder: readers' findings",
}
_PERIODS = [("All visits", 0), *((f"The last {days} days", days) for days in (7, 30, 90, 180, 365))]


def period_picker() -> gr.Dropdown:
    return gr.Dropdown(_PERIODS, value=0, label="Period", filterable=False)


def first_day(days: int | None) -> date | None:
    return date.today() - timedelta(days - 1) if days else None


def share(percent: float | None, what: str) -> float:
    if percent is None or not 0 < percent < 100:
        raise ScreeningError(f"{what} must be a number above 0% and below 100%.")
    return percent / 100


class Picker:
    def __init__(self, name: str) -> None:
        """Draws the main controls. `options` draws the rest."""
        choices = [(text, key) for key, text in _SOURCES.items()]
        self._source = gr.Dropdown(choices, value="register", label="Results come from", filterable=False)
        self._period = period_picker()
        with gr.Column(visible=False) as where:
            self._folder = widgets.folder_picker("Folder of images with known results")
        self._table = gr.File(label="Table: CSV or Excel", visible=False, height=110, elem_id=f"{name}-table")

        def show(source: str) -> list[dict]:
            in_register = source.startswith("register")
            return [gr.update(visible=shown) for shown in (in_register, not in_register, source == "table")]

        self._source.change(show, self._source, [self._period, where, self._table], show_progress="hidden")

    def options(self) -> None:
        self._fair = gr.Checkbox(label="The screening result had no part in who was tested")
        self._words = {
            outcome: gr.Textbox(label=f"Other labels that mean {outcome}", placeholder="With commas between them")
            for outcome in ("positive", "negative")
        }
        self._columns = {
            f"{role}_column": gr.Textbox(label=f"{role.capitalize()} column", placeholder="Found by name")
            for role in ("file", "label", "person")
        }

    @property
    def inputs(self) -> set:
        main = {self._source, self._period, self._folder, self._table, self._fair}
        return main | {*self._words.values(), *self._columns.values()}

    def keywords(self, given: dict) -> dict[str, Any]:
        """For `calibrate` and `evaluate`."""
        source = given[self._source]
        found = {"findings": source.endswith("findings"), "everyone_tested": given[self._fair]}
        if source.startswith("register"):
            return found | {"register": True, "start_date": first_day(given[self._period])}
        found["folder"] = widgets.chosen_folder(given[self._folder])
        found |= {outcome: listed(given[box]) for outcome, box in self._words.items()}
        if source != "table":
            return found
        if not given[self._table]:
            raise ScreeningError("Add the table of results.")
        return found | {"labels": given[self._table]} | {key: given[box] or None for key, box in self._columns.items()}


def listed(text: str | None) -> list[str]:
    return [part.strip(" '\"") for part in re.split("[,;]", text or "") if part.strip()]
