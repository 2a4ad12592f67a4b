"""The station: a film from arrival to verdict, a long run of them, and an idle receiver."""

import contextlib
import os
import shutil
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import psutil
from pydicom import Dataset, dcmread, uid
from pynetdicom import AE

from benchmark.speed.register import TASK, Row
from benchmark.speed.timing import seconds
from screening import settings
from screening.core.errors import ScreeningError
from screening.models.runtime import Device
from screening.register import Register, spool

_LOOPBACK, _REPEATS, _MOST_WAITING = "127.0.0.1", 9, 20
_SHOWN = """person => document.querySelector('#screen .who h2')?.innerText == person
    && document.querySelector('#screen .verdict') && document.querySelector('#screen image-viewer[shown]')"""


def measure(scratch: Path, film: Path, count: int, device: Device) -> Iterator[Row]:
    dataset = dcmread(film)
    if find_spec("playwright") and shutil.which("chromium"):
        yield from _to_the_screen(scratch / "station-app", dataset, device)
    yield from _in_a_row(scratch / "station", dataset, count, device)


def _to_the_screen(folder: Path, film: Dataset, device: Device) -> Iterator[Row]:
    from playwright.sync_api import sync_playwright

    inbox, port = _new_site(folder), _free_port()
    settings.change(connections={"tasks": [TASK], "watch": True, "folder": str(inbox), "receive": True, "port": port})
    with (
        _running("app", "--no-browser", "--port", _free_port(), "--device", device) as (_, announced),
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(announced.split()[-1])
        page.get_by_label("Follow arrivals").check()
        routes: dict[str, Callable[[Dataset], object]] = {
            "in a watched folder": lambda one: one.save_as(inbox / one.PatientID, enforce_file_format=True),
            "over DICOM": partial(_send, port),
        }
        for route, deliver in routes.items():
            waits = []
            for number in range(_REPEATS):
                deliver(_as_another(film, f"{route.split()[-1]}-{number}"))
                waits.append(seconds(partial(page.wait_for_function, _SHOWN, arg=film.PatientID)))
            work = f"A {film.Rows} px film, from arriving {route} to its verdict and picture on screen"
            yield work, statistics.median(waits), "", None


def _in_a_row(folder: Path, film: Dataset, count: int, device: Device) -> Iterator[Row]:
    inbox, port, memory = _new_site(folder), _free_port(), []
    settings.change(keep_images=False)  # or the copies would fill a laptop's disk
    arguments = ("--task", TASK, "--watch", inbox, "--dicom-port", port, "--device", device)
    with _running("receive", *arguments) as (process, _):
        register, waits, start = Register(), [], time.perf_counter()
        for number in range(count):
            _send(port, _as_another(film, f"P{number}"))
            if number < _REPEATS:
                waits.append(seconds(partial(_drain, register, 0)))
            _drain(register, _MOST_WAITING)
            memory.append(process.memory_info().rss / 1e6)
        _drain(register, 0)
        took = time.perf_counter() - start
        ((people, results),) = register.query("SELECT (SELECT count(*) FROM people), (SELECT count(*) FROM results)")
        if not people == results == count:
            raise ScreeningError(f"Of {count} films, the register has {people} people and {results} results.")
        yield f"A {film.Rows} px film, from arriving over DICOM to its decision", statistics.median(waits), "", None
        fifth = count // 5
        early, last = statistics.median(memory[fifth : 2 * fifth]), statistics.median(memory[-fifth:])
        yield (
            f"{count} in a row, none lost; {early:.0f} MB in the second fifth, {last:.0f} MB in the last",
            took,
            "",
            None,
        )
        time.sleep(60)  # in which it still tidies up after the last film
        before = sum(process.cpu_times()[:2])
        time.sleep(60)
        yield (
            "Processor time of a minute's idle watching and listening",
            sum(process.cpu_times()[:2]) - before,
            "",
            None,
        )


def _new_site(folder: Path) -> Path:
    os.environ["SCREENING_HOME"] = str(folder / "store")
    (folder / "inbox").mkdir(parents=True)
    return folder / "inbox"


def _free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as spare:
        return spare.getsockname()[1]


@contextlib.contextmanager
def _running(*arguments: object) -> Iterator[tuple[psutil.Process, str]]:
    """A command, and the line with which it says that it is ready."""
    with tempfile.NamedTemporaryFile("r") as output:  # which, unlike a pipe, never fills
        process = psutil.Popen([sys.executable, "-m", "screening", *map(str, arguments)], stdout=output)
        try:
            while not (said := Path(output.name).read_text()).endswith("\n"):
                if process.poll() is not None:
                    raise ScreeningError(f"`screening {arguments[0]}` did not start.")
                time.sleep(0.1)
            yield process, said.splitlines()[0]
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait()


def _as_another(film: Dataset, person: str) -> Dataset:
    film.PatientID, film.SOPInstanceUID = person, uid.generate_uid()
    return film


def _send(port: int, film: Dataset) -> None:
    unit = AE("UNIT")
    unit.add_requested_context(film.SOPClassUID, film.file_meta.TransferSyntaxUID)
    association = unit.associate(_LOOPBACK, port, ae_title="SCREENING")
    if not association.is_established or association.send_c_store(film).get("Status") != 0:
        raise ScreeningError("The receiver did not take a film.")
    threading.Thread(target=association.release).start()  # the film has arrived, so the clock must start


def _drain(register: Register, most: int) -> None:
    deadline = time.monotonic() + 300
    while len(spool.waiting(register)) > most:
        if time.monotonic() > deadline:
            raise ScreeningError("The receiver has stopped scoring.")
        time.sleep(0.01)
