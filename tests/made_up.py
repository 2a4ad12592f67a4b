"""Files with made-up results, for tests that need no model."""

import hashlib

from screening.core.header import Header
from screening.core.reasons import Code, Reason
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile

TB, DR = "tuberculosis", "diabetic-retinopathy"
KINDS = {
    "sick": {"decision": "refer", "probability": 0.9, "grade": "tuberculosis"},
    "well": {"decision": "no_referral", "probability": 0.1, "grade": "normal"},
    "off centre": {"decision": "no_referral", "probability": 0.1, "out_of_view": "macula"},
    "blurred": {"decision": "cannot_assess", "cause": Reason(Code.BLURRED)},
    "unread": {"decision": "cannot_assess", "cause": Reason(Code.UNOPENABLE, {"cause": "gone"})},
    "clutter": {"decision": "skipped", "cause": Reason(Code.NOT_AN_IMAGE)},
}


def result(name, kind, task=TB, **fields):
    return Result(file=name, task=task, threshold=0.5, profile="made-up@0", **KINDS[kind] | fields)


def file(name, kind="well", task=TB, *, seen="", patient="", day="", **fields):
    fields = {
        "digest": hashlib.sha256(ascii(name).encode()).hexdigest(),
        "header": Header(patient_id=patient, day=day),
    } | fields
    return VisitFile(name=name, results={task: result(name, kind, task, side=seen)}, **fields)


def visit(*files, person="P1", day="2027-01-04", **fields):
    kind = "fundus" if any(DR in file.results for file in files) else "chest"
    return Visit(person=person, kind=kind, day=day, files=files, **fields)
