"""What the panels share: the registers, the loaded models, and the shape of an action."""

import contextlib
import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from screening import settings
from screening.app.clinic import runs
from screening.core.errors import ScreeningError
from screening.core.visits import Visit, VisitFile
from screening.intake import upload
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener, Screeners
from screening.register import Register, copies, erasure, visits

EXAMPLES = "examples"
_SCANS_KEPT = 8


class Desk:
    def __init__(self, screeners: Screeners, scratch: Path) -> None:
        self.screeners = screeners
        self.register = Register()
        self.open_visits: set[int] = set()  # on a Screen tab, until Next person
        self.lock = threading.Lock()  # one action at a time, whichever page sent it
        self._tidied: date | None = None
        self._examples = Register(scratch / EXAMPLES)
        self._scans: OrderedDict[tuple[str, str, bool], Scan] = OrderedDict()

    def book(self, name: str) -> Register:
        """The register, or a passing one: that of the examples, or of a folder that was scored but not recorded."""
        if name == EXAMPLES:
            return self._examples
        return run.book if name and not (run := runs.Run.named(name)).recorded else self.register

    def scan(self, register: Register, file: VisitFile) -> Scan | None:
        """None if the image that was scored can no longer be had."""
        if scan := self._scans.get((file.digest, file.name, bool(file.overruled))):
            return scan
        image = copies.fetch(register, file)
        return self.remember(Scan(image, overruled=bool(file.overruled))) if image else None

    def remember(self, scan: Scan) -> Scan:
        if scan.digest:
            self._scans[scan.digest, scan.name, scan.overruled] = scan
        while len(self._scans) > _SCANS_KEPT:
            self._scans.popitem(last=False)
        return scan

    def forget(self) -> None:
        self._scans.clear()

    def warm_up(self) -> None:
        with contextlib.suppress(ScreeningError):  # the page will say what is wrong
            for task in settings.load().tasks:
                self.screeners.get(task)

    def tidy(self) -> None:
        """Once a day, erase what the site no longer wants kept."""
        if self._tidied == date.today():
            return
        with contextlib.suppress(ScreeningError):  # the page will say what is wrong
            site = settings.load()
            if not self.open_visits or (site.keep_images and site.keep_days != 0):  # or an open visit would go too
                self._tidied = date.today()
                erasure.apply_retention(self.register)
                threading.Thread(target=erasure.sweep, args=[self.register], daemon=True).start()
                runs.erase_overdue()

    def close(self) -> None:
        runs.cancel_all()
        with self.lock, contextlib.suppress(ScreeningError):
            for visit_id in self.open_visits:
                upload.finish(self.register, visit_id)
            runs.erase_overdue()


class State(BaseModel):
    """What one panel of one page shows. The page keeps it across a reload, and sends it with each action."""

    book: str = ""
    visit: int = 0
    file: int = 0  # the one in the viewer
    heat: str = ""  # the task whose heat map is shown, if it is not the most pressing one
    beside: int = 0  # an earlier visit that is shown beside it

    # The Screen panel's
    chosen: list[str] = []  # the operator's tasks
    tasks: list[str] = []  # those in force, which are the open visit's
    models: dict[str, str] = {}  # by task, where it is not the active profile's
    follow: bool = False  # whether to show each arrival

    # The Worklist panel's
    search: str = ""
    day: str = ""
    decision: str = ""
    unread: bool = False
    page: int = 0


@dataclass
class Action:
    desk: Desk
    state: State
    fields: Mapping[str, str] = field(default_factory=dict)
    scans: Sequence[Scan] = ()  # what was uploaded with it
    notice: str = ""  # to show with the answer
    added: list[int] = field(default_factory=list)  # files that joined a visit which lacked nothing

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    @functools.cached_property
    def operator(self) -> str:
        return settings.load().operator

    @property
    def register(self) -> Register:
        return self.desk.book(self.state.book)

    @property
    def visit(self) -> Visit:
        return visits.load(self.register, self.state.visit)

    def scan_of(self, file: VisitFile) -> Scan | None:
        return self.desk.scan(self.register, file)

    def screeners(self, tasks: Sequence[str]) -> list[Screener]:
        return [self.desk.screeners.get(task, self.state.models.get(task)) for task in tasks]

    def ask(self, text: str, answers: Mapping[str, str]) -> str:
        """The operator's answer. Until there is one, the action ends here; the page then sends it again."""
        for given in self["answer"].split():  # one for each question so far
            if given in answers:
                return given
        raise Question(text, answers)

    def show(self, visit_id: int) -> None:
        self.state.visit, self.state.file, self.state.beside, self.state.heat = visit_id, 0, 0, ""


@dataclass
class Question(Exception):
    text: str
    answers: Mapping[str, str]  # the words on each button, by its value
    typed: str = ""  # the name of a field to fill in


Handler = Callable[[Action], None]
