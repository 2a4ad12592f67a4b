"""Score a folder."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from screening.batch.journal import Journal
from screening.batch.scoring import Job
from screening.core.errors import CannotAssess, ScreeningError
from screening.core.results import COLUMNS, Result
from screening.intake.walk import walk
from screening.people import Grouping, Person
from screening.pipeline.screener import Screener
from screening.tables import writing as sheets

PEOPLE_COLUMNS = ("person", "decision", "probability", "threshold", "reason", "profile", "task", "images", "files")
IDENTITY_COLUMNS = ("name", "birth_date")
_SHIFTED_SHARE, _SHIFTED_FEWEST = 0.4, 20  # one image in ten is unfamiliar at the profile's own sites


@dataclass(frozen=True)
class Batch:
    folder: Path
    results: list[Result]
    people: list[Person]
    reused: int  # files whose results came from an earlier run
    no_overlay: list[str]  # assessed files that got none, and why

    def shift_warning(self, task: str) -> str | None:
        unfamiliar = [r.unfamiliar for r in self.results if r.task == task and r.probability is not None]
        if len(unfamiliar) < _SHIFTED_FEWEST or sum(unfamiliar) < _SHIFTED_SHARE * len(unfamiliar):
            return None
        return (
            f"These images are unlike those the {task} profile was fitted on ({sum(unfamiliar)} of {len(unfamiliar)} "
            "look unfamiliar), so its threshold may miss cases here. Recalibrate on this site's own images."
        )


def people_file(out: Path) -> Path:
    return out.with_suffix(".people.csv")


def score_folder(
    folder: str | Path,
    screeners: Sequence[Screener],
    out: str | Path,
    *,
    people: str | Path | None = None,
    identify: bool = False,
    overlays: str | Path | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Batch:
    """Write one row for each file and task, and with `people` a second CSV by person.

    To stop, raise from `progress`. Calling again goes on from there, and scores only new or changed files.
    """
    folder, out, overlays = Path(folder), Path(out), Path(overlays) if overlays else None
    if identify and not people:
        raise ScreeningError("Names go only in the CSV by person, so --identify needs --people.")
    if len({screener.profile.task.kind for screener in screeners}) != 1:
        raise ScreeningError("Choose tasks for one kind of image: either chest films or fundus photographs.")
    if out.exists() and not out.is_file():
        raise ScreeningError(f"{out} is not an ordinary file. Name a CSV file to write.")
    if overlays and folder.resolve().is_relative_to(overlays.resolve()):
        raise ScreeningError("The overlays need a folder of their own, apart from the images.")
    outdated = out.with_suffix(".people.outdated.csv")
    outputs = [out, sheets.unfinished(out), people_file(out), sheets.unfinished(people_file(out)), outdated]
    for path in () if overwrite else outputs[: 4 if people else 2]:
        sheets.check_ours(path, COLUMNS, PEOPLE_COLUMNS, PEOPLE_COLUMNS + IDENTITY_COLUMNS)
    if not (entries := walk(folder, [*outputs, overlays] if overlays else outputs)):
        raise ScreeningError(f"There are no files in {folder}.")
    grouping = Grouping(people, folder, (entry.name for entry in entries)) if people else None

    results, no_overlay, reused = [], list[str](), 0
    try:
        with Journal(folder) as journal, sheets.writing(out, COLUMNS) as write:
            for done, scored in enumerate(Job(folder, screeners, overlays, identify).run(entries, journal), 1):
                for result in scored.results:
                    write(result.row())
                results += scored.results
                no_overlay += scored.no_overlay
                reused += scored.reused
                progress(done, len(entries))
            if not people and people_file(out).exists():  # it would pass for a summary of these results
                people_file(out).replace(outdated)
    except sqlite3.Error as error:
        raise ScreeningError(
            f"Cannot save results ({error}). Free some disk space and run again; finished work is kept."
        ) from error
    persons = _write_people(grouping, results, screeners, people_file(out), identify) if grouping else []
    return Batch(folder, results, persons, reused, no_overlay)


def _write_people(
    grouping: Grouping, results: list[Result], screeners: Sequence[Screener], path: Path, identify: bool
) -> list[Person]:
    absent = CannotAssess("The table lists this file, but it is not in the folder.")
    people = []
    for screener in screeners:
        own = [result for result in results if result.task == screener.profile.task.name]
        people += grouping.people(
            [*own, *(screener.unassessed(name, absent) for name in grouping.absent)], screener.profile.task.kind
        )
    with sheets.writing(path, PEOPLE_COLUMNS + IDENTITY_COLUMNS if identify else PEOPLE_COLUMNS) as write:
        for person in people:
            worst = person.worst
            highest = max((image.result.probability or 0) for image in person.images)
            write(
                worst.row()
                | {
                    "person": person.person,
                    "decision": person.decision,
                    "reason": person.reason,
                    "probability": None if person.decision == "cannot_assess" else highest,
                    "images": len(person.images),
                    "files": "; ".join(image.result.file for image in person.images),
                    "name": worst.header.patient_name,
                    "birth_date": worst.header.birth_date,
                }
            )
    return people
