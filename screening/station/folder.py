"""The watched folder. Its files are only ever read.

The system's notices make it quick. A share gives none and a stick may come and go, so it is also searched at intervals.
"""

import logging
import os
import queue
import re
import stat
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import watchfiles

from screening import home
from screening.core.errors import CannotAssess, ScreeningError
from screening.core.reasons import BLOCKS, Code
from screening.intake.walk import walk
from screening.models.encoder import digest
from screening.pipeline.scan import Scan
from screening.register import arrivals
from screening.station import words
from screening.station.filing import Delivery, Filer
from screening.station.part import RETRY_S, Part, Say, explain

# For how long a file must stay unchanged before it is taken: when it reads whole, ends in zeros, or cannot be read.
QUIET_S, QUIET_IF_ZEROS_S, QUIET_IF_UNREADABLE_S = 0.1, 2.0, 10.0
SEARCH_S, _LONGEST_SEARCH_S, _SEARCH_SHARE = 2.0, 60.0, 0.003  # of a processor, that searching may take
_SILENT_S = 180.0
_AT_ONCE = 10  # files, between which later arrivals can pass a backlog
_HIDDEN_OR_UNFINISHED = re.compile(
    r"(?i)(^|/)([.$]|~\$|(System Volume Information|lost\+found|__MACOSX)(/|$))"
    r"|\.(part|partial|filepart|crdownload|tmp)$"
)


@dataclass
class _Waiting:
    stamp: str
    since: float
    quiet: float
    problem: str = ""


