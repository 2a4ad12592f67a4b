"""Recording visits that arrive whole, from a folder or a device. The same file twice changes nothing."""

import os
from collections.abc import Sequence
from dataclasses import replace

from screening import settings
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.reasons import Code
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile
from screening.register import visits
from screening.register.database import Register

_AT_ONCE = 200  # visits in one transaction, during which other writers wait
_OUR_FAULT = (Code.MODEL_FAILED, Code.NOT_A_NUMBER)


def check_kept() -> None:
    if settings.load().keep_days == 0:
        raise ScreeningError(_("The register is set to keep nothing. Change that in the settings to record visits."))


def record(register: Register, arrived: Sequence[Visit], route: visits.Route) -> list[Visit]:
    """Returns the visits as they now stand, with any files that they already had."""
    audit_share, recorded = settings.load().audit_share, {}
    for first in range(0, len(arrived), _AT_ONCE):
        with register.writing():
            for visit in arrived[first : first + _AT_ONCE]:
                for visit_id in _file_away(register, visit, route, audit_share):
                    recorded[visit_id] = visits.decide(register, visit_id)
    return list(recorded.values())


def _file_away(register: Register, visit: Visit, route: visits.Route, audit_share: float) -> list[int]:
    """A file stays in the visit where it was first recorded: last year's undated photographs do not join today's."""
    filed_under = "" if visit.anonymous else visit.person
    touched, new = [], []
    for file in visit.files:
        if known := _known(register, visit, file, filed_under):
            _score_again(register, file, *known)
            touched.append(known[0])
        else:
            new.append(file)
    if new:
        visit_id = visits.start(register, replace(visit, files=tuple(new)), route=route, audit_share=audit_share)
        _drop_unread_copies(register, visit_id, new)
        for file in new:
            visits.add_file(register, visit_id, file, filed_under)
        touched.append(visit_id)
    return list(dict.fromkeys(touched))


def _known(register: Register, visit: Visit, file: VisitFile, filed_under: str) -> tuple[int, int] | None:
    """The visit and the row that hold this file already."""
    found = register.query(
        "SELECT visit, files.id FROM files JOIN visits ON visits.id = visit "
        "WHERE digest = :digest AND filed_under = :person AND kind = :kind AND :day IN ('', day) "
        "AND (digest != '' OR source = :source) ORDER BY day DESC",
        {
            "digest": file.digest,
            "person": os.fsencode(filed_under).decode(errors="backslashreplace"),
            "kind": visit.kind,
            "day": "" if file.undated else visit.day,
            "source": os.fsencode(file.source),
        },
    )
    return (found[0][0], found[0][1]) if found else None


def _score_again(register: Register, file: VisitFile, visit_id: int, file_id: int) -> None:
    for held in visits.load(register, visit_id).files:
        if held.id == file_id:
            results = [new for task, new in file.results.items() if _takes_over(new, held.results.get(task))]
            visits.add_results(register, file_id, results)


def _takes_over(new: Result, old: Result | None) -> bool:
    """The person was told the recorded result, so a later profile may add a referral but not withdraw one."""
    if old is None or (old.cause and old.cause.code in _OUR_FAULT):
        return True
    return new.decision == "refer" and old.decision != "refer"


def _drop_unread_copies(register: Register, visit_id: int, new: list[VisitFile]) -> None:
    """A damaged or absent file that has been copied again, to the same place, no longer blocks its visit."""
    places = {file.source for file in new if file.source}
    for held in visits.load(register, visit_id).files:
        if held.source in places and held.is_unread:
            register.update("files", held.id, {"removed": True})
            visits.log(register, visit_id, "", "copied_again", file=held.name)
