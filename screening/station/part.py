"""What the station's parts share: a thread that does its work, sleeps until there is more, and outlives failures."""

import logging
import threading
from collections.abc import Callable

from screening.core.errors import ScreeningError, cause_of
from screening.register import Register, outbox
from screening.station import words

Say = Callable[[str], None]
RETRY_S = 5.0


def explain(error: Exception) -> str:
    if isinstance(error, ScreeningError):
        return str(error)
    logging.error("Unexpected failure", exc_info=error)
    return words.UNEXPECTED.format(cause=cause_of(error))


def stuck(register: Register, latest: str = "") -> str:
    """The register holds the cause in English. The sender's own `latest` failure can also be translated."""
    why = latest if (stored := outbox.stuck(register)) == latest else stored
    return why and words.STUCK.format(count=len(outbox.due_visits(register)), why=why)


class Part(threading.Thread):
    def __init__(self, register: Register, say: Say) -> None:
        super().__init__(daemon=True)
        self.register, self.say = register, say
        self.problem = ""
        self.wake, self.stopping = threading.Event(), threading.Event()
        self.tried = threading.Event()  # set once it is known whether the part opens

    def open(self) -> None:
        """Raises `ScreeningError` if the part cannot work. It may be called again."""

    def step(self) -> float:
        """Do what there is to do, `report` how that went, and return the seconds until the next step."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def trouble(self) -> str:
        return self.problem

    def close(self) -> None:
        """Undo `open`."""

    def run(self) -> None:
        while not self.stopping.is_set():
            self.wake.clear()
            try:
                self.open()
                self.tried.set()
                wait = self.step()
            except Exception as error:
                self.report(explain(error))
                self.tried.set()
                wait = RETRY_S
            if not self.stopping.is_set():
                self.wake.wait(wait)
        self.close()
        self.register.close()

    def report(self, problem: str) -> None:
        """Said once, and shown until a blank one is reported."""
        before, self.problem = self.problem, problem
        if problem != before:
            self.say(problem or self.describe())

    def stop(self) -> None:
        self.stopping.set()
        self.wake.set()
