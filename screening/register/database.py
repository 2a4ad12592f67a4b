"""The register's SQLite file: opening, migrating and writing it safely."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from screening import home
from screening.core.errors import ScreeningError
from screening.core.language import _

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"), key=lambda path: int(path.stem))
_PATIENCE_S = 60  # for another writer to finish


class Damaged(ScreeningError):
    pass


class Register:
    """It may be shared among threads, and several processes may write at once."""

    def __init__(self, folder: Path | None = None) -> None:
        """By default, the user's own."""
        self.folder = folder or home.folder("register")
        self.path = self.folder / "register.sqlite"
        self._threads = threading.local()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read inside sees one state of the register."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk when the block ends. Inside another such block, it is part of that one."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def query(self, statement: str, parameters: Any = ()) -> list[sqlite3.Row]:
        with self.reading() as connection:
            return connection.execute(statement, parameters).fetchall()

    def insert(self, table: str, row: Mapping[str, Any]) -> int:
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        with self.writing() as connection:
            return connection.execute(statement, [storable(value) for value in row.values()]).lastrowid or 0

    def update(self, table: str, row_id: int, changes: Mapping[str, Any]) -> None:
        statement = f"UPDATE {table} SET {', '.join(f'{column} = ?' for column in changes)} WHERE id = ?"
        with self.writing() as connection:
            connection.execute(statement, [*map(storable, changes.values()), row_id])

    def connection(self) -> sqlite3.Connection:
        """This thread's own."""
        if not hasattr(self._threads, "connection"):
            with explained():
                self._threads.connection = self._connect()
        return self._threads.connection

    def close(self) -> None:
        if connection := vars(self._threads).pop("connection", None):
            connection.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        connection = self.connection()
        if connection.in_transaction:
            yield connection
            return
        with explained(), connection:
            connection.execute(begin)
            yield connection

    def _connect(self) -> sqlite3.Connection:
        from filelock import FileLock

        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / "opening.lock", mode=0o600):
            if self.path.exists() and not self.path.stat().st_size and (self.folder / "images").exists():
                raise sqlite3.DatabaseError("its file is empty")
            if not self.path.exists():
                self.path.touch(0o600)
            connection = sqlite3.connect(self.path, _PATIENCE_S, isolation_level=None)
            connection.row_factory = sqlite3.Row
            try:
                connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; "
                    "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
                )
                migrate(connection)
            except BaseException:
                connection.close()
                raise
        return connection


def migrate(connection: sqlite3.Connection) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise ScreeningError(_("This register was written by a newer release. Upgrade screening to open it."))
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(f"BEGIN; {script.read_text(encoding='utf-8')}; PRAGMA user_version = {number}; COMMIT")


@contextmanager
def explained() -> Iterator[None]:
    """SQLite's failures, in the user's words."""
    try:
        yield
    except (sqlite3.OperationalError, PermissionError) as error:
        raise ScreeningError(
            _(
                "The register cannot be used ({cause}), so this step was not recorded. What was recorded "
                "before is safe. Check that the disk has room and may be written to, and try again."
            ).format(cause=error)
        ) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # its subclasses are faults of ours
            raise
        raise Damaged(
            _("The register is damaged ({cause}). It has been left as it is. Restore a backup.").format(cause=error)
        ) from error


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def storable(value: Any) -> Any:
    """A file's name need not be valid Unicode, but SQLite's text must."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
