"""A batch's two CSV files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from screening import home
from screening.core import rule
from screening.core.errors import ScreeningError
from screening.core.results import COLUMNS
from screening.core.visits import Visit
from screening.models.encoder import digest
from screening.tables import writing

_PERSON = ("person", "decision", "probability", "threshold", "reason", "profile", "task", "images", "files")
_IDENTITY = ("name", "birth_date")
_VISIT = ("date", "overall", "urgent", "unfamiliar")


def people_columns(identify: bool) -> tuple[str, ...]:
    return _PERSON + _IDENTITY + _VISIT if identify else _PERSON + _VISIT


def people_file(out: Path) -> Path:
    return out.with_suffix(".people.csv")


def _outdated(out: Path) -> Path:
    return out.with_suffix(".people.outdated.csv")


def all_files(out: Path) -> list[Path]:
    return [out, writing.unfinished(out), people_file(out), writing.unfinished(people_file(out)), _outdated(out)]


@contextmanager
def claimed(out: Path, *, people: bool, overwrite: bool) -> Iterator[None]:
    """Keeps other runs from these files, and sets aside an earlier CSV by person, which would pass for this run's."""
    from filelock import FileLock, Timeout

    if out.exists() and not out.is_file():
        raise ScreeningError(f"{out} is not an ordinary file. Name a CSV file to write.")
    try:
        lock = FileLock(home.folder("locks") / f"{digest(str(out.resolve()))[:24]}.lock", mode=0o600).acquire(timeout=0)
    except Timeout as error:
        raise ScreeningError(f"Another batch is writing {out} now. Wait for it, or name another file.") from error
    with lock:
        earlier = people_file(out).exists()
        replaced = all_files(out)[: 4 if people else 2] + [_outdated(out)] * earlier
        if not overwrite:
            for path in replaced:
                writing.check_ours(path, COLUMNS, people_columns(False), people_columns(True))
        if earlier:
            try:
                people_file(out).replace(_outdated(out))
            except OSError as error:
                raise home.unwritable(people_file(out), error) from error
        yield
        if earlier and people:
            _outdated(out).unlink()


def visit_rows(visit: Visit) -> Iterator[dict[str, Any]]:
    """One for each task."""
    outcomes = rule.outcomes(visit)
    files = [file.name for file in visit.files if file.name]
    for task, outcome in outcomes.items():
        yield {
            "person": visit.person,
            "decision": outcome.decision,
            "probability": outcome.probability,
            "threshold": outcome.worst.threshold,
            "reason": str(outcome.reason or ""),
            "profile": outcome.worst.profile,
            "task": task,
            "images": len(files),
            "files": "; ".join(files),
            "name": visit.name,
            "birth_date": visit.birth_date,
            "date": visit.day,
            "overall": rule.overall(outcomes.values()),
            "urgent": outcome.urgent,
            "unfamiliar": outcome.unfamiliar,
        }