class WatchedFolder(Part):
    def __init__(self, filer: Filer, say: Say) -> None:
        super().__init__(filer.register, say)
        self._filer, self.folder, self._store = filer, Path(filer.connections.folder), home.folder("")
        self._noticed: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._waiting: dict[str, _Waiting] = {}
        self._taken: dict[str, str] = {}  # stamps, by name
        self._identity: tuple[int, int] | None = None  # of the folder whose notices we get
        self._was_mounted = False
        self._unwatch, self._watcher = threading.Event(), threading.Thread()
        self._next_search, self._opened_at = 0.0, time.monotonic()
        self._shut = ""  # says which sub-folder cannot be opened

    def describe(self) -> str:
        return words.WATCHING.format(folder=self.folder)

    def trouble(self) -> str:
        """A share that has lost its server may make us wait for ever, without an error."""
        silent = time.monotonic() - self._opened_at > _SILENT_S
        return words.FOLDER_SILENT.format(folder=self.folder) if silent else self.problem

    def open(self) -> None:
        self._opened_at = time.monotonic()
        try:
            os.scandir(self.folder).close()
            status, mounted = self.folder.stat(), os.path.ismount(self.folder)
            if self._was_mounted and not mounted:  # a stick or share leaves an empty folder behind
                raise FileNotFoundError
        except OSError as error:
            self.close()
            raise ScreeningError(words.FOLDER_GONE.format(folder=self.folder)) from error
        if self._identity != (status.st_dev, status.st_ino):
            self.close()
            self._identity, self._was_mounted, self._next_search = (status.st_dev, status.st_ino), mounted, 0
            self._unwatch = threading.Event()
            self._watcher = threading.Thread(target=self._watch, args=(self._unwatch,), daemon=True)
            self._watcher.start()

    def close(self) -> None:
        self._identity = None
        self._unwatch.set()
        if self._watcher.is_alive():
            self._watcher.join(2)

    def step(self) -> float:
        self._filer.prepare()
        if time.monotonic() >= self._next_search:
            self._search()
        while not self._noticed.empty():
            self._see(self._noticed.get(), time.monotonic())
        now = time.monotonic()
        ready = [name for name, file in self._waiting.items() if file.since + file.quiet <= now]
        for name in sorted(ready, key=lambda name: -self._waiting[name].since)[:_AT_ONCE]:
            if not self.stopping.is_set():
                self._try(name)
        self.report(next((file.problem for file in self._waiting.values() if file.problem), self._shut))
        times = [self._next_search, *(file.since + file.quiet for file in self._waiting.values())]
        return max(min(times) - time.monotonic(), 0)

    def _watch(self, stop: threading.Event) -> None:
        root = self.folder.resolve()
        try:
            for changes in watchfiles.watch(
                root, watch_filter=None, debounce=200, step=50, stop_event=stop, ignore_permission_denied=True
            ):
                for _, path in changes:
                    if Path(path).is_relative_to(root):
                        self._noticed.put(Path(path).relative_to(root).as_posix())
                self.wake.set()
        except Exception as error:
            logging.info("No notices from %s, which is still searched: %s", root, error)

    def _search(self) -> None:
        started, now = time.thread_time(), time.monotonic()
        try:
            found = walk(self.folder, [self._store])
        except ScreeningError as error:  # it went after it was opened
            raise ScreeningError(words.FOLDER_GONE.format(folder=self.folder)) from error
        entries = [entry for entry in found if not _HIDDEN_OR_UNFINISHED.search(entry.name)]
        self._taken = {entry.name: self._taken[entry.name] for entry in entries if entry.name in self._taken}
        self._shut = ""
        for entry in entries:
            if not entry.problem:
                self._see(entry.name, now)
            elif entry.problem.reason.code is Code.FOLDER_UNOPENABLE:
                self._shut = f"{entry.name}: {entry.problem}"
        pause = (time.thread_time() - started) / _SEARCH_SHARE
        self._next_search = time.monotonic() + min(max(pause, SEARCH_S), _LONGEST_SEARCH_S)

    def _see(self, name: str, now: float) -> None:
        """A file that is new or has changed starts to wait."""
        path = self.folder / name
        if _HIDDEN_OR_UNFINISHED.search(name) or path.is_relative_to(self._store):
            return
        stamp = self._stamp(name)
        if not stamp:
            self._waiting.pop(name, None)
            if path.is_dir():  # one that is moved in gives no notice of its files
                self._see_inside(name, now)
        elif stamp == self._taken.get(name) or (name in self._waiting and stamp == self._waiting[name].stamp):
            return
        elif arrivals.is_taken(self.register, digest(name, stamp)):
            self._taken[name] = stamp
        else:
            self._waiting[name] = _Waiting(stamp, now, QUIET_S)

    def _see_inside(self, folder: str, now: float) -> None:
        with suppress(ScreeningError):  # the next search says so
            for entry in walk(self.folder / folder):
                if not entry.problem:
                    self._see(f"{folder}/{entry.name}", now)

    def _stamp(self, name: str) -> str:
        """Blank for a folder, and for what has gone. A file that cannot be examined is still a file."""
        try:
            status = (self.folder / name).stat()
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError:
            return "unopenable"
        return "" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _try(self, name: str) -> None:
        file = self._waiting[name]
        try:
            self._take(name, file)
        except Exception as error:
            file.problem = words.NOT_RECORDED.format(file=name, why=explain(error))
            file.quiet = time.monotonic() - file.since + RETRY_S

    def _take(self, name: str, file: _Waiting) -> None:
        path, unchanged_for = self.folder / name, time.monotonic() - file.since
        scan = Scan.of(path, name)
        if self._stamp(name) != file.stamp:
            del self._waiting[name]
            self._see(name, time.monotonic())
            return
        if unchanged_for < (needed := _quiet_needed(scan)):
            file.quiet = needed
            return
        self._filer.file(Delivery(scan, "folder", path, _written(path), f"{name} {file.stamp}"))
        del self._waiting[name]
        # A file that was locked may open later without having changed.
        if not (scan.failure and scan.failure.reason.code is Code.UNOPENABLE):
            arrivals.set_taken(self.register, digest(name, file.stamp))
            self._taken[name] = file.stamp


def _quiet_needed(scan: Scan) -> float:
    for member in scan.members():
        try:
            member.views  # noqa: B018, it decodes
        except CannotAssess as error:
            if error.reason.code.effect is BLOCKS:
                return QUIET_IF_UNREADABLE_S
    return QUIET_IF_ZEROS_S if scan.file.content.endswith(bytes(4096)) else QUIET_S


def _written(path: Path) -> date:
    """A unit whose clock was never set says nothing about the day."""
    with suppress(OSError, ValueError, OverflowError):
        if (day := date.fromtimestamp(path.stat().st_mtime)).year > 2000:
            return day
    return date.today()
