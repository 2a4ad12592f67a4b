"""Start the app, privately, or find the one that is already running."""

import contextlib
import os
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
_FAREWELL = """() => {
  document.body.innerHTML = "<p style='margin: 3em; color: gray'>Screening has stopped. You can close this tab.</p>";
}"""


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
    import gradio as gr
    from starlette.middleware import Middleware

    from screening import reports
    from screening.app import batch_tab, calibrate_tab, guard, profiles_tab, screen_tab, widgets

    screeners, finished = widgets.Screeners(device), threading.Event()
    if device in ("cuda", "mps"):
        screeners.get("tuberculosis")  # an absent device is an error now, not at the first patient
    with gr.Blocks(title="Screening", analytics_enabled=False, fill_width=True) as page:
        with gr.Row(elem_id="masthead"):
            gr.HTML(
                "<b>Screening</b> &nbsp; Not a certified medical device. Images stay on this computer.",
                apply_default_css=False,
            )
            leave = gr.Button("Quit", size="sm", scale=0, min_width=80)
        for title, module in (
            ("Screen", screen_tab),
            ("Batch", batch_tab),
            ("Calibrate", calibrate_tab),
            ("Profiles", profiles_tab),
        ):
            with gr.Tab(title) as tab:
                module.build(tab, screeners)
        leave.click(lambda: finished.set(), queue=False).then(
            None,
            js=_FAREWELL,
        )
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
            theme=gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]).set(
                body_text_color_subdued="*neutral_600", body_text_color_subdued_dark="*neutral_400"
            ),
            css=reports.STYLE + (_HERE / "app.css").read_text(),
            head=f"<style>{(_HERE / 'print.css').read_text()}</style>",
            favicon_path=_HERE / "icon.png",
            app_kwargs={"middleware": [Middleware(guard.OnlyThisPage)]},
        )
    except OSError as error:
        raise ScreeningError(f"The app cannot listen on port {port or 7860}. Choose another with --port.") from error
    home.write(running / "address", address)
    _announce(address, browser)
    signal.signal(signal.SIGTERM, lambda *_: finished.set())
    with contextlib.suppress(KeyboardInterrupt, ScreeningError):
        screeners.get("tuberculosis")  # loaded while the page opens
    with contextlib.suppress(KeyboardInterrupt):
        while not finished.wait(0.5):
            pass
    widgets.closing.set()
    page.close(verbose=False)
