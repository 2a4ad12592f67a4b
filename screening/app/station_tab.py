"""The Settings tab for connections: a watched folder, the DICOM receiver and a PACS."""

import socket

import gradio as gr
import psutil

from screening import reports, settings
from screening.app import connected, widgets
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.register import Register, outbox, recording
from screening.settings import Connections
from screening.station import checks, words


def build(tab: gr.Tab, screeners: widgets.Screeners) -> None:
    status = widgets.panel(elem_id="connections-status")
    tasks = gr.CheckboxGroup(widgets.task_choices(), label=_("Screen what arrives for"))
    with gr.Row():
        with gr.Column():
            watch = gr.Checkbox(label=_("Watch a folder"))
            folder = widgets.folder_picker(_("Folder that the unit exports to"))
            whose = [(_("DICOM patient ID"), "dicom"), (_("Start of its name"), "name"), (_("Sub-folder"), "folder")]
            people = gr.Radio(whose, label=_("Whose a file is"))
        with gr.Column():
            receive = gr.Checkbox(label=_("Receive DICOM"))
            with gr.Row():
                title = gr.Textbox(label=_("Our AE title"), max_lines=1, min_width=100)
                port = gr.Number(label=_("Our port"), precision=0, min_width=100)
            address = gr.Textbox(label=_("Listen on this address of ours"), max_lines=1)
            senders = gr.Textbox(label=_("Addresses that may send"), placeholder=_("This computer only"), max_lines=1)
        with gr.Column():
            send = gr.Checkbox(label=_("Send results to a PACS"))
            with gr.Row():
                pacs_title = gr.Textbox(label=_("Its AE title"), max_lines=1, min_width=100)
                pacs_port = gr.Number(label=_("Its port"), precision=0, min_width=100)
            pacs_host = gr.Textbox(label=_("Its address"), max_lines=1)
    with gr.Row():
        save = gr.Button(_("Save and connect"), variant="primary")
        check = gr.Button(_("Check the connections"))
    form = {tasks, watch, folder, people, receive, title, port, address, senders}
    form |= {send, pacs_title, pacs_port, pacs_host}

    @widgets.guarded(status)
    def show() -> dict:
        site = settings.load()
        saved, choices = site.connections, widgets.task_choices()
        known = [task for _title, task in choices if task in (saved.tasks or site.tasks)]
        return {
            status: _status(),
            tasks: gr.update(choices=choices, value=known),
            watch: saved.watch,
            folder: saved.folder,
            people: saved.people,
            receive: saved.receive,
            title: saved.title,
            port: saved.port,
            address: gr.update(value=saved.address, info=", ".join(_own_addresses())),
            senders: ", ".join(saved.senders),
            send: saved.send,
            pacs_title: saved.pacs_title,
            pacs_port: saved.pacs_port,
            pacs_host: saved.pacs_host,
        }

    @widgets.guarded(status)
    def keep(given: dict) -> dict:
        typed = {box: (given[box] or "").strip() for box in (folder, title, address, senders, pacs_title, pacs_host)}
        unchanged = typed[folder] and typed[folder] == settings.load().connections.folder  # its stick may be out
        if given[watch] and not unchanged:
            typed[folder] = str(widgets.chosen_folder(typed[folder]).resolve())
        if (given[receive] and not given[port]) or (given[send] and not given[pacs_port]):
            raise ScreeningError(words.BAD_PORT)
        chosen = Connections(
            tasks=given[tasks],
            watch=given[watch],
            folder=typed[folder],
            people=given[people],
            receive=given[receive],
            port=given[port] or Connections().port,
            title=typed[title],
            address=typed[address],
            senders=tuple(typed[senders].replace(",", " ").replace(";", " ").split()),
            send=given[send],
            pacs_title=typed[pacs_title],
            pacs_port=given[pacs_port] or Connections().pacs_port,
            pacs_host=typed[pacs_host],
        )
        checks.check(chosen)
        if chosen.takes_images:
            recording.check_kept()
            for task in chosen.tasks:
                screeners.get(task)
        settings.change(connections=chosen)
        connected.start(screeners)
        return {status: _status(saved=True)}

    @widgets.guarded(status)
    def check_again() -> dict:
        return {status: _status(ask_pacs=True)}

    widgets.on_show(tab, show, [status, *form])
    save.click(keep, form, status, show_progress="hidden", scroll_to_output=True)
    check.click(check_again, None, status, show_progress="hidden", scroll_to_output=True)


def _own_addresses() -> list[str]:
    interfaces = psutil.net_if_addrs().values()
    return [found.address for interface in interfaces for found in interface if found.family == socket.AF_INET]


def _status(*, saved: bool = False, ask_pacs: bool = False) -> str:
    working, problems, chosen = connected.working(), connected.problems(), settings.load().connections
    if chosen.send and (saved or ask_pacs):
        from screening.station.pacs import Pacs

        try:
            Pacs(chosen).check()
            working.append(words.PACS_ANSWERS.format(title=chosen.pacs_title))
        except ScreeningError as error:
            problems.append(str(error))
    held = outbox.held(Register()) if chosen.send else []
    return reports.render("connections.html", saved=saved, working=working, problems=problems, held=held)
