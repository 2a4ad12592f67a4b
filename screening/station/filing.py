"""From a file that has arrived to its visit in the register."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal

from screening import settings
from screening.core import rule
from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.core.results import WORDS
from screening.core.visits import Visit, VisitFile
from screening.intake.scoring import Job
from screening.models.encoder import digest
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.register import Register, arrivals, copies, erasure, outbox, recording
from screening.settings import Connections
from screening.station import sources, words
from screening.station.kinds import kinds_of
from screening.station.owners import Owner
from screening.station.part import Say


@dataclass(frozen=True)
class Delivery:
    scan: Scan
    route: Literal["folder", "dicom"]
    path: Path  # in the watched folder, or in the spool
    written: date
    stamp: str = ""  # of a file in the watched folder, which changes when the file does


class Filer:
    """Filing the same file twice changes nothing, so whatever a kill interrupts can be done again."""

    def __init__(self, register: Register, connections: Connections, load: Callable[[str], Screener], say: Say) -> None:
        """`load` gives a task's screener as it is at that moment, so a newly activated profile is used at once."""
        self.register, self.connections, self._load, self._say = register, connections, load, say
        self.filed: Callable[[], None] = lambda: None
        self.notice = ""  # of today's latest image for which there is no task
        self._lock = threading.RLock()
        self._day = date.min

    def prepare(self) -> None:
        """Raises `ScreeningError` if nothing could be recorded. Once a day, it applies the retention setting."""
        recording.check_kept()
        with self._lock:
            if self._day != date.today():
                self._jobs()
                erasure.apply_retention(self.register)
                self._day, self.notice = date.today(), ""

    def file(self, delivery: Delivery) -> None:
        with self._lock:
            self.prepare()
            jobs = self._jobs()
            for member in delivery.scan.members():
                self._say(self._file(member, delivery, jobs))
        self.filed()

    def _jobs(self) -> dict[Kind, Job]:
        by_kind: dict[Kind, list[Screener]] = {}
        for screener in map(self._load, self.connections.tasks):
            by_kind.setdefault(screener.profile.task.kind, []).append(screener)
        return {kind: Job(screeners) for kind, screeners in by_kind.items()}

    def _file(self, scan: Scan, delivery: Delivery, jobs: dict[Kind, Job]) -> str:
        """Returns the line that tells of it."""
        folder = Path(self.connections.folder) if delivery.route == "folder" else None
        owner = Owner(
            self.register, scan.name, scan.header, how=self.connections.people if folder else "dicom", folder=folder
        )
        taken = digest(owner.stated.casefold(), scan.digest or delivery.stamp)
        if folder and arrivals.is_taken(self.register, taken):
            return words.TAKEN_BEFORE.format(file=scan.name) if scan.digest else ""
        source = delivery.path if folder else None
        scored = {kind: job.score(scan, source=source, age=owner.age)[0].file for kind, job in jobs.items()}
        results = [result for file in scored.values() for result in file.results.values()]
        if all(result.decision == "skipped" for result in results):
            return words.SKIPPED.format(file=scan.name, why=results[0].reason)

        kinds = kinds_of(scan, scored)
        served = [kind for kind in kinds if kind in scored] or list(scored)[:1]
        attributes = sources.attributes_of(scan)
        dicom_object = _object_hash(scan, owner.stated, attributes)
        for_pacs = None
        if self.connections.send and attributes:
            for_pacs = sources.source_of(scan, attributes, jobs[served[0]].screeners, scored[served[0]])

        with self.register.writing():
            if not folder and not delivery.path.exists():
                return ""  # the person has just been erased
            if source:
                arrivals.drop_beginning(self.register, source, delivery.scan.file.content)
            # An object that comes again in another transfer syntax is known by its first file.
            same = arrivals.digest_of_object(self.register, dicom_object) or scan.digest
            visits = [owner.visit(replace(scored[kind], digest=same), kind, delivery.written) for kind in served]
            recorded, new = self._record(visits[:1] if visits[0].anonymous else visits, delivery)
            for file in new:
                whole = source if scan.name == delivery.scan.name else None
                arrivals.add(self.register, file.id, dicom_object, whole, delivery.scan.file.content)
                if for_pacs:
                    outbox.add(self.register, file.id, for_pacs)
            if new and same == scan.digest and settings.load().keep_images:
                copies.keep(self.register, scan.file)  # a watched file may be overwritten, so ours is the only copy
            if folder and not any(result.cause and result.cause.code is Code.MODEL_FAILED for result in results):
                arrivals.set_taken(self.register, taken)

        notes = [words.ALREADY_RECORDED] if not new else [words.NO_ID] if visits[0].anonymous else []
        if kinds[0] not in scored:
            self.notice = words.NO_TASK[kinds[0]].format(person=recorded[0].person)
            notes.append(self.notice)
        return " ".join([*(_line(scan.name, visit) for visit in recorded), *notes])

    def _record(self, visits: list[Visit], delivery: Delivery) -> tuple[list[Visit], list[VisitFile]]:
        """The visits as they now stand, and the files that are new to them."""
        before = self.register.query("SELECT coalesce(max(id), 0) FROM files")[0][0]
        recorded = recording.record(self.register, visits, delivery.route)
        return recorded, [file for visit in recorded for file in visit.files if file.id > before]


def _object_hash(scan: Scan, person: str, attributes: dict[str, str]) -> str:
    """Some units use one UID for many images, so the UID alone never makes an image a duplicate."""
    if not attributes.get("SOPInstanceUID"):
        return ""
    try:
        pixels = hashlib.sha256(scan.views.image.tobytes()).hexdigest()
    except CannotAssess:
        return ""
    return digest(attributes["SOPInstanceUID"], person, vars(scan.header), pixels)


def _line(name: str, visit: Visit) -> str:
    verdicts = [
        f"{WORDS[outcome.decision].upper()} ({task}). {outcome.reason or ''}".strip()
        for task, outcome in rule.outcomes(visit).items()
    ]
    return words.ARRIVED.format(file=name, person=visit.person, day=visit.day, verdicts=" ".join(verdicts))
