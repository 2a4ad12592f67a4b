"""`score` and `batch`."""

import json
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screening.cli.common import (
    DeviceOption,
    ModelOption,
    OverlayOption,
    OverwriteOption,
    ProfileOption,
    TasksOption,
    agreed,
    print_table,
    progress_bar,
    say,
)
from screening.core.errors import ScreeningError

if TYPE_CHECKING:
    from screening.core.results import Result
    from screening.intake.batch import Batch


def score(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="DICOM files or pictures.")],
    tasks: TasksOption,
    model: ModelOption = None,
    profile: ProfileOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects with the CSV's columns.")] = False,
    overlays: OverlayOption = None,
    age: Annotated[float | None, typer.Option(min=0, max=130, help="In years, for files that do not give it.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Score image files and print a decision for each."""
    from screening.intake.scoring import Job
    from screening.models.runtime import cores
    from screening.pipeline.parallel import in_order
    from screening.pipeline.scan import Scan
    from screening.pipeline.screener import Screener

    if folder := next((file for file in files if file.is_dir()), None):
        raise ScreeningError(f"{folder} is a folder. Score a folder with `screening batch`.")
    opened = partial(Screener.open, model=model, profile=profile, device=device, threads=1 if files[1:] else cores())
    job = Job([opened(task) for task in dict.fromkeys(tasks)], overlays)
    repeats = Counter(file.name for file in files)

    def work(numbered: tuple[int, Path]) -> list["Result"]:
        number, path = numbered
        name = f"{number}-{path.name}" if repeats[path.name] > 1 else path.name  # which also names its overlay
        results = []
        for scored in job.score(Scan.of(path, name), age=age):
            shown = path.as_posix() + scored.file.name.removeprefix(name)
            results += [replace(result, file=shown) for result in scored.file.results.values()]
            for why in scored.no_overlay:
                say(why)
        return results

    rows = []
    for results in in_order(work, enumerate(files, 1)):
        rows += [result.row() for result in results]
        if not as_json:
            print("\n".join(f"{result.file}: {result}" for result in results))
    if as_json:
        print(json.dumps(rows, indent=1))


def batch(
    folder: Annotated[Path, typer.Argument(help="Searched with all its sub-folders.")],
    tasks: TasksOption,
    out: Annotated[Path, typer.Option(help="The CSV to write, with a row for every file.")],
    model: ModelOption = None,
    profile: ProfileOption = None,
    overlays: OverlayOption = None,
    people: Annotated[
        str | None,
        typer.Option(
            metavar="dicom|folder|name|TABLE",
            help="Also write a CSV of visits: by DICOM patient ID, sub-folder, the start of each name, or a table.",
        ),
    ] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Show the grouping into people, and stop.")] = False,
    register: Annotated[bool, typer.Option("--register", help="Record the visits in the register.")] = False,
    identify: Annotated[
        bool, typer.Option("--identify", help="Put DICOM names and birth dates in the CSV by person.")
    ] = False,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Score a folder to CSV. Run it again to resume, or to score only what is new or changed."""
    from screening.core.results import tally
    from screening.intake.batch import score_folder
    from screening.intake.outputs import people_file
    from screening.pipeline.screener import Screener
    from screening.tables.writing import NotOurs

    if preview:
        _show_grouping(folder, people or "dicom")
        return
    screeners = [Screener.open(task, model=model, profile=profile, device=device) for task in dict.fromkeys(tasks)]
    job = partial(
        score_folder, folder, screeners, out, people=people, register=register, identify=identify, overlays=overlays
    )
    while True:
        try:
            with progress_bar("Scoring") as progress:
                done = job(overwrite=overwrite, progress=progress)
            break
        except NotOurs as error:
            if not (overwrite := agreed(f"{error} Replace it?")):
                raise ScreeningError(f"{error} Name another file, or add --overwrite.") from error
        except KeyboardInterrupt:
            say("Stopped. Finished work is kept: run the same command to go on.")
            raise
    for screener in screeners:
        print(f"{screener.task} ({screener.profile.label}, on {screener.encoder.device})")
        print(f"  Files: {tally(result.decision for result in done.results if result.task == screener.task)}")
        if warning := done.shift_warning(screener.task):
            print(f"  Warning: {warning} See: screening calibrate --help")
    if people or register:
        _show_people(done)
    if done.no_overlay:
        print(f"{len(done.no_overlay)} overlays were not written. {done.no_overlay[0]}")
    reused = f" {done.reused} unchanged files kept their earlier results." if done.reused else ""
    recorded = " The visits are in the register, with a copy of each image if it keeps those." if register else ""
    print(f"Wrote {out}{f' and {people_file(out)}' if people or register else ''}.{reused}{recorded}")


def _show_grouping(folder: Path, people: str) -> None:
    from screening.intake.preview import preview

    found = preview(folder, people)
    rows = [(person or "(nobody)", day, "; ".join(files)) for (person, day), files in found.visits.items()]
    print_table(("Person", "Date", "Files"), rows)
    for line in found.doubts + ["Only the first files were opened."] * found.partial:
        print(line)


def _show_people(done: "Batch") -> None:
    from screening.core import rule
    from screening.core.results import tally

    people = len({visit.person for visit in done.visits})
    counted = "People" if people == len(done.visits) else f"{len(done.visits)} visits of {people} people"
    print(f"{counted}: {tally(rule.overall(rule.outcomes(visit).values()) for visit in done.visits)}")
    for visit in done.visits[:3]:
        files = "; ".join(file.name for file in visit.files[:4])
        print(f"  Such as {visit.person}{f', on {visit.day}' if visit.day else ''}: {files}")
    for doubt in done.doubts:
        print(f"  Warning: {doubt}")
