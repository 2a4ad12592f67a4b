"""The page: its tabs, and how it looks. It is built in English; see `translation`."""

from collections.abc import Callable

import gradio as gr
from gradio.context import get_blocks_context

from screening import reports
from screening.app import (
    batch_tab,
    calibrate_tab,
    evaluate_tab,
    models_tab,
    profiles_tab,
    results_tab,
    settings_tab,
    station_tab,
    threshold_tab,
    widgets,
)
from screening.app.translation import remade
from screening.core.language import Phrase, _

Builder = Callable[[gr.Tab, widgets.Screeners], None]

THEME = gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]).set(
    body_text_color_subdued="*neutral_600", body_text_color_subdued_dark="*neutral_400"
)
HEAD = '<link rel="stylesheet" href="/clinic/static/clinic.css"><script src="/clinic/viewer.js"></script>'

_MODELS: dict[str, Builder] = {
    Phrase("Profiles"): profiles_tab.build,
    Phrase("Threshold"): threshold_tab.build,
    Phrase("Calibrate"): calibrate_tab.build,
    Phrase("Evaluate"): evaluate_tab.build,
    Phrase("Get models"): models_tab.build,
}
_SETTINGS: dict[str, Builder] = {
    Phrase("Clinic"): settings_tab.build_clinic,
    Phrase("Records"): settings_tab.build_records,
    Phrase("Connections"): station_tab.build,
}


def build(screeners: widgets.Screeners, leave: Callable[[], None]) -> gr.Blocks:
    with gr.Blocks(title="Screening", analytics_enabled=False, fill_width=True) as page:
        with gr.Row(elem_id="masthead"):
            widgets.live_panel(remade(reports.render, "clinic/masthead.html"), "page.start()")
            quit_button = gr.Button(_("Quit"), size="sm", scale=0, min_width=70)
        quit_button.click(lambda: leave(), queue=False).then(None, js=widgets.in_page("page.stop()"))
        with gr.Tab(_("Screen"), id="screen"):
            widgets.live_panel(
                remade(reports.render, "clinic/screen.html"), "new page.Screen(element)", elem_id="screen"
            )
        with gr.Tab(_("Worklist"), id="worklist"):
            widgets.live_panel(
                remade(reports.render, "clinic/worklist.html"), "new page.Worklist(element)", elem_id="worklist"
            )
        with gr.Tab(_("Batch"), id="batch") as tab:
            batch_tab.build(tab, screeners)
        with gr.Tab(_("Results"), id="results") as tab:
            results_tab.build(tab, screeners)
        _group(_("Models"), _MODELS, screeners)
        _group(_("Settings"), _SETTINGS, screeners)
    return page


def _group(title: str, builders: dict[str, Builder], screeners: widgets.Screeners) -> None:
    """Gradio selects a sub-tab only when it is clicked, so the first one also follows its group."""
    with gr.Tab(title) as group:
        tabs = [gr.Tab(name) for name in builders]
        for tab, builder in zip(tabs, builders.values(), strict=True):
            with tab:
                builder(tab, screeners)
    for listener in get_blocks_context().fns.values():
        if (tabs[0]._id, "select") in listener.targets:
            listener.targets.append((group._id, "select"))
