"""Recording visits that arrive whole, from a folder or a device. The same file twice changes nothing."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from screening import settings
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.reasons import Code
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile
from screening.register import visits
from screening.register.database import Register, storable

_AT_ONCE = 200  # visits in one transaction, during which other writers wait
_OUR_FAULT = (Code.MODEL_FAILED, Code.NOT_A_NUMBER)


def check_kept() -> None:
    if settings.load().keep_days == 0:
        raise ScreeningError(_("The register is set to keep nothing. Change that in the settings to record visits."))


def record(register: Register, arrived: Sequence[Visit], route: visits.Route) -> list[Visit]:
    """Returns the visits as they now stand, with any files that they already had."""
    audit_share, recorded = settings.load().audit_share, dict[int, Visit]()
    for first in range(0, len(arrived), _AT_ONCE):
        with register.writing():
            for visit in arrived[first : first + _AT_ONCE]:
                touched, left = _file_away(register, visit, route, audit_share)
                for visit_id in (*left, *touched):
                    decided = visits.decide(register, visit_id)
                    if visit_id in touched or visit_id in recorded:
                        recorded[visit_id] = decided
    return [visit for visit in recorded.values() if visit.files]


def _file_away(
    register: Register, visit: Visit, route: visits.Route, audit_share: float
) -> tuple[list[int], list[int]]:
    """Returns the visits that hold its files, and those that have lost one to it.

    A file stays in its person's visit where it was first recorded: last year's undated photographs do not join today's.
    """
    touched, left, new = [], [], []
    for file in visit.files:
        if known := _known(register, visit, file):
            _score_again(register, visit, file, *known)
            touched.append(known[0])
        else:
            left += _take_from_others(register, visit, file)
            new.append(file)
    if new:
        visit_id = visits.start(register, replace(visit, files=tuple(new)), route=route, audit_share=audit_share)
        for held in visits.load(register, visit_id).files:
            if any(_makes_good(file, held) for file in new):
                register.update("files", held.id, {"removed": True})
                visits.log(register, visit_id, "", "copied_again", file=held.name)
        for file in new:
            visits.add_file(register, visit_id, file, "" if visit.anonymous else visit.person)
        touched.append(visit_id)
    touched = list(dict.fromkeys(touched))
    if visit.age is not None and len(touched) == 1:
        _take_age(register, touched[0], visit.age)
    return touched, left


def _known(register: Register, visit: Visit, file: VisitFile) -> tuple[int, int] | None:
    """The visit and the row that hold this file already. One that is now nobody's stays whose it was."""
    found = register.query(
        "SELECT visit, files.id FROM files JOIN visits ON visits.id = visit JOIN people ON people.id = visits.person "
        "WHERE digest = :digest AND kind = :kind AND :day IN ('', day) "
        "AND (filed_under = :person OR patient_id = :person OR (:person = '' AND source = :source AND source != x'')) "
        "AND (digest != '' OR (source = :source AND NOT removed)) AND NOT moved ORDER BY day DESC",
        {
            "digest": file.digest,
            "person": "" if visit.anonymous else storable(visit.person),
            "kind": visit.kind,
            "day": "" if file.undated else visit.day,
            "source": os.fsencode(file.source),
        },
    )
    return (found[0][0], found[0][1]) if found else None


def _take_from_others(register: Register, visit: Visit, file: VisitFile) -> list[int]:
    """When a table has been corrected, the very same file must not stay in the visit of whom it named before."""
    held = register.query(
        "SELECT visit, files.id FROM files JOIN visits ON visits.id = visit "
        "WHERE digest = ? AND digest != '' AND source = ? AND source != x'' AND files.name = ? AND kind = ? "
        "AND NOT removed",
        (file.digest, os.fsencode(file.source), storable(file.name), visit.kind),
    )
    for visit_id, file_id in held:
        register.update("files", file_id, {"removed": True, "moved": True})
        visits.log(register, visit_id, "", "removed", file=file.name)
    return [visit_id for visit_id, file_id in held]


def _take_age(register: Register, visit_id: int, age: float) -> None:
    (before,) = register.query("SELECT age FROM visits WHERE id = ?", (visit_id,))[0]
    if before != age:
        register.update("visits", visit_id, {"age": age})
        visits.log(register, visit_id, "", "age", before=before, after=age)


def _score_again(register: Register, arrived: Visit, file: VisitFile, visit_id: int, file_id: int) -> None:
    for held in visits.load(register, visit_id).files:
        if held.id == file_id:
            new = [
                result for task, result in file.results.items() if _takes_over(arrived, result, held.results.get(task))
            ]
            visits.add_results(register, file_id, new)


def _takes_over(arrived: Visit, new: Result, old: Result | None) -> bool:
    """The person was told the recorded result, so a later profile may add a referral but not withdraw one."""
    if old is None or (old.cause and old.cause.code in _OUR_FAULT):
        return True
    if old.outside_ages and not new.outside_ages:
        return arrived.age is not None  # it has been corrected
    return new.decision == "refer" and old.decision != "refer"


def _makes_good(file: VisitFile, held: VisitFile) -> bool:
    """Whether a new file is the one that was absent, or a damaged one copied again to the same place."""
    if not (held.is_unread and file.digest):
        return False
    codes = [result.cause.code for result in held.results.values() if result.cause]
    if Code.LISTED_WITHOUT_FILE in codes:
        return file.vouched_for  # by a table
    if Code.LISTED_BUT_ABSENT in codes:
        return _stem(held.name) == _stem(file.name)
    same_place = bool(file.source) and file.source == held.source
    return same_place and _member(held) in ("", _member(file))


def _stem(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).stem.casefold().lstrip("0")


def _member(file: VisitFile) -> str:
    """Its name within its archive. Blank for a file that is in none."""
    return f"/{file.name}".partition(f"/{Path(file.source).name}/")[2]
