"""Clocks for calls, commands and servers."""

import contextlib
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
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
    """Start a server whose last argument is its port, and yield its address once it answers."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    address, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([sys.executable, *arguments, str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(3000):
                with contextlib.suppress(OSError), direct.open(address):
                    break
                time.sleep(0.02)
            yield address
        finally:
            server.terminate()
