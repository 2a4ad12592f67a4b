"""A reader's own findings for a folder."""

import csv
from pathlib import Path

from filelock import FileLock

from screening import home
from screening.models.encoder import digest
from screening.tables import writing as sheets


def _record_file(folder: Path, task: str) -> Path:
    return home.folder("findings") / f"{task}-{digest(str(folder.resolve()))[:16]}.csv"


def _version(path: Path) -> str:
    """Tomorrow's card or disc may hold somebody else under the same name."""
    return f"{path.stat().st_size} bytes at {path.stat().st_mtime:.0f}" if path.exists() else ""


def _rows(folder: Path, task: str) -> list[dict[str, str]]:
    if not (path := _record_file(folder, task)).exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row | {"file": row["file"].removeprefix("./")} for row in csv.DictReader(file)]


def current(folder: Path, task: str) -> dict[str, dict[str, str]]:
    """By file, the findings for the images that are there now."""
    return {row["file"]: row for row in _rows(folder, task) if row["version"] == _version(folder / row["file"])}


def record(folder: Path, task: str, file: str, finding: str, person: str = "") -> None:
    """Save at once. A blank finding removes the earlier one."""
    path = _record_file(folder, task)
    new = {"file": file, "finding": finding, "person": person, "version": _version(folder / file)}
    with FileLock(path.with_suffix(".lock")):
        kept = [row for row in _rows(folder, task) if (row["file"], row["version"]) != (file, new["version"])]
        with sheets.writing(path, list(new)) as write:
            for row in [*kept, new] if finding else kept:
                write(row)


def table(folder: Path, task: str) -> Path | None:
    """The current findings as a label table, if there are any."""
    if not (rows := current(folder, task)):
        return None
    path = _record_file(folder, task).with_suffix(".labels.csv")
    with sheets.writing(path, ("file", "finding", "person")) as write:
        for row in rows.values():
            write(row)
    return path
