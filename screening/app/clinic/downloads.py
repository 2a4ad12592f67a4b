"""The CSV files that the panels offer, with the findings as they are now."""

import csv
import tempfile
from pathlib import Path

from screening.app.clinic.desk import Desk
from screening.app.clinic.runs import Run
from screening.core.results import COLUMNS
from screening.intake import outputs
from screening.register import export, findings, visits
from screening.register.findings import Finding
from screening.tables.writing import writing

_FINDING = ("finding", "reader", "read_at", "note")


def csv_bytes(desk: Desk, book: str, by_visit: bool) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "download.csv"
        if not book:
            export.write_visits(desk.register, path)
        elif by_visit:
            _write_visits(desk, Run.named(book), path)
        else:
            _write_files(desk, Run.named(book), path)
        return path.read_bytes()


def _cells(finding: Finding) -> dict[str, str]:
    return dict(zip(_FINDING, (finding.finding, finding.reader, finding.at, finding.note), strict=True))


def _write_visits(desk: Desk, run: Run, path: Path) -> None:
    register = desk.book(run.name)
    with writing(path, outputs.people_columns(identify=False) + _FINDING) as write, register.reading():
        for visit in visits.load_all(register, run.visits):
            for row in outputs.visit_rows(visit):
                found = (findings.of_image(register, file.digest, row["task"]) for file in visit.files)
                write(row | _cells(findings.most_serious(found)))


def _write_files(desk: Desk, run: Run, path: Path) -> None:
    register = desk.book(run.name)
    with run.results.open(encoding="utf-8-sig", newline="") as file, writing(path, COLUMNS + _FINDING) as write:
        for row in csv.DictReader(file):
            digest = run.digests.get(row["file"].removeprefix("./"), "")
            write(row | _cells(findings.of_image(register, digest, row["task"])))
