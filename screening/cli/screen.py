"""`score` and `batch`."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import (
    DeviceOption,
    ModelOption,
    OverlayOption,
    OverwriteOption,
    ProfileOption,
    TasksOption,
    agreed,
    progress_bar,
    say,
)
from screening.core.errors import ScreeningError


def score(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="DICOM, PNG, JPEG, TIFF, BMP or WebP files.")],
    tasks: TasksOption,
    model: ModelOption = None,
    profile: ProfileOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects with the CSV's columns.")] = False,
    overlays: OverlayOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score image files and print a decision for each."""
    from screening.core.results import Result
    from screening.models.runtime import cores
    from screening.pipeline.parallel import in_order
    from screening.pipeline.screener import Scan, Screener

    if folder := next((file for file in files if file.is_dir()), None):
        raise ScreeningError(f"{folder} is a folder. Score a folder with `screening batch`.")
    threads = cores() if len(files) == 1 else 1
    screeners = [
        Screener.open(task, model=model, profile=profile, device=device, threads=threads)
        for task in dict.fromkeys(tasks)
    ]
    repeats = Counter(file.name for file in files)

    def work(numbered: tuple[int, Path]) -> list[Result]:
        number, file = numbered
        case = Scan(file, file.as_posix())
        results = [screener.score(case) for screener in screeners]
        for screener, result in zip(screeners, results, strict=True) if overlays else ():
            name = f"{number}-{file.name}" if repeats[file.name] > 1 else file.name
            if (why := screener.save_overlay(case, Path(overlays or ""), name)) and result.probability is not None:
                say(f"{file}: {why}")
        return results

    rows = []
    for results in in_order(work, enumerate(files, 1)):
        rows += [result.row() for result in results]
        for result in () if as_json else results:
            print(f"{result.file}: {result}")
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
            metavar="dicom|folder|TABLE", help="Also write a CSV by person: by DICOM patient ID, sub-folder or a table."
        ),
    ] = None,
    identify: Annotated[
        bool, typer.Option("--identify", help="Put DICOM names and birth dates in the CSV by person.")
    ] = False,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Score a folder to CSV. Run it again to resume, or to score only what is new or changed."""
    from screening.batch.run import people_file, score_folder
    from screening.core.results import tally
    from screening.pipeline.screener import Screener
    from screening.tables.writing import NotOurs

    screeners = [Screener.open(task, model=model, profile=profile, device=device) for task in dict.fromkeys(tasks)]
    job = partial(score_folder, folder, screeners, out, people=people, identify=identify, overlays=overlays)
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
        task = screener.profile.task.name
        print(f"{task} ({screener.profile.label}, on {screener.encoder.device})")
        print(f"  Files: {tally(result.decision for result in done.results if result.task == task)}")
        if people:
            print(f"  People: {tally(person.decision for person in done.people if person.worst.task == task)}")
        if warning := done.shift_warning(task):
            print(f"  Warning: {warning} See: screening calibrate --help")
    if done.no_overlay:
        print(f"{len(done.no_overlay)} overlays were not written. {done.no_overlay[0]}")
    reused = f" {done.reused} unchanged files kept their earlier results." if done.reused else ""
    print(f"Wrote {out}{f' and {people_file(out)}' if people else ''}.{reused}")
