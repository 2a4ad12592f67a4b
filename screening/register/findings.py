"""Readers' opinions of images. A finding stands beside the model's decision and never changes it."""

from collections.abc import Iterable
from typing import NamedTuple

from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.register import visits
from screening.register.database import Register, now
from screening.tasks import Task

SOMETHING_ELSE, UNREADABLE = "abnormal, something else", "unreadable"
LONGEST_NOTE = 2000


class Finding(NamedTuple):
    finding: str = ""
    reader: str = ""
    at: str = ""
    note: str = ""
    severity: int = -1


def choices(task: Task) -> list[str]:
    return [*task.classes, SOMETHING_ELSE, UNREADABLE]


def record(
    register: Register, digest: str, task: Task, finding: str, *, reader: str, note: str = "", at: str = ""
) -> None:
    """A blank finding withdraws the earlier one, which stays in the history."""
    if finding and finding not in choices(task):
        raise ScreeningError(f"'{finding}' is not a finding for {task.title}.")
    if len(note) > LONGEST_NOTE:
        raise ScreeningError(_("A note has at most {most} characters.").format(most=LONGEST_NOTE))
    well = [name for name in task.classes if name not in task.referable]
    by_severity = ["", *well, UNREADABLE, SOMETHING_ELSE, *task.referable]
    row = {
        "digest": digest,
        "task": task.name,
        "at": at or now(),
        "finding": finding,
        "refers": None if finding in ("", UNREADABLE) else finding in task.referable,
        "severity": by_severity.index(finding),
        "reader": reader,
        "note": note,
    }
    with register.writing() as connection:
        connection.execute("UPDATE findings SET current = 0 WHERE digest = ? AND task = ?", (digest, task.name))
        register.insert("findings", row)
        for (visit_id,) in register.query("SELECT DISTINCT visit FROM files WHERE digest = ?", (digest,)):
            register.update("visits", visit_id, {"read": visits.is_read(register, visits.load(register, visit_id))})


def of_image(register: Register, digest: str, task: str) -> Finding:
    found = register.query(
        f"SELECT {', '.join(Finding._fields)} FROM findings WHERE digest = ? AND task = ? AND current", (digest, task)
    )
    return Finding(*found[0]) if found else Finding()


def most_serious(findings: Iterable[Finding]) -> Finding:
    return max((finding for finding in findings if finding.finding), key=lambda f: f.severity, default=Finding())


def copy_all(source: Register, target: Register) -> None:
    with target.writing():
        for row in source.query("SELECT * FROM findings WHERE current"):
            target.insert("findings", dict(row))
