"""What release 0.1.0 kept about people: findings by folder, and the app's result files.

It knew a finding's folder only by a hash of its path, so a finding moves into the register when its image is met again.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from screening import home
from screening.core.visits import VisitFile
from screening.models.encoder import digest
from screening.register import findings
from screening.register.database import Register
from screening.tables.reading import Table, read_table
from screening.tables.writing import writing
from screening.tasks import Task


class Kept(NamedTuple):
    task: str
    folder_hash: str
    file: str
    version: str  # the file's size and time
    finding: str
    person: str
    read_at: str


def kept_findings() -> Iterator[Kept]:
    for path in sorted(home.folder("findings").glob("*.csv")):
        if path.name.endswith((".labels.csv", ".unfinished.csv")):
            continue
        task, _, folder_hash = path.stem.rpartition("-")
        saved = datetime.fromtimestamp(path.stat().st_mtime).astimezone().isoformat(timespec="seconds")
        for row in read_table(path, "finding").rows:
            file = row["file"].removeprefix("./")
            yield Kept(task, folder_hash, file, row["version"], row["finding"], row["person"], saved)


def adopt_findings(register: Register, files: Sequence[VisitFile], tasks: Sequence[Task]) -> None:
    """Of those of `files` that lie, unchanged, where they lay then."""
    by_name = defaultdict(list)
    for kept in kept_findings():
        by_name[kept.task, Path(kept.file).name].append(kept)
    for task in tasks:
        for file in files:
            for kept in by_name.get((task.name, file.name.rpartition("/")[2]), ()):
                is_new = _is_of(kept, Path(file.source)) and not findings.of_image(register, file.digest, task.name).at
                if is_new and kept.finding in findings.choices(task):
                    findings.record(register, file.digest, task, kept.finding, reader="", at=kept.read_at)


def _is_of(kept: Kept, path: Path) -> bool:
    folder = Path(*path.parts[: -len(Path(kept.file).parts)])
    if folder / kept.file != path or digest(str(folder))[:16] != kept.folder_hash or not path.exists():
        return False
    return kept.version == f"{path.stat().st_size} bytes at {path.stat().st_mtime:.0f}"


def erase_rows(patient_id: str) -> bool:
    """Returns whether any row was that person's."""
    paths = [*home.folder("findings").glob("*.csv"), *home.folder("results").glob("*.csv")]
    tables = {path: read_table(path, "person|file") for path in paths}
    found = False
    for path, table in tables.items():
        files = _files_of(patient_id, tables.get(path.with_suffix(".people.csv")))
        kept = [
            row for row in table.rows if row["person"].casefold() != patient_id.casefold() and row["file"] not in files
        ]
        if len(kept) < len(table.rows):
            found = True
            with writing(path, table.header) as write:
                for row in kept:
                    write({column: row[column] for column in table.header})
    return found


def _files_of(patient_id: str, people: Table | None) -> set[str]:
    rows = [row for row in people.rows if row["person"].casefold() == patient_id.casefold()] if people else []
    return {file for row in rows for file in row["files"].split("; ")}
