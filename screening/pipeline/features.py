"""The one cache of features, by image digest. It holds nothing that cannot be computed again."""

import json
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

import numpy as np

from screening import __version__, home
from screening.core.errors import CannotAssess
from screening.core.reasons import STOPPED, Reason
from screening.core.records import Kind
from screening.models.encoder import Encoded, Encoder
from screening.pipeline.gate import Sight, gate_for
from screening.pipeline.scan import Scan

_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS features (image TEXT, key TEXT, value BLOB, PRIMARY KEY (image, key));
"""


class FeatureCache:
    """`key` stands for all that lies between the image and the value. It may be used from several threads."""

    def __init__(self) -> None:
        self._path, self._lock = home.folder("cache") / "features.db", threading.Lock()
        try:
            self._open(str(self._path))
        except sqlite3.OperationalError:  # a store that cannot be written to costs only time
            self._open(":memory:")
        except sqlite3.DatabaseError:
            self._discard()

    def _open(self, name: str) -> None:
        self._database = sqlite3.connect(name, 60, isolation_level=None, check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def _discard(self) -> None:
        self._database.close()
        for path in self._path.parent.glob(f"{self._path.name}*"):
            path.unlink(missing_ok=True)
        self._open(str(self._path))

    def _run(self, statement: str, *values: object) -> list[tuple]:
        with self._lock:
            try:
                return self._database.execute(statement, values).fetchall()
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:
                self._discard()
                return []

    def get(self, image: str, key: str) -> bytes | None:
        found = self._run("SELECT value FROM features WHERE image = ? AND key = ?", image, key)
        return found[0][0] if found else None

    def put(self, image: str, key: str, value: bytes) -> None:
        with suppress(sqlite3.OperationalError):  # a full disk
            self._run("REPLACE INTO features VALUES (?, ?, ?)", image, key, value)

    def forget(self, images: Iterable[str]) -> None:
        """Leave no trace of these images."""
        for image in images:
            self._run("DELETE FROM features WHERE image = ?", image)
        self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()


class CachedScan(Scan):
    """Scores like any scan, and decodes nothing that the cache already knows. It has no heat map."""

    def __init__(self, scan: Scan, cache: FeatureCache) -> None:
        super().__init__(scan.file, overruled=scan.overruled)
        self.failure, self._cache = scan.failure, cache

    def encode(self, encoder: Encoder, kind: Kind, shrink: int | None) -> tuple[Sight, Encoded]:
        key = f"{__version__} {gate_for(kind).checksum} {encoder.fingerprint(shrink)} {self.overruled}"
        if stored := self._cache.get(self.digest, key):
            return _unpacked(stored)
        try:
            sight, encoded = super().encode(encoder, kind, shrink)
        except CannotAssess as error:
            if error.reason.code.effect is STOPPED:
                self._cache.put(self.digest, key, json.dumps({"stopped": error.reason.as_plain()}).encode() + b"\n")
            raise
        self._cache.put(self.digest, key, _packed(sight, encoded))
        return sight, encoded


def _packed(sight: Sight, encoded: Encoded) -> bytes:
    """A line of JSON, then the features."""
    fields = vars(sight) | {"appearance": sight.appearance.tolist(), "doubt": sight.doubt and sight.doubt.as_plain()}
    return json.dumps(fields).encode() + b"\n" + encoded.features.astype(np.float32).tobytes()


def _unpacked(stored: bytes) -> tuple[Sight, Encoded]:
    line, features = stored.split(b"\n", 1)
    fields = json.loads(line)
    if "stopped" in fields:
        reason = Reason.from_plain(fields["stopped"])
        raise CannotAssess(reason.code, **reason.values)  # type: ignore[arg-type]
    fields |= {
        "appearance": np.array(fields["appearance"], np.float32),
        "shows": tuple(fields["shows"]),
        "doubt": fields["doubt"] and Reason.from_plain(fields["doubt"]),
    }
    return Sight(**fields), Encoded(None, np.frombuffer(features, np.float32), None)  # type: ignore[arg-type]
