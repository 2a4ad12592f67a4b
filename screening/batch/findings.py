"""A reader's own findings for a folder, kept as a label table that calibration accepts."""

import csv
from pathlib import Path

from filelock import FileLock

from screening import home
from screening.batch import sheets
from screening.encoding.encoder import digest

_COLUMNS = ("file", "finding", "person")


def table(folder: Path, task: str) -> Path:
    return home.folder("findings") / f"{task}-{digest(str(folder.resolve()))[:16]}.csv"


def _rows(path: Path) -> dict[str, dict[str, str]]:
    if not path.exists():
        return {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["file"].removeprefix("./"): row for row in csv.DictReader(file)}


def recorded(folder: Path, task: str) -> dict[str, str]:
    return {file: row["finding"] for file, row in _rows(table(folder, task)).items()}


def record(folder: Path, task: str, file: str, finding: str, person: str = "") -> None:
    """Save at once. A blank finding removes the earlier one."""
    path = table(folder, task)
    with FileLock(path.with_suffix(".lock")):
        rows = _rows(path) | {file: {"file": file, "finding": finding, "person": person}}
        with sheets.writing(path, _COLUMNS) as write:
            for row in rows.values():
                if row["finding"]:
                    write(row)
