"""A backup is one ZIP file: the register, its images, and the site's profiles, tasks and settings."""

import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path, PurePosixPath

from screening import home
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.register import copies
from screening.register.database import Damaged, Register, explained, migrate

_DATABASE = "register.sqlite"
_SITE_FOLDERS = ("profiles", "tasks", "settings")


def back_up(register: Register, out: Path) -> int:
    """It may be made while visits are being recorded. Returns how many visits it holds."""
    with tempfile.TemporaryDirectory(dir=register.folder) as scratch, home.replacing(out) as file:
        snapshot = Path(scratch) / _DATABASE
        with explained(), closing(sqlite3.connect(snapshot)) as copy:
            register.connection().backup(copy)
            _check(copy)
            (count,) = copy.execute("SELECT count(*) FROM visits WHERE overall IS NOT NULL").fetchone()
            digests = [row[0] for row in copy.execute("SELECT DISTINCT digest FROM files WHERE digest != ''")]
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            archive.write(snapshot, _DATABASE, zipfile.ZIP_DEFLATED, 1)
            for path in (copies.place(register, digest) for digest in digests):
                if path.exists():
                    archive.write(path, f"images/{path.name}")
            for name in _SITE_FOLDERS:
                for path in [*home.folder(name).glob("*.json"), *home.folder(name).glob("*.toml")]:
                    archive.write(path, f"{name}/{path.name}")
    return count


def restore(register: Register, backup: Path) -> Path | None:
    """Put a backup in the register's place. Returns the file, beside it, into which the register was saved first."""
    with tempfile.TemporaryDirectory(dir=register.folder) as scratch:
        try:
            with (
                zipfile.ZipFile(backup) as archive,
                closing(sqlite3.connect(archive.extract(_DATABASE, scratch))) as copy,
            ):
                _check(copy)
                migrate(copy)
                aside = _set_aside(register, backup)
                _unpack_files(register, archive)
                with explained():
                    copy.backup(register.connection())
        except (zipfile.BadZipFile, KeyError, sqlite3.DatabaseError) as error:
            raise ScreeningError(
                _("{file} is damaged, or is not a backup of the register.").format(file=backup.name)
            ) from error
    return aside


def _check(connection: sqlite3.Connection) -> None:
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok" or not connection.execute("PRAGMA user_version").fetchone()[0]:
        raise sqlite3.DatabaseError("it fails its check")


def _set_aside(register: Register, backup: Path) -> Path | None:
    aside = backup.with_name(f"before-restore-{datetime.now():%Y-%m-%d-%H%M%S}.zip")
    try:
        if not register.query("SELECT 1 FROM visits UNION ALL SELECT 1 FROM findings LIMIT 1"):
            return None
        back_up(register, aside)
    except Damaged:  # its files are saved as they are, for whoever can mend them
        register.close()
        with home.replacing(aside) as file, zipfile.ZipFile(file, "w") as archive:
            for path in [*register.folder.glob(f"{_DATABASE}*"), *register.folder.glob("images/*/*")]:
                archive.write(path, f"damaged/{path.name}")
        for path in register.folder.glob(f"{_DATABASE}*"):
            path.unlink()
    return aside


def _unpack_files(register: Register, archive: zipfile.ZipFile) -> None:
    """A profile, task or setting that this computer already has stays as it is."""
    for name in map(PurePosixPath, archive.namelist()):
        folder = str(name.parent)
        if not name.stem.replace("-", "").replace("_", "").isalnum() or folder not in ("images", *_SITE_FOLDERS):
            continue
        path = copies.place(register, name.name) if folder == "images" else home.folder(folder) / name.name
        if not path.exists():
            with archive.open(str(name)) as member, home.replacing(path) as file:
                shutil.copyfileobj(member, file)
