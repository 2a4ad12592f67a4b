"""The register's visits for one task, as a table and as a cohort."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from screening.calibration import verification
from screening.calibration.cohort import Cohort, Labelled
from screening.calibration.labels import Labels
from screening.calibration.vocabulary import Label, Vocabulary
from screening.core.errors import CannotAssess, ScreeningError
from screening.core.period import ALL_TIME, Period
from screening.core.reasons import Code
from screening.core.visits import VisitFile
from screening.intake.walk import walk
from screening.pipeline.scan import Scan
from screening.register import Register, copies, findings, labelled, released, visits
from screening.tasks import Task


def visit_table(register: Register, task: str, period: Period, *, by_findings: bool = False) -> pd.DataFrame:
    """With `tested` and `positive`, by confirmed results or else by readers' findings."""
    table = pd.DataFrame(map(tuple, labelled.visits(register, task, *period)), columns=labelled.COLUMNS)
    table = table.astype({"audited": bool, "probability": float, "finding": float}).set_index("id")
    if by_findings:
        return table.assign(tested=table.finding.notna(), positive=table.finding == 1)
    return table.assign(tested=table.confirmed.isin(("positive", "negative")), positive=table.confirmed == "positive")


def cohort_of_register(
    task: Task, period: Period = ALL_TIME, *, by_findings: bool = False, everyone_tested: bool = False
) -> Cohort:
    """One visit a person: their first with the disease, else their first with a result."""
    register, what = Register(), "a reader's finding" if by_findings else "a confirmed result"
    table = visit_table(register, task.name, period, by_findings=by_findings)
    during = "" if period == ALL_TIME else " in this period"
    if table.empty:
        raise ScreeningError(f"The register has no visit for {task.title}{during}.")
    if not table.tested.any():
        raise ScreeningError(f"None of the register's {len(table):,} visits for {task.title}{during} has {what}.")
    table["weight"] = verification.weights(table)
    only_referred = not (table.weight.any() or everyone_tested)
    if only_referred or everyone_tested:
        table["weight"] = table.tested * 1.0
    counted = table[table.weight > 0]
    first = counted.sort_values("positive", ascending=False, kind="stable").drop_duplicates("patient_id")
    chosen = counted[counted.index.isin(first.index)]
    left_out = {
        "Further visits of a person who is counted": counted.drop(chosen.index),
        "Results of people who were not tested at random": table[table.tested & (table.weight == 0)],
    }
    origin = f"{table.tested.sum():,} of the register's {len(table):,} visits{during} have {what}."
    if chosen.weight.max() > 1.05:
        origin += f" One of them stands for up to {chosen.weight.max():.3g} people, and the figures are weighted."
    images = [
        image
        for visit_id, positive, weight in chosen[["positive", "weight"]].itertuples()
        for image in _images(register, visit_id, task, None if by_findings else positive, weight)
    ]
    return Cohort(
        name="register",
        origin=origin,
        images=images,
        left_out={why: list(rows.patient_id + ", " + rows.day) for why, rows in left_out.items() if len(rows)},
        only_referred=only_referred,
        not_assessed=float((table.decision == "cannot_assess").mean()),
    )


def _images(register: Register, visit_id: int, task: Task, positive: bool | None, weight: float) -> Iterator[Labelled]:
    """A confirmed result labels every image of its visit. Without one, each image has its reader's finding."""
    visit, words = visits.load(register, visit_id), Vocabulary(task)
    for file in visit.files:
        label = _finding(register, file.digest, words) if positive is None else words.outcome(positive)
        if label and (result := file.results.get(task.name)) and not file.dismissed:
            yield Labelled(
                file=f"{visit.person}, {visit.day}: {file.name}",
                open=partial(scan_of, register, file),
                label=label,
                patient_id=visit.person,
                side=file.side,
                age=visit.age,
                extras={"Sex": visit.sex},
                weight=weight,
                recorded=None if result.probability is None else (result.profile, result.probability),
            )


def cohort_of_findings(folder: Path, task: Task) -> Cohort:
    """Those of a folder's images on which a reader has given a finding, whether or not a visit holds them."""
    register, words, labels = Register(), Vocabulary(task), Labels("Labels are readers' findings.")
    files = [
        VisitFile(name=name, digest=Scan.of(folder / name).digest, source=str(folder.resolve() / name), results={})
        for name, problem in walk(folder)
        if not problem
    ]
    released.adopt_findings(register, files, [task])
    for file in files:
        if label := _finding(register, file.digest, words):
            labels.by_file[file.name] = label
        else:
            labels.left_out["Files with no finding"].append(file.name)
    if not labels.by_file:
        raise ScreeningError(f"No finding for {task.title} has been recorded on any image in this folder.")
    return Cohort.of_folder(folder, labels)


def _finding(register: Register, digest: str, words: Vocabulary) -> Label | None:
    finding, task = findings.of_image(register, digest, words.task.name).finding, words.task
    if finding in task.classes:
        return Label(finding in task.referable, task.classes.index(finding))
    return words.outcome(False) if finding == findings.SOMETHING_ELSE else None


def scan_of(register: Register, file: VisitFile) -> Scan:
    if found := copies.fetch(register, file):
        return Scan(found, overruled=file.overruled)
    return Scan.failed(file.name, CannotAssess(Code.UNOPENABLE, cause="it was not kept, and is no longer where it lay"))
