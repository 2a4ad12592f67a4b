"""Start the app, privately, or find the one that is already running."""

import contextlib
import os
import secrets
import shutil
import signal
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from screening import home
from screening.core.errors import ScreeningError
from screening.images.picture import MAX_BYTES
from screening.models.runtime import Device

_HERE = Path(__file__).parent


def serve(port: int | None, browser: bool, device: Device) -> None:
    running = home.folder("running") / str(port or "default")
    try:
        with FileLock(running.with_suffix(".lock"), timeout=0), _scratch(running):
            _run(port, browser, device, running)
    except Timeout:
        address = running / "address"
        if not address.exists():
            print("The app is already starting.")
        else:
            _announce(address.read_text(), browser)


@contextlib.contextmanager
def _scratch(folder: Path) -> Iterator[None]:
    """A private home for uploads and downloads, emptied at exit and, after a crash, at the next start."""
    for other in folder.parent.glob("*/"):
        with (
            contextlib.suppress(Timeout),
            contextlib.nullcontext() if other == folder else FileLock(other.with_suffix(".lock"), timeout=0),
        ):
            shutil.rmtree(other, ignore_errors=True)
    folder.mkdir(0o700, exist_ok=True)
    # Gradio's settings could open the app to the network, or more files to the page.
    for name in [name for name in os.environ if name.startswith("GRADIO_")]:
        del os.environ[name]
    os.environ.update(GRADIO_TEMP_DIR=str(folder / "files"), GRADIO_ANALYTICS_ENABLED="False")
    os.environ.setdefault("PATH", os.defpath)  # Gradio cannot be imported without it
    tempfile.tempdir = str(folder)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _announce(address: str, browser: bool) -> None:
    print(f"Screening is running at {address}", flush=True)
    if browser:
        webbrowser.open(address)


def _run(port: int | None, browser: bool, device: Device, running: Path) -> None:
    from starlette.middleware import Middleware
    from starlette.routing import Mount

    from screening import reports
    from screening.app import connected, layout, widgets
    from screening.app.clinic import routes
    from screening.app.clinic.desk import Desk, Screeners
    from screening.app.guard import Guard
    from screening.app.translation import Translator

    desk, finished, key = Desk(Screeners(device), running), threading.Event(), secrets.token_urlsafe(24)
    if device in ("cuda", "mps"):
        desk.screeners.get("tuberculosis")  # an absent device is an error now, not at the first patient
    page = layout.build(desk.screeners, finished.set)
    middleware = [Middleware(Guard, key=key), Middleware(Translator, page=page)]
    try:
        _, address, _ = page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
            max_file_size=MAX_BYTES,
            footer_links=[],
            quiet=True,
            prevent_thread_lock=True,
            theme=layout.THEME,
            css=reports.STYLE,
            head=layout.HEAD,
            favicon_path=_HERE / "icon.png",
            app_kwargs={"middleware": middleware, "routes": [Mount("/clinic", routes.build(desk))]},
        )
    except OSError as error:
        raise ScreeningError(f"The app cannot listen on port {port or 7860}. Choose another with --port.") from error
    desk.tidy()
    home.write(running / "address", f"{address}?key={key}")
    _announce(f"{address}?key={key}", browser)
    signal.signal(signal.SIGTERM, lambda *_: finished.set())
    with contextlib.suppress(KeyboardInterrupt):
        connected.start(desk.screeners)
        desk.warm_up()  # while the page opens
        while not finished.wait(0.5):
            desk.tidy()
    widgets.closing.set()
    connected.stop()
    desk.close()
    page.close(verbose=False)
