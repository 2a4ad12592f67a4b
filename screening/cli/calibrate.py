"""`calibrate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screening.cli import labelled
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

if TYPE_CHECKING:
    from screening.calibration.site import Proposal


def calibrate(
    task: TaskOption,
    folder: labelled.Folder = None,
    labels: labelled.Labels = None,
    register: labelled.Register = False,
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
    site: Annotated[str, typer.Option(help="The site's name. By default, the clinic's in the settings.")] = "",
    test_cost: labelled.TestCost = None,
    findings: labelled.Findings = False,
    start_date: labelled.From = None,
    end_date: labelled.To = None,
    everyone_tested: labelled.EveryoneTested = False,
    positive: labelled.Positive = None,
    negative: labelled.Negative = None,
    file_column: labelled.FileColumn = None,
    label_column: labelled.LabelColumn = None,
    person_column: labelled.PersonColumn = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Fit a profile on your own people, compare it with the one in use, and activate it unless it is worse."""
    options = dict(locals())  # each is a keyword of the function that does the work
    from screening import api
    from screening.reports.calibration import Pages

    for path in filter(None, (out, report)):
        check_new(path, overwrite)
    with progress_bar("Scoring") as progress:
        options.update(overwrite=True, progress=progress)
        proposal = api.calibrate(**options)
    labelled.print_left_out(proposal.left_out)
    _print_review(proposal)
    print(f"Report: {report or Pages(proposal, test_cost=test_cost).keep()}")
    if out:
        print(f"Wrote {out}. Nothing was activated.")
    elif proposal.only_referred:
        print("Nothing was changed.")
    else:
        _offer(proposal)


def _print_review(proposal: "Proposal") -> None:
    from screening.calibration import verification
    from screening.calibration.review import Review

    if proposal.only_referred:
        print(f"{proposal.summary}\n{verification.ONLY_REFERRED} The threshold stays as it is.\n{verification.CURE}")
        print("For example: screening register audit 10%")
        print("If these people were tested whatever their screening result, add --everyone-tested.")
        return
    review, new = Review(proposal), proposal.profile
    print(f"{proposal.summary}\nThreshold {new.threshold:.4g}: {new.operating_point}.\n")
    print_table(
        ("Held-out people", "Positive", "Negative", "AUROC", "Sensitivity", "Specificity"),
        [
            (name, str(f.positives), str(f.negatives), f"{f.auroc}", f"{f.sensitivity}", f"{f.specificity}")
            for name, f in review.figures.items()
        ],
    )
    worse = review.worse and f"The new profile is clearly worse. {review.worse}"
    print("", *filter(None, (review.changes, review.scale, proposal.question, *proposal.cautions, worse)), sep="\n")


def _offer(proposal: "Proposal") -> None:
    """A script activates it unasked, unless it is clearly worse."""
    from screening.calibration.review import Review
    from screening.pipeline.screener import activate
    from screening.profiles import store

    new = store.add(proposal.profile)
    if agreed("Use the new profile from now on?") or not (sys.stdin.isatty() or Review(proposal).worse):
        activate(new)
        print(f"Activated {new.name}. To undo: screening profiles rollback {new.task.name}")
    else:
        print(f"Stored {new.name}, which is not active. To use it: screening profiles activate {new.name}")
