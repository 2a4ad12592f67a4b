"""From a file that has arrived to its visit in the register."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal

from screening import settings
from screening.core import rule
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.core.results import WORDS
from screening.core.visits import Visit, VisitFile
from screening.intake.scoring import Job
from screening.models.encoder import digest
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.register import Register, arrivals, copies, erasure, outbox, recording
from screening.register.visits import NoSuchVisit
from screening.register.visits import load as load_visit
from screening.settings import Connections
from screening.station import sources, words
from screening.station.kinds import kinds_of
from screening.station.owners import Owner
from screening.station.part import Say

_WORTH_ANOTHER_TRY = (Code.MODEL_FAILED, Code.NOT_A_NUMBER, Code.OUT_OF_MEMORY)  # if the file is copied again


@dataclass(frozen=True)
class Delivery:
    scan: Scan
    route: Literal["folder", "dicom"]
    path: Path  # in the watched folder, or in the spool
    written: date
    stamp: str = ""  # of a file in the watched folder, which changes when the file does

    @property
    def source(self) -> Path | None:
        """Where the file stays."""
        return self.path if self.route == "folder" else None


class Filer:
    """Filing the same file twice changes nothing, so whatever a kill interrupts can be done again."""

    def __init__(self, register: Register, connections: Connections, load: Callable[[str], Screener], say: Say) -> None:
        """`load` gives a task's screener as it is at that moment, so a newly activated profile is used at once."""
        self.register, self.connections, self._load, self._say = register, connections, load, say
        self.filed: Callable[[], None] = lambda: None
        self._unscreened: tuple[int, Kind] | None = None  # the visit and kind of today's latest image without a task
        self._lock = threading.RLock()
        self._day = date.min

    def prepare(self) -> None:
        """Raises `ScreeningError` if nothing could be recorded. Once a day, it applies the retention setting."""
        recording.check_kept()
        with self._lock:
            if self._day != date.today():
                self._jobs()
                erasure.apply_retention(self.register)
                self._day, self._unscreened = date.today(), None

    def file(self, delivery: Delivery) -> None:
        with self._lock:
            self.prepare()
            jobs = self._jobs()
            for member in delivery.scan.members():
                self._say(self._file(member, delivery, jobs))
        self.filed()

    def notice(self) -> str:
        if not (unscreened := self._unscreened):
            return ""
        try:
            return words.NO_TASK[unscreened[1]].format(person=load_visit(self.register, unscreened[0]).person)
        except NoSuchVisit:
            return ""

    def _jobs(self) -> dict[Kind, Job]:
        by_kind: dict[Kind, list[Screener]] = {}
        for screener in map(self._load, self.connections.tasks):
            by_kind.setdefault(screener.profile.task.kind, []).append(screener)
        return {kind: Job(screeners) for kind, screeners in by_kind.items()}

    def _file(self, scan: Scan, delivery: Delivery, jobs: dict[Kind, Job]) -> str:
        """Returns the line that tells of it."""
        folder = Path(self.connections.folder) if delivery.source else None
        how = self.connections.people if folder else "dicom"
        owner = Owner(self.register, scan.name, scan.header, how=how, folder=folder)
        taken = digest(owner.stated.casefold(), scan.digest or delivery.stamp)
        if folder and arrivals.is_taken(self.register, taken):
            return words.TAKEN_BEFORE.format(file=scan.name) if scan.digest else ""

        scored = {kind: job.score(scan, source=delivery.source, age=owner.age)[0].file for kind, job in jobs.items()}
        results = [result for file in scored.values() for result in file.results.values()]
        if all(result.decision == "skipped" for result in results):
            return words.SKIPPED.format(file=scan.name, why=results[0].reason)
        kinds = kinds_of(scan, scored)
        served = [kind for kind in kinds if kind in scored] or list(scored)[:1]
        for_pacs = None
        if self.connections.send and (attributes := sources.attributes_of(scan)):
            for_pacs = sources.source_of(scan, attributes, jobs[served[0]].screeners, scored[served[0]])

        with self.register.writing():
            if not (folder or delivery.path.exists()):
                return ""  # the person has just been erased, and their spooled image with them
            visits, new = self._record(scan, delivery, owner, {kind: scored[kind] for kind in served})
            if for_pacs:
                for file in new:
                    outbox.add(self.register, file.id, for_pacs)
            if folder and not any(result.cause and result.cause.code in _WORTH_ANOTHER_TRY for result in results):
                arrivals.set_taken(self.register, taken)

        lines = [_line(scan.name, visit) for visit in visits]
        if not new:
            lines.append(words.ALREADY_RECORDED)
        elif not owner.stated and len(visits[0].files) == 1:
            lines.append(words.NO_ID)
        if kinds[0] not in scored:
            self._unscreened = visits[0].id, kinds[0]
            lines.append(self.notice())
        return " ".join(lines)

    def _record(
        self, scan: Scan, delivery: Delivery, owner: Owner, scored: dict[Kind, VisitFile]
    ) -> tuple[list[Visit], list[VisitFile]]:
        """The visits as they now stand, and the files that are new to them."""
        register, content = self.register, delivery.scan.file.content
        if delivery.source:
            arrivals.drop_beginning(register, delivery.source, content)
        # An object that comes again in another transfer syntax is known by its first file.
        dicom_object = sources.object_hash(scan, owner.stated)
        first = arrivals.digest_of_object(register, dicom_object) or scan.digest
        arrived = [owner.visit(replace(file, digest=first), kind, delivery.written) for kind, file in scored.items()]
        if arrived[0].anonymous:
            del arrived[1:]  # or it would be issued two IDs

        last = register.query("SELECT coalesce(max(id), 0) FROM files")[0][0]
        visits = recording.record(register, arrived, delivery.route)
        new = [file for visit in visits for file in visit.files if file.id > last]
        for file in new:
            place = delivery.source if scan.name == delivery.scan.name else None  # a member of an archive has none
            arrivals.add(register, file.id, dicom_object, place, content)
        if new and first == scan.digest and settings.load().keep_images:
            copies.keep(register, scan.file)  # a watched file may be overwritten, so ours is the only copy
        return visits, new


def _line(name: str, visit: Visit) -> str:
    verdicts = [
        f"{WORDS[outcome.decision].upper()} ({task}). {outcome.reason or ''}".strip()
        for task, outcome in rule.outcomes(visit).items()
    ]
    return words.ARRIVED.format(file=name, person=visit.person, day=visit.day, verdicts=" ".join(verdicts))
