"""Sending results to the site's PACS, until it has them."""

from contextlib import suppress
from datetime import datetime, timedelta
from sqlite3 import Row

from filelock import FileLock, Timeout
from pydicom import Dataset, uid
from pynetdicom import AE, sop_class
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from screening.core import language, rule
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.visits import Visit, VisitFile
from screening.register import Register, outbox, visits
from screening.register.database import now
from screening.reports.statement import Statement, statement_of
from screening.settings import Connections
from screening.station import words
from screening.station.part import Part, Say, explain, stuck

POLL_S, _LONGEST_RETRY_S = 2.0, 60.0
OTHER_EYE = timedelta(minutes=2)  # for which the first result of an unfinished visit waits
_DUPLICATE = 0x0111  # it has the object from a try whose answer was lost


class Unreachable(ScreeningError):
    pass


class Pacs:
    def __init__(self, connections: Connections) -> None:
        self.named = {"title": connections.pacs_title, "host": connections.pacs_host, "port": connections.pacs_port}
        self._connections, self._entity = connections, AE(connections.title)
        self._entity.connection_timeout, self._entity.acse_timeout = 5, 10
        for wanted in (sop_class.Verification, uid.SecondaryCaptureImageStorage, uid.EnhancedSRStorage):
            self._entity.add_requested_context(wanted, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
        self.takes_reports = True

    def check(self) -> None:
        """Raises `ScreeningError` unless the PACS would take a result."""
        self._associate().release()

    def store(self, picture: Dataset, report: Dataset) -> None:
        association = self._associate()
        try:
            for dataset in (picture, report) if self.takes_reports else (picture,):
                status = association.send_c_store(dataset).get("Status") if association.is_established else None
                if status is None:
                    raise Unreachable(words.PACS_DOWN.format(**self.named))
                if status != _DUPLICATE and code_to_category(status) not in ("Success", "Warning"):
                    raise ScreeningError(words.PACS_FAILED.format(status=status, **self.named))
        finally:
            association.release()

    def abort(self) -> None:
        self._entity.shutdown()

    def _associate(self) -> Association:
        chosen = self._connections
        try:
            association = self._entity.associate(chosen.pacs_host, chosen.pacs_port, ae_title=chosen.pacs_title)
        except (OSError, UnicodeError) as error:  # its name is not known
            raise Unreachable(words.PACS_DOWN.format(**self.named)) from error
        if association.is_rejected:
            raise Unreachable(words.PACS_REJECTS.format(**self.named))
        if not (association.is_established or association.rejected_contexts):
            raise Unreachable(words.PACS_DOWN.format(**self.named))
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        if uid.SecondaryCaptureImageStorage not in accepted:
            association.release()
            raise Unreachable(words.PACS_TAKES_NO_PICTURES.format(**self.named))
        self.takes_reports = uid.EnhancedSRStorage in accepted
        return association


class Sender(Part):
    """It asks the register what is due, since the app may change a visit while another process sends."""

    def __init__(self, register: Register, connections: Connections, say: Say) -> None:
        super().__init__(register, say)
        self._pacs = Pacs(connections)
        self._lock = FileLock(register.folder / "sender.lock", timeout=0)
        self._pause = POLL_S
        self._failure = ""

    def describe(self) -> str:
        lines = [words.SENDING] if self._pacs.takes_reports else [words.SENDING, words.PACS_TAKES_NO_REPORTS]
        return " ".join(map(_, lines)).format(**self._pacs.named)

    def stop(self) -> None:
        super().stop()
        self._pacs.abort()

    def close(self) -> None:
        """With nobody sending, no result is about to be tried again."""
        with suppress(ScreeningError):
            outbox.forget_failures(self.register)

    def step(self) -> float:
        if due := outbox.due_visits(self.register):
            with suppress(Timeout, Unreachable), self._lock:
                for visit_id in due:
                    if not self.stopping.is_set():
                        self._send_visit(visit_id)
        self.report(problem := stuck(self.register, self._failure))
        self._pause = min(2 * self._pause, _LONGEST_RETRY_S) if problem else POLL_S
        return self._pause

    def _send_visit(self, visit_id: int) -> None:
        with self.register.reading():
            if not (studies := outbox.due_studies(self.register, visit_id)):
                return
            visit = visits.load(self.register, visit_id)
        for rows in studies:
            try:
                with language.using(language.ENGLISH):  # a failure's message goes into the register
                    self._send_study(visit, rows)
            except Exception as error:
                self._failure = explain(error)
                outbox.failed(self.register, rows, self._failure)
                if isinstance(error, Unreachable):
                    raise

    def _send_study(self, visit: Visit, rows: list[Row]) -> None:
        state = max(rows, key=lambda row: row["version"])
        present = [row for row in rows if row["file"] in {file.id for file in visit.files}]
        theirs = bool(state["study"] and present) and all(_is_theirs(visit, visit.file(row["file"])) for row in present)
        if theirs and not state["version"] and _awaits_other_eye(visit, rows[-1]):
            return
        if theirs and visit.tasks:
            sources = [outbox.source_of(row, visit.file(row["file"]).side) for row in present]
            if self._deliver(statement_of(visit), state, sources):
                self.say(words.SENT.format(person=visit.person))
        elif state["version"] and self._deliver(Statement(), state, [outbox.source_of(state)]):
            self.say(words.WITHDRAWN.format(person=outbox.source_of(state).attributes["PatientID"]))
        if present and not theirs and not present[-1]["held"]:
            self.say(words.HELD.format(person=visit.person))
        outbox.done(self.register, rows, held=not theirs)

    def _deliver(self, statement: Statement, state: Row, sources: list[outbox.Source]) -> bool:
        """False if the PACS has it already. The statement is recorded first, so that a retry has the same UIDs."""
        from screening.reports import dicom

        version, stated_at = state["version"], state["stated_at"]
        if statement.digest != state["statement"]:
            version, stated_at = version + 1, now()
            changes = {"statement": statement.digest, "version": version, "stated_at": stated_at, "sent": False}
            outbox.change(self.register, state, **changes)
        elif state["sent"]:
            return False
        issue = dicom.Issue(state["attributes"], version, datetime.fromisoformat(stated_at))
        took_reports = self._pacs.takes_reports
        self._pacs.store(*dicom.objects(statement, sources, issue))
        outbox.change(self.register, state, sent=True)
        if took_reports != self._pacs.takes_reports:
            self.say(self.describe())
        return True


def _is_theirs(visit: Visit, source: VisitFile) -> bool:
    """Whether the patient in this image's header is the visit's, and nobody else's image had a part in the result."""
    others = [file.header for file in visit.files if not file.vouched_for]
    same_id = source.header.patient_id.casefold() == visit.person.casefold()
    return same_id and all(rule.same_person(source.header, other) for other in others)


def _awaits_other_eye(visit: Visit, latest: Row) -> bool:
    unfinished = visit.kind == "fundus" and rule.overall(rule.outcomes(visit).values()) == "cannot_assess"
    return unfinished and abs(datetime.now().astimezone() - datetime.fromisoformat(latest["added_at"])) < OTHER_EYE
