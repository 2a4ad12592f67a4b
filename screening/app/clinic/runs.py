"""Folders scored from the app. Each run has a folder in the cache, so it outlives a reload and a restart."""

import json
import re
import secrets
import shutil
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from screening import home, settings
from screening.app.failures import explained
from screening.core import rule
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.intake.batch import Batch, score_folder
from screening.pipeline.screener import Screener
from screening.register import Register, findings, recording

_KEPT = 10
_going: dict[str, tuple["Run", threading.Event]] = {}  # by name, with the event that cancels it


class Cancelled(Exception):
    pass


class Run(BaseModel):
    name: str
    folder: str
    tasks: list[str]
    grouped: bool
    recorded: bool
    started: str
    status: Literal["going", "finished", "cancelled", "interrupted", "failed"] = "interrupted"
    done: int = 0
    total: int = 0
    messages: list[str] = []
    counts: dict[str, int] = {}  # of visits, by overall decision

    @classmethod
    def named(cls, name: str) -> "Run":
        if name in _going:
            return _going[name][0]
        if not (re.fullmatch(r"[\w-]+", name) and (path := _runs() / name / "run.json").exists()):
            raise ScreeningError(_("This folder's list is no longer kept. Score the folder again."))
        return cls.model_validate_json(path.read_bytes())

    @property
    def place(self) -> Path:
        return _runs() / self.name

    @property
    def folder_name(self) -> str:
        return Path(self.folder).name

    @property
    def visits(self) -> list[int]:
        return json.loads((self.place / "visits.json").read_bytes())

    @property
    def digests(self) -> dict[str, str]:
        """By file."""
        return json.loads((self.place / "digests.json").read_bytes())

    @property
    def results(self) -> Path:
        return self.place / "results.csv"

    @property
    def book(self) -> Register:
        """Where its visits are, unless they were recorded."""
        return Register(self.place)

    def saved(self) -> Self:
        home.write(self.place / "run.json", self.model_dump_json())
        return self


def _runs() -> Path:
    return home.folder("cache") / "runs"


def recent() -> list[Run]:
    """The latest first."""
    return [Run.named(path.parent.name) for path in sorted(_runs().glob("*/run.json"), reverse=True)]


def start(folder: Path, screeners: Sequence[Screener], people: str | None, *, record: bool) -> Run:
    if any(run.status == "going" and run.folder == str(folder) for run in recent()):
        raise ScreeningError(_("This folder is being scored now."))
    for old in recent()[_KEPT - 1 :]:
        if old.status != "going":
            shutil.rmtree(old.place)
    run = Run(
        name=f"{datetime.now():%Y%m%d-%H%M%S%f}-{secrets.token_hex(3)}",
        folder=str(folder).encode(errors="replace").decode(),
        tasks=[screener.task for screener in screeners],
        grouped=bool(people or record),
        recorded=record,
        started=f"{datetime.now():%Y-%m-%d %H:%M}",
    ).saved()  # as interrupted, which is true if the app is killed
    run.status, stop = "going", threading.Event()
    _going[run.name] = run, stop

    def progress(done: int, total: int) -> None:
        run.done, run.total = done, total
        if stop.is_set():
            raise Cancelled

    def work() -> None:
        try:
            _finish(
                run, score_folder(folder, screeners, run.results, people=people, register=record, progress=progress)
            )
        except Cancelled:
            run.status = "cancelled"
        except Exception as error:
            run.status, run.messages = "failed", [explained(error)]
        try:
            run.saved()
        finally:
            del _going[run.name]

    threading.Thread(target=work, daemon=True).start()
    return run


def _finish(run: Run, batch: Batch) -> None:
    listed = batch.visits
    if not run.recorded:
        book = run.book
        findings.copy_all(Register(), book)
        listed = recording.record(book, [replace(visit, anonymous=False) for visit in listed], "batch")
        book.close()
    home.write(run.place / "visits.json", json.dumps([visit.id for visit in listed]))
    home.write(run.place / "digests.json", json.dumps({file.name: file.digest for file in batch.files}))
    run.counts = Counter(rule.overall(rule.outcomes(visit).values()) for visit in listed)
    run.messages = [*batch.doubts, *filter(None, map(batch.shift_warning, run.tasks))]
    run.status = "finished"


def cancel(name: str) -> None:
    if name in _going:
        _going[name][1].set()


def cancel_all() -> None:
    for name in list(_going):
        cancel(name)


def erase_overdue() -> None:
    """No list outlasts what the site keeps."""
    days = settings.load().keep_days
    for run in recent():
        age = datetime.now() - datetime.fromisoformat(run.started)
        if days is not None and age.days >= days and run.status != "going":
            shutil.rmtree(run.place, ignore_errors=True)
