"""Score a folder."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from screening import settings
from screening.core.errors import ScreeningError
from screening.core.header import Header
from screening.core.language import _
from screening.core.reasons import Reason
from screening.core.results import COLUMNS, Result
from screening.core.visits import Visit, VisitFile
from screening.intake import outputs
from screening.intake.journal import Journal
from screening.intake.people import Grouping
from screening.intake.preview import doubts
from screening.intake.scoring import Job, Scored
from screening.intake.walk import Entry, walk
from screening.pipeline.parallel import in_order
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.register import Register, copies, erasure, recording, released
from screening.tables.writing import writing

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[int, int], None]
_SHIFTED_SHARE, _SHIFTED_FEWEST = 0.4, 20


@dataclass(frozen=True, repr=False)
class Batch:
    folder: Path
    files: list[VisitFile]
    visits: list[Visit]  # without a grouping, each file stands alone
    reused: int  # files whose results came from an earlier run
    no_overlay: list[str]  # assessed files that got none, and why
    doubts: list[str]  # about the grouping

    @cached_property
    def results(self) -> list[Result]:
        return [result for file in self.files for result in file.results.values()]

    def shift_warning(self, task: str) -> str | None:
        unfamiliar = [r.unfamiliar for r in self.results if r.task == task and r.probability is not None]
        if len(unfamiliar) < _SHIFTED_FEWEST or sum(unfamiliar) < _SHIFTED_SHARE * len(unfamiliar):
            return None
        return _(
            "These images are unlike those the {task} profile was fitted on ({count} of {total} look "
            "unfamiliar), so its threshold may miss cases here. Recalibrate on this site's own images."
        ).format(task=task, count=sum(unfamiliar), total=len(unfamiliar))

    def to_frame(self, *, people: bool = False) -> "pd.DataFrame":
        """The CSV's rows, or those of the CSV by person."""
        import pandas as pd

        if people:
            rows = [row for visit in self.visits for row in outputs.visit_rows(visit)]
            return pd.DataFrame(rows, columns=outputs.people_columns(identify=False))
        return pd.DataFrame([result.row() for result in self.results], columns=COLUMNS)

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=20)


def score_folder(
    folder: str | Path,
    screeners: Sequence[Screener],
    out: str | Path,
    *,
    people: str | Path | None = None,
    register: bool = False,
    identify: bool = False,
    overlays: str | Path | None = None,
    overlay: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
) -> Batch:
    """Write one row for each file and task, and with `people` a second CSV with one for each visit and task.

    To stop, raise from `progress`. Calling again goes on from there, and scores only new or changed files.
    """
    folder, out, heat = Path(folder), Path(out), Path(named) if (named := overlays or overlay) else None
    if register:
        recording.check_kept()
        people = people or "dicom"
    if identify and not people:
        raise ScreeningError("Names go only in the CSV by person, so --identify needs --people.")
    if len({screener.profile.task.kind for screener in screeners}) != 1:
        raise ScreeningError(_("Choose tasks for one kind of image: either chest films or fundus photographs."))
    if heat and folder.resolve().is_relative_to(heat.resolve()):
        raise ScreeningError("The overlays need a folder of their own, apart from the images.")
    found = walk(folder, [*outputs.all_files(out), *filter(None, [heat])], empty_folders=True)
    if not (entries := [entry for entry in found if not entry.name.endswith("/")]):
        raise ScreeningError(_("There are no files in {folder}.").format(folder=folder))
    grouping = Grouping(people or "", folder, [entry.name for entry in found])
    records = Register()
    if register:
        records.connection()  # a register that does not open is an error now, not after the long work
        erasure.apply_retention(records)

    keep = partial(copies.keep, records, only_copy=False) if register and settings.load().keep_images else None

    def unassessed(name: str, why: Reason) -> dict[str, Result]:
        return {screener.task: screener.unassessed(name, why) for screener in screeners}

    with outputs.claimed(out, people=bool(people), overwrite=overwrite):
        try:
            with Journal(folder) as journal:
                job = Job(screeners, heat, journal, keep)
                scored = _score_all(job, folder.resolve(), entries, grouping, out=out, progress=progress)
                if settings.load().keep_days == 0:
                    journal.discard()
        except sqlite3.Error as error:
            raise ScreeningError(
                _(
                    "Results cannot be saved as they are made ({cause}). Check that the disk of screening's own "
                    "folder has room and may be written to, and run again; finished work is kept."
                ).format(cause=error)
            ) from error
        files = [one.file for one in scored]
        visits = grouping.visits(files, screeners[0].profile.task.kind, unassessed)
        grouped = _files_by_visit(visits)
        released.adopt_findings(records, files, [screener.profile.task for screener in screeners])
        if register:
            visits = recording.record(records, visits, "batch")
        if people:
            with writing(outputs.people_file(out), outputs.people_columns(identify)) as write:
                for visit in visits:
                    for row in outputs.visit_rows(visit):
                        write(row)
    records.close()
    return Batch(
        folder=folder,
        files=files,
        visits=visits,
        reused=sum(one.reused for one in scored),
        no_overlay=[why for one in scored for why in one.no_overlay],
        doubts=doubts(grouping, grouped),
    )


def _score_all(
    job: Job, folder: Path, entries: Sequence[Entry], grouping: Grouping, *, out: Path, progress: Progress
) -> list[Scored]:
    """On all cores, with each result on the disk as soon as it is made."""

    def score(entry: Entry) -> list[Scored]:
        path = folder / entry.name
        scan = Scan.failed(entry.name, entry.problem) if entry.problem else Scan.of(path, entry.name)
        return job.score(scan, source=path, age=grouping.owner(entry.name, Header()).age)

    scored = []
    with writing(out, COLUMNS) as write:
        for done, members in enumerate(in_order(score, entries), 1):
            for one in members:
                if one.key and job.journal:
                    job.journal.put(one.key, list(one.file.results.values()))
                for result in one.file.results.values():
                    write(result.row())
            scored += members
            progress(done, len(entries))
    return scored


def _files_by_visit(visits: Sequence[Visit]) -> dict[tuple[str, str], list[str]]:
    grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for visit in visits:
        grouped["" if visit.anonymous else visit.person, visit.day] += [
            file.name for file in visit.files if file.digest
        ]
    return grouped
