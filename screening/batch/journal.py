"""Finished results, kept as they are made, so that a run can resume and a rerun skips unchanged files."""

import json
import sqlite3
from dataclasses import asdict
from pathlib import Path
from typing import Self

from screening import home
from screening.core.header import Header
from screening.core.results import Result
from screening.models.encoder import digest


def stamp(path: Path) -> str:
    """Changes when the file does; blank if it cannot be told."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Journal:
    """One SQLite file for each folder, in the user's store. Rows are keyed by all that decides them."""

    def __init__(self, folder: Path) -> None:
        path = home.folder("journals") / f"{digest(str(folder.resolve()))[:24]}.sqlite"
        try:
            self._open(path)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:  # damaged beyond SQLite's own recovery: score the files again
            self._store.close()
            path.unlink()
            self._open(path)

    def _open(self, path: Path) -> None:
        path.touch(0o600)
        self._store = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._store.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE IF NOT EXISTS results "
            "(identity TEXT, file TEXT, stamp TEXT, result TEXT, PRIMARY KEY (identity, file))"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def get(self, identity: str, file: str, stamp: str) -> Result | None:
        query = "SELECT result FROM results WHERE identity = ? AND file = ? AND stamp = ?"
        if not (row := self._store.execute(query, (identity, ascii(file), stamp)).fetchone()):
            return None
        fields = json.loads(row[0])
        return Result(**fields | {"header": Header(**fields["header"])})

    def put(self, identity: str, stamp: str, result: Result) -> None:
        row = (identity, ascii(result.file), stamp, json.dumps(asdict(result)))
        self._store.execute("REPLACE INTO results VALUES (?, ?, ?, ?)", row)
