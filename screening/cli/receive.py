"""`receive`."""

import re
import signal
import threading
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from screening.cli.common import DeviceOption, ModelOption, ProfileOption, TasksOption
from screening.core.errors import ScreeningError


def receive(
    tasks: TasksOption,
    watch: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Take the images that appear in it.")] = None,
    people: Annotated[
        Literal["dicom", "name", "folder"],
        typer.Option(help="Whose a watched file is: by DICOM patient ID, the start of its name, or its sub-folder."),
    ] = "dicom",
    dicom_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Receive DICOM; 0 for any free port.")
    ] = None,
    ae_title: Annotated[str, typer.Option(help="The title that senders must call.")] = "SCREENING",
    dicom_address: Annotated[str, typer.Option(help="Listen here. Beyond loopback it needs --allow.")] = "127.0.0.1",
    allow: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="An IP address or network that may send. Repeat it.")
    ] = None,
    pacs: Annotated[str | None, typer.Option(metavar="TITLE@HOST:PORT", help="Send results to this PACS.")] = None,
    model: ModelOption = None,
    profile: ProfileOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Screen images as they arrive in a folder or over DICOM, and record them in the register. Ctrl-C stops it."""
    if watch is None and dicom_port is None:
        raise ScreeningError("Say where images come from: --watch FOLDER, --dicom-port N, or both.")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    from screening.pipeline.screener import Screeners
    from screening.profiles import store
    from screening.register import spool
    from screening.settings import Connections
    from screening.station import words
    from screening.station.running import Station

    connections = Connections(
        tasks=tuple(dict.fromkeys(tasks)),
        watch=watch is not None,
        folder=str(watch.resolve()) if watch else "",
        people=people,
        receive=dicom_port is not None,
        port=dicom_port or 0,
        title=ae_title,
        address=dicom_address,
        senders=tuple(allow or ()),
        **_pacs(pacs),
    )
    screeners, say = Screeners(device), partial(print, flush=True)
    station = Station(connections, lambda task: screeners.of(store.resolve(task, model, profile)), say)
    try:
        station.open()
        say(f"Ready for {', '.join(connections.tasks)}. {' '.join(station.working())}")
        station.start()
        while not stop.wait(1):  # on Windows, an endless wait cannot be interrupted
            pass
    finally:
        station.stop()
    if left := spool.waiting(station.register):
        say(words.LEFT_WAITING.format(count=len(left)))
    say("Stopped.")


def _pacs(named: str | None) -> dict[str, Any]:
    if named is None:
        return {}
    if not (found := re.fullmatch(r"(.+)@\[?(.+?)\]?:([0-9]+)", named)):
        raise ScreeningError("Name the PACS as TITLE@HOST:PORT, such as ORTHANC@127.0.0.1:4242.")
    return {"send": True, "pacs_title": found[1], "pacs_host": found[2], "pacs_port": int(found[3])}
