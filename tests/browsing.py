"""Starting the app and working its page. SCREENING_PROGRAM may name a bundle's program to test instead."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from helpers import EXAMPLES

BUNDLE = os.environ.get("SCREENING_PROGRAM")


class App(NamedTuple):
    home: Path
    port: int
    address: str
    process: subprocess.Popen


@contextmanager
def running(home, port=None):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = port or spare.getsockname()[1]
    program = [BUNDLE] if BUNDLE else [sys.executable, "-m", "screening"]
    environment = {**({} if BUNDLE else os.environ), "SCREENING_HOME": str(home), "GRADIO_ALLOWED_PATHS": str(EXAMPLES)}
    with subprocess.Popen(
        [*program, "app", "--no-browser", "--port", str(port)], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            line = process.stdout.readline()
            assert re.fullmatch(rf"Screening is running at http://127.0.0.1:{port}/\?key=[\w-]{{32}}\n", line)
            yield App(home, port, line.split()[-1], process)
        finally:
            process.kill()


def open_tab(page, *names):
    for name in names:
        page.get_by_role("tab", name=name, exact=True).filter(visible=True).click()


def choose(page, label, option):
    """In one of Gradio's lists."""
    page.get_by_label(label, exact=True).filter(visible=True).click()
    page.get_by_role("option", name=option).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).filter(visible=True).click()
