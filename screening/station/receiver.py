"""The DICOM receiver. An object is acknowledged once it is in the spool, and leaves the spool once it is recorded."""

import time
from datetime import datetime
from pathlib import Path
from weakref import WeakSet

from filelock import FileLock, Timeout
from pydicom import pixels, uid
from pynetdicom import AE, _config, evt, sop_class
from pynetdicom.association import Association
from pynetdicom.transport import ThreadedAssociationServer

from screening.core.errors import ScreeningError
from screening.images.picture import MAX_BYTES
from screening.pipeline.scan import Scan
from screening.register import recording, spool
from screening.station import words
from screening.station.checks import is_allowed
from screening.station.filing import Delivery, Filer
from screening.station.part import RETRY_S, Part, Say, explain

CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
# In the order in which we choose among those that a sender offers, so that none is made to compress with loss.
SYNTAXES = (
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian),
    *(uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLossless),
    *(uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL),
    *(uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K, uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit),
)
SUCCESS, OUT_OF_RESOURCES = 0x0000, 0xA700
_PERMANENTLY, _BY_USER, _UNKNOWN_CALLER, _UNKNOWN_CALLED = 1, 1, 3, 7
_FILE_META_BYTES = 1000  # at most, which we put before a data set
_IDLE_S = 60.0

_config.LOG_HANDLER_LEVEL = "none"


class Receiver(Part):
    """When it is turned off, it only records what an earlier one left in the spool."""

    def __init__(self, filer: Filer, say: Say) -> None:
        super().__init__(filer.register, say)
        self._filer, self._connections = filer, filer.connections
        self._lock = FileLock(self.register.folder / "receiver.lock", timeout=0, thread_local=False)
        self._server: ThreadedAssociationServer | None = None
        self._oversized: WeakSet[Association] = WeakSet()
        self._called_at = -_IDLE_S
        self._refusal = ""  # shown until an object is stored

    @property
    def port(self) -> int:
        return self._server.server_address[1] if self._server else self._connections.port

    def describe(self) -> str:
        if not self._connections.receive:
            return ""
        return words.LISTENING.format(title=self._connections.title, address=self._connections.address, port=self.port)

    def open(self) -> None:
        if self._server or not self._connections.receive:
            return
        if not self._claim():
            raise ScreeningError(words.OTHER_RECEIVER)
        entity = AE(self._connections.title)
        entity.maximum_pdu_size = 1 << 20
        entity.add_supported_context(sop_class.Verification)
        readable = [syntax for syntax in SYNTAXES if pixels.get_decoder(syntax).is_available]
        for storage in CLASSES:
            entity.add_supported_context(storage, readable)
        handlers = [(evt.EVT_REQUESTED, self._admit), (evt.EVT_PDU_RECV, self._limit), (evt.EVT_C_STORE, self._store)]
        address = self._connections.address
        try:
            self._server = entity.start_server((address, self._connections.port), block=False, evt_handlers=handlers)
        except OSError as error:
            self._lock.release()
            message = words.CANNOT_LISTEN.format(address=address, port=self.port, cause=error.strerror)
            raise ScreeningError(message) from error
        # pynetdicom collects garbage twice a minute, which an idle receiver need not pay for.
        collect = self._server.service_actions
        self._server.service_actions = lambda: collect() if time.monotonic() < self._called_at + _IDLE_S else None

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            for association in self._server.active_associations:
                if association.is_established:
                    association.abort()
                else:  # a caller that has said nothing yet cannot be aborted
                    association.dul.kill_dul()
            self._server = None
        self._lock.release()

    def step(self) -> float:
        if not self._claim():
            return _IDLE_S  # the receiver that is running sees to the spool
        self._filer.prepare()
        problem = ""
        for path in spool.waiting(self.register):
            if self.stopping.is_set():
                break
            try:
                self._record(path)
            except Exception as error:
                problem = problem or words.NOT_RECORDED.format(file=_name(path), why=explain(error))
        self.report(problem or self._refusal)
        if not self._server:
            self._lock.release()
        return RETRY_S if problem else _IDLE_S

    def _claim(self) -> bool:
        """The spool has one owner, so that an image goes to the tasks of the receiver that took it."""
        if not self._lock.is_locked:
            try:
                self._lock.acquire()
            except Timeout:
                return False
            spool.drop_unfinished(self.register)
        return True

    def _record(self, path: Path) -> None:
        scan = Scan.of(path, _name(path))
        if scan.failure and path.exists():
            raise ScreeningError(str(scan.failure))
        if not scan.failure:
            self._filer.file(Delivery(scan, "dicom", path, datetime.fromtimestamp(spool.received_at(path)).date()))
        path.unlink(missing_ok=True)

    def _admit(self, event: evt.Event) -> None:
        self._called_at = time.monotonic()
        address, called = event.assoc.requestor.address, event.assoc.requestor.primitive.called_ae_title.strip()
        if not is_allowed(self._connections, address):
            reason, why = _UNKNOWN_CALLER, words.SENDER_REFUSED
        elif called != self._connections.title:
            reason, why = _UNKNOWN_CALLED, words.TITLE_REFUSED
        else:
            return
        event.assoc.acse.send_reject(_PERMANENTLY, _BY_USER, reason)
        self._refuse(why.format(address=address, called=called, title=self._connections.title))
        event.assoc.kill()  # once the rejection has gone out

    def _limit(self, event: evt.Event) -> None:
        """An object that outgrows the limit is thrown away as it comes, so that it cannot fill the memory."""
        message = event.assoc.dimse.message
        if message and message.data_set and message.data_set.tell() > MAX_BYTES:
            self._oversized.add(event.assoc)
            message.data_set.seek(0)
            message.data_set.truncate()

    def _store(self, event: evt.Event) -> int:
        try:
            if event.assoc in self._oversized or event.request.DataSet.tell() > MAX_BYTES - _FILE_META_BYTES:
                self._oversized.discard(event.assoc)
                address = event.assoc.requestor.address
                raise ScreeningError(words.TOO_LARGE.format(address=address, megabytes=MAX_BYTES // 10**6))
            recording.check_kept()
            spool.put(self.register, event.encoded_dataset())
        except (ScreeningError, OSError) as error:
            cause = error.__cause__ or error
            self._refuse(words.CANNOT_STORE.format(cause=cause.strerror) if isinstance(cause, OSError) else str(error))
            return OUT_OF_RESOURCES
        self._refusal = ""
        self.wake.set()
        return SUCCESS

    def _refuse(self, why: str) -> None:
        self._refusal = why
        self.report(why)


def _name(path: Path) -> str:
    """No text of the sender's is in it, so nothing in it can be taken for a day or an eye."""
    received = datetime.fromtimestamp(spool.received_at(path))
    return f"received-{received:%Hh%Mm%S}-{received.microsecond // 1000:03}.dcm"
