"""Reading a visit from the register, and recording its files, results and decisions."""

import contextlib
import json
import os
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from sqlite3 import Row
from typing import Any, Literal

from screening.core import rule
from screening.core.errors import ScreeningError
from screening.core.header import Header
from screening.core.language import _
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile
from screening.register.database import Register, now

Route = Literal["screen", "batch", "folder", "dicom"]
_DETAILS = ("name", "birth_date", "sex", "age", "only_eye")
_SIDES_AND_FLAGS = ("stated_side", "chosen_side", "undated", "dismissed", "vouched_for", "overruled")
_PRIORITY = {"refer": 4, "cannot_assess": 2, "no_referral": 0}


class NoSuchVisit(ScreeningError):
    def __init__(self) -> None:
        super().__init__(_("This visit is no longer in the register."))


def load(register: Register, visit_id: int) -> Visit:
    with register.reading():
        found = register.query(
            "SELECT visits.*, patient_id FROM visits JOIN people ON people.id = person WHERE visits.id = ?", (visit_id,)
        )
        if not found:
            raise NoSuchVisit
        files = register.query("SELECT * FROM files WHERE visit = ? AND NOT removed ORDER BY id", (visit_id,))
        results: dict[int, dict[str, Result]] = defaultdict(dict)
        for row in register.query(
            "SELECT file, task, result FROM results JOIN files ON files.id = file WHERE visit = ? AND current",
            (visit_id,),
        ):
            results[row["file"]][row["task"]] = Result.from_plain(json.loads(row["result"]))
    return Visit(
        person=found[0]["patient_id"],
        files=tuple(_file(row, results[row["id"]]) for row in files),
        **{name: found[0][name] for name in ("id", "kind", "day", *_DETAILS)},
    )


def load_all(register: Register, visit_ids: Iterable[int]) -> Iterator[Visit]:
    """Those that are still there."""
    for visit_id in visit_ids:
        with contextlib.suppress(NoSuchVisit):
            yield load(register, visit_id)


def _file(row: Row, results: dict[str, Result]) -> VisitFile:
    return VisitFile(
        header=Header(**json.loads(row["header"])),
        source=os.fsdecode(row["source"]),
        results=results,
        **{name: row[name] for name in ("id", "name", "digest", *_SIDES_AND_FLAGS)},
    )


def find(register: Register, person: str, kind: str, day: str) -> int | None:
    found = register.query(
        "SELECT visits.id FROM visits JOIN people ON people.id = person WHERE patient_id = ? AND kind = ? AND day = ?",
        (person, kind, day),
    )
    return found[0][0] if found else None


def start(register: Register, visit: Visit, *, route: Route, operator: str = "", audit_share: float = 0) -> int:
    """The person's visit of that kind and day, which is made, still without files, if there is none."""
    day = visit.day or date.today().isoformat()
    with register.writing():
        person = issued_id(register) if visit.anonymous else visit.person
        if existing := find(register, person, visit.kind, day):
            return existing
        headers = [file.header for file in visit.files]
        row = {
            "id": 1 + secrets.randbits(52),  # exact in a browser
            "person": person_row(register, person),
            "kind": visit.kind,
            "day": day,
            "recorded_at": now(),
            "route": route,
            "operator": next((header.operator for header in headers if header.operator), operator),
            "device": next((header.device for header in headers if header.device), ""),
            "audit_chance": audit_share,
            "audited": secrets.SystemRandom().random() < audit_share,
        }
        return register.insert("visits", row | {name: getattr(visit, name) for name in _DETAILS})


def person_row(register: Register, patient_id: str) -> int:
    found = register.query("SELECT id FROM people WHERE patient_id = ?", (patient_id,))
    return found[0][0] if found else register.insert("people", {"patient_id": patient_id})


def issued_id(register: Register) -> str:
    """For a person who has none. It is not a counter, which a restored backup would wind back."""
    while True:
        issued = f"S{date.today():%y%m%d}-{secrets.randbelow(10**6):06}"
        if not register.query("SELECT 1 FROM people WHERE patient_id = ?", (issued,)):
            return issued


