"""A station: the parts that a site has turned on, started and stopped together."""

import time
from collections.abc import Callable

from screening.pipeline.screener import Screener
from screening.register import Register, spool
from screening.settings import Connections
from screening.station import words
from screening.station.checks import check
from screening.station.filing import Filer
from screening.station.part import Part, Say, stuck

_SLOW_S = 60  # after which an image in the spool is a problem
_PATIENCE_S = 20  # for a part to finish the image in hand


class Station:
    def __init__(self, connections: Connections, load: Callable[[str], Screener], say: Say) -> None:
        check(connections)
        self.register, self.connections, self._say = Register(), connections, say
        self._filer = Filer(self.register, connections, load, self._tell)
        self.parts: list[Part] = []
        if connections.watch:
            from screening.station.folder import WatchedFolder

            self.parts.append(WatchedFolder(self._filer, self._tell))
        if connections.receive or (connections.tasks and spool.waiting(self.register)):
            from screening.station.receiver import Receiver

            self.parts.append(Receiver(self._filer, self._tell))
        if connections.send:
            from screening.station.pacs import Sender

            self.parts.append(sender := Sender(self.register, connections, self._tell))
            self._filer.filed = sender.wake.set

    def open(self) -> None:
        """Raises `ScreeningError` for what would not work. Without this, `start` shows it and keeps trying."""
        self._filer.prepare()
        for part in self.parts:
            part.open()
            part.tried.set()

    def start(self) -> None:
        for part in self.parts:
            part.start()

    def stop(self) -> None:
        """What is left in the spool, the folder or the outbox is taken up at the next start."""
        for part in self.parts:
            part.stop()
        for part in self.parts:
            if part.is_alive():
                part.join(_PATIENCE_S)
            else:
                part.close()
        self.register.close()

    def working(self) -> list[str]:
        return [line for part in self.parts if part.tried.is_set() and not part.problem and (line := part.describe())]

    def problems(self) -> list[str]:
        """Also those that the register shows of a station in another process."""
        found = [*(part.trouble() for part in self.parts), stuck(self.register), self._filer.notice()]
        waiting = spool.waiting(self.register)
        if waiting and spool.received_at(waiting[0]) < time.time() - _SLOW_S:
            found.append(words.LEFT_WAITING.format(count=len(waiting)))
        return [problem for problem in dict.fromkeys(found) if problem]

    def _tell(self, line: str) -> None:
        """Received text may hold anything, and must not steer a terminal."""
        if line:
            self._say("".join(letter if letter.isprintable() else "?" for letter in line))
