"""`calibrate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import (
    DeviceOption,
    ModelOption,
    OverwriteOption,
    ProfileOption,
    TaskOption,
    agreed,
    check_new,
    print_table,
    progress_bar,
)

_COLUMN = "The table's {} column, if it is not found by name."


def calibrate(
    folder: Annotated[
        Path, typer.Argument(help="Images, in sub-folders named after the classes unless --labels is given.")
    ],
    task: TaskOption,
    labels: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A CSV, TSV or Excel table of confirmed results.")
    ] = None,
    model: ModelOption = None,
    profile: ProfileOption = None,
    sensitivity: Annotated[
        float | None, typer.Option(help="The share of cases to find. By default, the task's target.")
    ] = None,
    specificity: Annotated[float | None, typer.Option(help="Or the share of healthy people to clear.")] = None,
    best_f1: Annotated[bool, typer.Option("--best-f1", help="Or the threshold with the best F1.")] = False,
    point_estimate: Annotated[
        bool, typer.Option("--point-estimate", help="Aim at the target without 95% confidence.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Write the profile to this file, and activate nothing.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="Where to write the HTML report. By default, in your store.")
    ] = None,
    site: Annotated[
        str, typer.Option(help="Who these people are, for the profile's description.")
    ] = "this site's own patients",
    file_column: Annotated[str | None, typer.Option(help=_COLUMN.format("file"))] = None,
    label_column: Annotated[str | None, typer.Option(help=_COLUMN.format("label"))] = None,
    person_column: Annotated[str | None, typer.Option(help=_COLUMN.format("person"))] = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Fit a profile on your own labelled images, compare it with the one in use, and activate it."""
    from screening import home
    from screening.calibration import review
    from screening.calibration.labels import Columns
    from screening.calibration.site import VERIFICATION, calibrate
    from screening.pipeline.screener import activate
    from screening.profiles import store
    from screening.reports import calibration_report

    for path in filter(None, (out, report)):
        check_new(path, overwrite)
    with progress_bar("Scoring") as progress:
        proposal = calibrate(
            folder,
            task,
            labels=labels,
            columns=Columns(file_column, label_column, person_column),
            model=model,
            profile=profile,
            sensitivity=sensitivity,
            specificity=specificity,
            best_f1=best_f1,
            point_estimate=point_estimate,
            site=site,
            device=device,
            progress=progress,
        )
    new = proposal.profile
    for why, what in proposal.left_out.items():
        print(f"Left out. {why} ({len(what)}): {'; '.join(what[:10])}{'; see the report' if what[10:] else ''}")
    print(f"{proposal.scoring}\nThreshold {new.threshold:.4g}: {new.operating_point}.\n")
    print_table(
        ("Held-out people", "Positive", "Negative", "AUROC", "Sensitivity", "Specificity"),
        [
            (f.data, str(f.positives), str(f.negatives), f"{f.auroc}", f"{f.sensitivity}", f"{f.specificity}")
            for f in review.compared(proposal)
        ],
    )
    print(f"\n{review.changes(proposal)}\n{VERIFICATION}")
    report = report or home.folder("reports") / f"{new.name}.html"
    home.write(report, calibration_report(proposal))
    print(f"Report: {report}")
    if out:
        home.write(out, new.to_json())
        print(f"Wrote {out}. Nothing was activated.")
        return
    name = store.add(new).name
    if not sys.stdin.isatty() or agreed("Use the new profile from now on?"):
        activate(new)
        print(f"Activated {name}. To undo: screening profiles rollback {task}")
    else:
        print(f"Stored {name}. To use it: screening profiles activate {name}")
