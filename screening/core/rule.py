"""The one rule that decides a visit, whichever way its images arrived."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from screening.core import ages
from screening.core.header import Header, Side
from screening.core.reasons import Code, Reason
from screening.core.results import Decision, Result
from screening.core.visits import Visit, VisitFile


@dataclass(frozen=True)
class Outcome:
    """A visit's decision for one task."""

    decision: Decision
    reason: Reason | None
    worst: Result  # of the image with the highest score, which also names the profile and threshold
    urgent: bool = False
    unfamiliar: bool = False

    @property
    def probability(self) -> float | None:
        return None if self.decision == "cannot_assess" else self.worst.probability


def decide(visit: Visit, task: str) -> Outcome:
    """The first condition that applies decides, as in the manual's table."""
    files = sorted(visit.files, key=lambda file: (file.name, file.digest))  # so that their order never matters
    results = [file.results[task] for file in files if task in file.results]
    mixed = _different_people(files)

    def outcome(decision: Decision, reason: Reason | None = None) -> Outcome:
        worst = max(results, key=lambda result: (result.decision == "refer", result.probability or 0))
        urgent = any(result.urgent for result in results)
        return Outcome(decision, reason, worst, urgent, any(result.unfamiliar for result in results))

    if any(result.decision == "refer" for result in results):
        return outcome("refer", mixed)
    if unread := _unread_file(files, task):
        return outcome("cannot_assess", unread)
    if mixed:
        return outcome("cannot_assess", mixed)
    if wrong_age := _wrong_age(visit, results):
        return outcome("cannot_assess", wrong_age)
    if visit.kind == "chest" and not any(_clears(file, task) for file in files):
        return outcome("cannot_assess", _why_none(files, task) or Reason(Code.NO_IMAGE))
    if visit.kind == "fundus" and (missing := _missing_eyes(files, task, visit.only_eye)):
        return outcome("cannot_assess", _what_to_take(files, task, missing))
    return outcome("no_referral")


def outcomes(visit: Visit) -> dict[str, Outcome]:
    return {task: decide(visit, task) for task in visit.tasks}


def overall(by_task: Iterable[Outcome]) -> Decision:
    decisions = [outcome.decision for outcome in by_task]
    if "refer" in decisions:
        return "refer"
    if "cannot_assess" in decisions or not decisions:
        return "cannot_assess"
    return "no_referral"


def same_person(one: Header, other: Header) -> bool:
    """Unless something that both headers state differs."""

    def agree(first: str, second: str) -> bool:
        return not first or not second or first.casefold() == second.casefold()

    first_name, second_name = (re.sub(r"[\W_]", "", header.patient_name) for header in (one, other))
    return (
        agree(one.patient_id, other.patient_id)
        and agree(one.birth_date, other.birth_date)
        and agree(first_name, second_name)
    )


def _different_people(files: list[VisitFile]) -> Reason | None:
    stated = [file for file in files if file.header.patient_id and not file.vouched_for]
    for position, one in enumerate(stated):
        for other in stated[:position]:
            if not same_person(one.header, other.header):
                return Reason(Code.DIFFERENT_PEOPLE, {"file": other.name, "other": one.name})
    return None


def _unread_file(files: list[VisitFile], task: str) -> Reason | None:
    for file in files:
        if task not in file.results and not file.dismissed:
            return _about(file, Reason(Code.NOT_SCORED))
        if task in file.results and file.results[task].blocks and not file.dismissed:
            return _about(file, file.results[task].cause)
    return None


def _wrong_age(visit: Visit, results: list[Result]) -> Reason | None:
    """The age may have become known after an image was scored."""
    reasons = (ages.outside(visit.age, result.min_age, result.max_age) for result in results)
    return next((reason for reason in reasons if reason), None)


def _clears(file: VisitFile, task: str) -> bool:
    result = file.results.get(task)
    return bool(result and result.decision == "no_referral" and not result.out_of_view and not file.undated)


def _missing_eyes(files: list[VisitFile], task: str, only_eye: Side) -> list[Side]:
    left = {file.digest for file in files if file.side == "left" and _clears(file, task)}
    right = {file.digest for file in files if file.side == "right" and _clears(file, task)}
    # One picture under two names is an image of neither eye.
    seen: dict[Side, bool] = {
        "left": any(digest not in right for digest in left),
        "right": any(digest not in left for digest in right),
    }
    return [side for side in seen if not seen[side] and only_eye in ("", side)]


def _what_to_take(files: list[VisitFile], task: str, missing: list[Side]) -> Reason:
    if unplaced := [file for file in files if not file.side and _clears(file, task)]:
        return Reason(Code.SIDE_UNKNOWN, {"file": unplaced[0].name})
    code = Code.NO_EYE if len(missing) == 2 else Code.NO_LEFT_EYE if missing == ["left"] else Code.NO_RIGHT_EYE
    why = _why_none([file for file in files if file.side in (*missing, "")], task)
    return Reason(code, {"why": why or Reason(Code.TAKE_ONE)})


def _why_none(files: list[VisitFile], task: str) -> Reason | None:
    """What is wrong with the images that there are."""
    for file in files:
        result = file.results.get(task)
        if not result or file.dismissed or result.decision == "skipped":
            continue
        if result.cause:
            return _about(file, result.cause)
        if result.out_of_view:
            return _about(file, Reason(Code.NO_MACULA if result.out_of_view == "macula" else Code.NO_DISC))
        if file.undated:
            return _about(file, Reason(Code.UNDATED))
    return None


def _about(file: VisitFile, why: Reason | None) -> Reason | None:
    return Reason(Code.ABOUT_FILE, {"file": file.name, "why": why}) if file.name and why else why
