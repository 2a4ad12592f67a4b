"""Clocks for calls, commands and servers."""

import contextlib
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import psutil

from screening.core.errors import ScreeningError


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def python(*arguments: object) -> float:
    """Run a new interpreter to its end, and return the most memory in MB that it and its children held."""
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    peak = 0
    while True:
        try:
            if process.wait(0.1):
                raise ScreeningError(f"This failed: python {' '.join(map(str, arguments))}")
            return peak / 1e6
        except psutil.TimeoutExpired:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children())))


@contextlib.contextmanager
def serving(*arguments: str) -> Iterator[str]:
    """Start a server whose last argument is its port, and yield its address once it prints it."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    with subprocess.Popen([sys.executable, "-u", *arguments, str(port)], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(word for line in server.stdout or () for word in line.split() if word.startswith("http://"))
        finally:
            server.terminate()
