"""A cache of a folder's results, filled as they are made, so that a rerun scores only what is left or changed."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from screening import home
from screening.core.results import Result
from screening.models.encoder import digest


class Journal:
    """A key stands for all that decides a result. The journal holds nothing from any header."""

    def __init__(self, folder: Path) -> None:
        self.path = home.folder("journals") / f"{digest(str(folder.resolve()))[:24]}.sqlite"
        try:
            self._earlier = self._open()
        except sqlite3.DatabaseError:  # damaged: score the files again
            self.discard()
            self._earlier = self._open()

    def _open(self) -> dict[str, str]:
        self.path.touch(0o600)
        self._store = sqlite3.connect(self.path, timeout=30, isolation_level=None)
        self._store.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
            "CREATE TABLE IF NOT EXISTS scored (key TEXT PRIMARY KEY, results TEXT)"
        )
        if self._store.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
        return dict(self._store.execute("SELECT key, results FROM scored"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def get(self, key: str) -> list[Result]:
        """From an earlier run. It may be called from any thread."""
        try:
            return [Result.from_plain(fields) for fields in json.loads(self._earlier.get(key, "[]"))]
        except (ValueError, TypeError, KeyError):
            return []

    def put(self, key: str, results: Sequence[Result]) -> None:
        self._store.execute("REPLACE INTO scored VALUES (?, ?)", (key, json.dumps([r.as_plain() for r in results])))

    def discard(self) -> None:
        self._store.close()
        for path in self.path.parent.glob(f"{self.path.name}*"):
            path.unlink()
