"""DICOM objects that have been acknowledged and not yet recorded. Their names are ours, and give their order."""

import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from screening import home
from screening.core.errors import CannotAssess, ScreeningError
from screening.images import read_header
from screening.images.file import load
from screening.register.database import Register

_RESERVE = 100_000_000  # bytes that are left for recording what has been acknowledged
DISK_FULL = "The disk is full, so images are being refused. Make room, then send them again."


def folder(register: Register) -> Path:
    path = register.folder / "spool"
    path.mkdir(0o700, parents=True, exist_ok=True)
    return path


def put(register: Register, content: bytes) -> None:
    """When this returns, the object survives a power cut."""
    spool = folder(register)
    if shutil.disk_usage(spool).free < 2 * len(content) + _RESERVE:
        raise ScreeningError(DISK_FULL)
    home.write(spool / f"{time.time_ns()}-{secrets.token_hex(4)}.dcm", content)
    if os.name == "posix":  # where a file's name is on the disk only once its folder is
        handle = os.open(spool, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def waiting(register: Register) -> list[Path]:
    return sorted(folder(register).glob("*.dcm"))


def received_at(path: Path) -> float:
    return int(path.name.partition("-")[0]) / 1e9


def drop_unfinished(register: Register) -> None:
    """What a kill left half written was never acknowledged."""
    for path in folder(register).glob("*.tmp"):
        path.unlink()


def erase(register: Register, patient_id: str) -> int:
    erased = 0
    for path in waiting(register):
        with suppress(CannotAssess):  # it has just been recorded
            if read_header(load(path)).patient_id.casefold() == patient_id.casefold():
                path.unlink(missing_ok=True)
                erased += 1
    return erased