def add_file(register: Register, visit_id: int, file: VisitFile, filed_under: str) -> None:
    """Call `decide` afterwards, in the same transaction."""
    row = {
        "visit": visit_id,
        "added_at": now(),
        "filed_under": filed_under,
        "source": os.fsencode(file.source),
        "header": json.dumps(vars(file.header)),
    }
    fields = {name: getattr(file, name) for name in ("name", "digest", *_SIDES_AND_FLAGS)}
    add_results(register, register.insert("files", row | fields), file.results.values())


def add_results(register: Register, file_id: int, results: Iterable[Result]) -> None:
    """They take over from the file's earlier ones. Call `decide` afterwards, in the same transaction."""
    with register.writing() as connection:
        for result in results:
            connection.execute("UPDATE results SET current = 0 WHERE file = ? AND task = ?", (file_id, result.task))
            stored = json.dumps(result.as_plain())
            register.insert("results", {"file": file_id, "task": result.task, "at": now(), "result": stored})


def decide(register: Register, visit_id: int) -> Visit:
    """Apply the rule to the visit as it now stands, and record each decision that has changed."""
    with register.writing() as connection:
        visit = load(register, visit_id)
        outcomes = rule.outcomes(visit)
        new = {task: _decision_row(outcome) for task, outcome in outcomes.items()}
        for old in register.query("SELECT * FROM decisions WHERE visit = ? AND current", (visit_id,)):
            if old["task"] in new and all(old[column] == value for column, value in new[old["task"]].items()):
                del new[old["task"]]
            else:
                connection.execute("UPDATE decisions SET current = 0 WHERE id = ?", (old["id"],))
        for task, row in new.items():
            register.insert("decisions", {"visit": visit_id, "task": task, "at": now()} | row)
        register.update("visits", visit_id, _summary(outcomes) | {"read": is_read(register, visit)})
    return visit


def _decision_row(outcome: rule.Outcome) -> dict[str, Any]:
    return {
        "decision": outcome.decision,
        "reason_code": outcome.reason.root.name.lower() if outcome.reason else "",
        "reason": json.dumps(outcome.reason.as_plain()) if outcome.reason else "",
        "probability": outcome.probability,
        "threshold": outcome.worst.threshold,
        "profile": outcome.worst.profile,
        "identity": outcome.worst.identity,
        "grade": "" if outcome.probability is None else outcome.worst.grade,
        "urgent": outcome.urgent,
        "unfamiliar": outcome.unfamiliar,
    }


def _summary(outcomes: Mapping[str, rule.Outcome]) -> dict[str, Any]:
    """Urgent referrals come first, then the others, then what could not be assessed, each by falling score."""
    if not outcomes:
        return {"overall": None, "priority": None}
    overall = rule.overall(outcomes.values())
    highest = max(outcome.probability or 0 for outcome in outcomes.values() if outcome.decision == overall)
    urgent = any(outcome.urgent for outcome in outcomes.values())
    return {"overall": overall, "priority": _PRIORITY[overall] + 2 * urgent + highest}


def is_read(register: Register, visit: Visit) -> bool:
    """Whether a reader has given a finding on each assessed image, or on any image if none was assessed."""
    query = "SELECT 1 FROM findings WHERE digest = ? AND current AND finding != ''"
    read = {file.id: bool(register.query(query, (file.digest,))) for file in visit.files}
    assessed = [file for file in visit.files if file.was_assessed]
    return all(read[file.id] for file in assessed) if assessed else any(read.values())


def log(register: Register, visit_id: int, operator: str, event: str, **details: object) -> None:
    row = {"visit": visit_id, "at": now(), "operator": operator, "event": event, "details": json.dumps(details)}
    register.insert("history", row)


def history(register: Register, visit_id: int) -> list[dict[str, Any]]:
    """What operators changed, and each decision, oldest first."""
    events = register.query(
        "SELECT at, 0 AS turn, id, operator, event, details FROM history WHERE visit = :visit UNION ALL "
        "SELECT at, 1, id, '', 'decided', json_object('task', task, 'decision', decision, 'profile', profile) "
        "FROM decisions WHERE visit = :visit ORDER BY at, turn, id",
        {"visit": visit_id},
    )
    return [dict(event) | json.loads(event["details"]) for event in events]
