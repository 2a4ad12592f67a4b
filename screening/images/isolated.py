"""Run a decoder in a helper process, so that its crash costs one image and not the job.

The usual pools do not fit: `concurrent.futures` would run a user's unguarded script a second time, and loky cannot
start in the frozen desktop bundle.
"""

import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from screening.core.errors import CannotAssess
from screening.core.reasons import Code

T = TypeVar("T")
BUNDLE_FLAG = "--decoder"  # a frozen program has no `python -c`; its entry point calls `serve` on this flag
_PATIENCE_S = 60
_idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()


def call(function: Callable[..., T], *arguments: Any) -> T:
    try:
        helper = _idle.get_nowait()
    except queue.Empty:
        helper = _start()
    assert helper.stdin and helper.stdout
    watchdog = threading.Timer(_PATIENCE_S, helper.kill)
    watchdog.start()
    try:
        pickle.dump((function, arguments), helper.stdin)
        helper.stdin.flush()
        outcome = pickle.load(helper.stdout)
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        helper.kill()
        helper.wait()
        raise CannotAssess(Code.DECODER_CRASHED) from error
    finally:
        watchdog.cancel()
    _idle.put(helper)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _start() -> subprocess.Popen[bytes]:
    program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
    arguments = [BUNDLE_FLAG] if getattr(sys, "frozen", False) else ["-c", program]
    helper = subprocess.Popen(
        [sys.executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    atexit.register(helper.kill)
    return helper


def serve() -> None:
    """Answer calls until the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, and must not look like a crash
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # codecs print
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            outcome = function(*arguments)
        except Exception as error:
            outcome = error
        pickle.dump(outcome, answers)
        answers.flush()
