"""`profiles`."""

from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import OverwriteOption, check_new, new_app, print_table, say

app = new_app("List, show, activate, roll back, export and import profiles.", no_args_is_help=True)
NameArgument = Annotated[str, typer.Argument(help="A stored profile's name, or a file.")]


@app.command("list")
def list_profiles(task: Annotated[str | None, typer.Option(help="Only this task's.")] = None) -> None:
    """List the stored profiles."""
    from screening.profiles import store

    profiles, problems = store.everything()
    chosen = sorted((profile for profile in profiles if task in (None, profile.task.name)), key=lambda p: p.task.name)
    print_table(
        ("Task", "Profile", "Model", "Status"), [(p.task.name, p.name, p.model.name, store.status(p)) for p in chosen]
    )
    for problem in problems:
        say(problem)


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

    name = store.add(read_profile(file)).name
    print(f"Stored {name}. To use it: screening profiles activate {name}")
