"""Visits with chosen decisions, recorded as a batch records them."""

from datetime import date, timedelta
from uuid import uuid4

from screening.core.header import Header
from screening.core.reasons import Code, Reason
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile
from screening.register import Register, confirmations, recording

TB = "tuberculosis"


def ago(days):
    return str(date.today() - timedelta(days))


def made_up(person, day, decision="refer", *, task=TB, header=None, result=None, **details):
    """A film, whatever the task. `result` holds further fields of its result."""
    scored = {"cause": Reason(Code.BLURRED)} if decision == "cannot_assess" else {"probability": 0.4}
    fields = {"file": "a.dcm", "task": task, "decision": decision, "threshold": 0.4, "profile": "made-up"}
    results = {task: Result(**fields | scored | (result or {}))}
    file = VisitFile(name="a.dcm", digest=uuid4().hex, header=header or Header(), results=results)
    return Visit(person=person, kind="chest", day=day, files=(file,), **details)


def visit(person, day, decision="refer", *, route="batch", audited=False, **options):
    """Records it, and returns its number."""
    register = Register()
    (recorded,) = recording.record(register, [made_up(person, day, decision, **options)], route)
    register.update("visits", recorded.id, {"audited": audited})
    return recorded.id


def confirmed(visit_id):
    return confirmations.overall(confirmations.of_visit(Register(), visit_id))


def week(number, count, **shares):
    """Of made-up visits, starting on Monday 1 January 2024. `shares` counts the `refer`, `unfamiliar` and `blurred`."""
    day, made = str(date(2024, 1, 1) + timedelta(weeks=number)), []
    for n in range(count):
        decision = "refer" if n < shares.get("refer", 0) else "no_referral"
        decision = "cannot_assess" if count - n <= shares.get("blurred", 0) else decision
        result = {"unfamiliar": n < shares.get("unfamiliar", 0), "profile": shares.get("profile", "first")}
        made.append(made_up(f"{number}-{n}", day, decision, result=result))
    return made
