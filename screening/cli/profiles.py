"""`profiles`."""

from pathlib import Path
from typing import Annotated

import typer

from screening.cli import labelled
from screening.cli.common import DeviceOption, OverwriteOption, check_new, new_app, print_table, progress_bar, say

app = new_app("List, show, activate, roll back, export and import profiles, or set a threshold.", no_args_is_help=True)
NameArgument = Annotated[str, typer.Argument(help="A stored profile's name, or a file.")]


@app.command("list")
def list_profiles(task: Annotated[str | None, typer.Option(help="Only this task's.")] = None) -> None:
    """List the stored profiles."""
    from screening.profiles import store

    profiles, problems = store.everything()
    chosen = sorted((profile for profile in profiles if task in (None, profile.task.name)), key=lambda p: p.task.name)
    print_table(
        ("Task", "Profile", "Model", "Date", "Site", "Threshold", "Status"),
        [(p.task.name, p.name, p.model.name, p.date, p.site, f"{p.threshold:.3g}", store.status(p)) for p in chosen],
    )
    for problem in problems:
        say(problem)
    for profile in chosen:
        if store.is_active(profile) and (newer := store.newer(profile)):
            compare = f"screening evaluate --register --task {newer.task.name} --out DIR"
            say(f"{newer.name} is newer. To compare: {compare} --profile {profile.name} --profile {newer.name}")


@app.command()
def show(name: NameArgument) -> None:
    """Print a profile's model card."""
    from screening.profiles import store
    from screening.reports import card

    print(card(store.load(name), "md"))


@app.command()
def activate(name: NameArgument) -> None:
    """Make a profile the one its task uses."""
    from screening.pipeline.screener import activate
    from screening.profiles import store

    profile = activate(store.load(name))
    print(f"{profile.task.name} now uses {profile.name}.")


@app.command()
def rollback(task: Annotated[str, typer.Argument(help="The task whose last activation is undone.")]) -> None:
    """Go back to the profile that was active before."""
    from screening.profiles import store

    print(f"{task} now uses {store.roll_back(task) or 'no profile'}.")


@app.command()
def export(name: NameArgument, file: Path, overwrite: OverwriteOption = False) -> None:
    """Write a profile to a file."""
    from screening import home
    from screening.profiles import store

    profile = store.load(name)
    check_new(file, overwrite)
    home.write(file, profile.to_json())
    print(f"Wrote {file}.")


@app.command("import")
def import_profile(file: Path) -> None:
    """Store a profile from a file, without activating it."""
    from screening.profiles import store
    from screening.profiles.profile import read_profile

    profile = store.add(read_profile(file))
    how = "" if store.is_active(profile) else f" To use it: screening profiles activate {profile.name}"
    print(f"{store.imported_notice(profile)}{how}")


@app.command()
def threshold(
    task: Annotated[str, typer.Argument(help="The task whose active profile gets the threshold.")],
    refer_share: Annotated[
        float | None, typer.Option(help="The share of visits that you can refer, such as 0.15.")
    ] = None,
    refer_count: Annotated[int | None, typer.Option(help="Or how many of the period's visits you could refer.")] = None,
    value: Annotated[float | None, typer.Option(help="Or the threshold itself, such as 0.3.")] = None,
    start_date: labelled.From = None,
    end_date: labelled.To = None,
    test_cost: labelled.TestCost = None,
    table: Annotated[
        Path | None, typer.Option(help="Write cases, tests and cost at every threshold to this CSV.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write the profile to this file, and activate nothing.")] = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Set the threshold from how many people you can refer, or by value. With neither, only show the choices."""
    from screening import home
    from screening.calibration import verification
    from screening.calibration.capacity import Workload
    from screening.core.period import Period
    from screening.pipeline.screener import activate
    from screening.reports.calibration import thresholds_of
    from screening.tables.writing import write_frame

    for path in filter(None, (table, out)):
        check_new(path, overwrite)
    with progress_bar("Scoring") as progress:
        workload = Workload.of(task, Period.of(start_date, end_date), device, progress)
    new = None
    if out or (refer_share, refer_count, value) != (None, None, None):
        new = workload.with_threshold(refer_share=refer_share, refer_count=refer_count, value=value)
    if table:
        write_frame(workload.every_threshold(test_cost), table)
    if (rows := thresholds_of(workload, new, test_cost)) is not None:
        print_table(list(rows), rows.values.tolist())
    if workload.only_referred:
        print(verification.ONLY_REFERRED, verification.CURE)
    for name, profile in (("The threshold in use", workload.profile), ("The new threshold", new)):
        if profile:
            referred = workload.referred(profile.threshold)
            print(f"{name}, {profile.threshold:.4g}, refers {referred:,} of {len(workload.visits):,} visits.")
    print(*filter(None, (workload.notes, new and new.evidence.expectation)), sep="\n")
    if new and out:
        home.write(out, new.to_json())
        print(f"Wrote {out}. Nothing was activated.")
    elif new:
        print(f"Activated {activate(new).name}. To undo: screening profiles rollback {task}")
