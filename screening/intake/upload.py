"""Images that an operator adds to a visit by hand."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from screening import settings
from screening.core import rule
from screening.core.header import Header, Side
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile
from screening.intake.listing import Owner
from screening.intake.people import by_day
from screening.intake.scoring import Job
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.register import Register, copies, erasure, visits

Wanted = Callable[[VisitFile, Result | None, Result], bool]  # whether a file's new result replaces its old


def patients(scans: Sequence[Scan]) -> list[Header]:
    """One header for each different patient that the files name."""
    found: list[Header] = []
    for scan in scans:
        if scan.header.patient_id and not any(rule.same_person(scan.header, other) for other in found):
            found.append(scan.header)
    return found


def is_theirs(visit: Visit, header: Header) -> bool:
    """Whether a header agrees with the visit's ID, and with the headers that the visit already has."""
    known = [Header(patient_id=visit.person), *(file.header for file in visit.files if not file.vouched_for)]
    return all(rule.same_person(header, other) for other in known)


def add(
    register: Register,
    visit: Visit,
    scans: Sequence[Scan],
    screeners: Sequence[Screener],
    *,
    side: Side = "",
    vouched_for: bool = False,
) -> list[Visit]:
    """Score and record them, each in the person's visit of its own day. Returns those visits, the latest last.

    `visit` is the open one. It need not be in the register yet.
    """
    job, today, chosen = Job(screeners, keep=partial(copies.keep, register)), date.today().isoformat(), settings.load()
    files = [
        replace(scored.file, stated_side=side, vouched_for=vouched_for)
        for scan in scans
        for scored in job.score(scan, age=visit.age)
        if not scored.file.is_clutter
    ]
    if not files:
        return []
    recorded = []
    with register.writing():
        for dated in by_day(visit.person, visit.kind, [(file, Owner(day=file.header.day)) for file in files]):
            day = dated.day or visit.day or today
            own = [replace(file, undated=not file.header.day and day != today) for file in dated.files]
            target = replace(visit, day=day, files=tuple(own))
            visit_id = visits.start(
                register, target, route="screen", operator=chosen.operator, audit_share=chosen.audit_share
            )
            for file in own:
                held = visits.load(register, visit_id)
                if not file.digest or all(file.digest != other.digest for other in held.files):
                    visits.add_file(register, visit_id, file, held.person)
                if vouched_for:
                    visits.log(register, visit_id, chosen.operator, "vouched_for", file=file.name)
            if not vouched_for and (details := _stated_details(dated)):
                register.update("visits", visit_id, details)
            recorded.append(visits.decide(register, visit_id))
    return recorded


def _stated_details(visit: Visit) -> dict[str, object]:
    """What a header says takes the place of what was typed, or taken from an earlier visit."""
    return {name: value for name in ("name", "birth_date", "sex", "age") if (value := getattr(visit, name))}


def score_again(
    register: Register,
    visit: Visit,
    screeners: Sequence[Screener],
    scan_of: Callable[[VisitFile], Scan | None],
    wanted: Wanted,
) -> Visit:
    """A file whose image can no longer be had keeps its results."""
    fresh = {
        file.id: [_result(file, scan_of(file), screener, visit.age) for screener in screeners] for file in visit.files
    }
    with register.writing():
        for file in visit.files:
            results = [new for new in fresh[file.id] if new and wanted(file, file.results.get(new.task), new)]
            visits.add_results(register, file.id, results)
        return visits.decide(register, visit.id)


def _result(file: VisitFile, scan: Scan | None, screener: Screener, age: float | None) -> Result | None:
    if scan:
        return screener.score(scan, age=age)
    causes = [result.cause for result in file.results.values() if result.cause and result.blocks]
    return screener.unassessed(file.name, causes[0]) if causes else None


def always(file: VisitFile, old: Result | None, new: Result) -> bool:
    return True


def if_missing(file: VisitFile, old: Result | None, new: Result) -> bool:
    return old is None


def if_age_matters(file: VisitFile, old: Result | None, new: Result) -> bool:
    return any(result and result.outside_ages for result in (old, new))


def finish(register: Register, visit_id: int) -> None:
    """When the operator moves on: a visit without files is dropped, and so is what the site does not keep."""
    chosen = settings.load()
    if chosen.keep_days == 0:  # their images of other days have made visits too
        own = "SELECT id FROM visits WHERE person = (SELECT person FROM visits WHERE id = ?)"
        erasure.erase_visits(register, [row[0] for row in register.query(own, (visit_id,))])
    elif not register.query("SELECT 1 FROM files WHERE visit = ?", (visit_id,)):
        erasure.erase_visits(register, [visit_id])
    elif not chosen.keep_images:
        erasure.erase_images(register, visit_id)
