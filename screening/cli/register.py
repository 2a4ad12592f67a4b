"""`register`."""

from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import OverwriteOption, agreed, check_new, new_app, print_table
from screening.core.errors import ScreeningError

app = new_app("Search, export, correct, erase, back up and restore the register of visits.", no_args_is_help=True)
OutOption = Annotated[Path, typer.Option(help="The file to write.")]
PersonArgument = Annotated[str, typer.Argument(metavar="ID", help="The person's ID.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Go ahead without asking.")]


def _confirm(question: str, yes: bool) -> None:
    if not (yes or agreed(question)):
        raise ScreeningError(f"{question} Nothing was changed; add --yes to go ahead.")


@app.command()
def search(
    text: Annotated[str, typer.Argument(help="Part of an ID or a name.")] = "",
    page: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """List visits, the latest first."""
    from screening.register import Register, worklist

    found = worklist.page(Register(), worklist.Filter(search=text), page - 1)
    columns = ("patient_id", "name", "day", "kind", "overall")
    print_table(("ID", "Name", "Date", "Kind", "Decision"), [[row[name] for name in columns] for row in found.visits])
    if found.pages > 1:
        print(f"Page {found.number + 1} of {found.pages}.")


@app.command()
def export(
    out: OutOption,
    identify: Annotated[bool, typer.Option("--identify", help="Include names and birth dates.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a CSV with a row for each visit and task."""
    from screening.register import Register, export
    from screening.tables.writing import check_ours

    if not overwrite:
        check_ours(out, export.COLUMNS + export.IDENTITY_COLUMNS)
    print(f"Wrote {export.write_visits(Register(), out, identify=identify)} rows to {out}.")


@app.command()
def findings(out: OutOption, overwrite: OverwriteOption = False) -> None:
    """Write a CSV of all readers' findings, also those of images that no visit holds."""
    from screening.register import Register, export

    check_new(out, overwrite)
    print(f"Wrote {export.write_findings(Register(), out)} findings to {out}.")


@app.command()
def correct(
    person: PersonArgument,
    right: Annotated[str, typer.Argument(metavar="RIGHT_ID", help="The ID that it should be.")],
    date: Annotated[str | None, typer.Option(help="The visit's day, as 2027-01-31, if they have several.")] = None,
    operator: Annotated[str, typer.Option(help="Your name, for the visit's history.")] = "",
) -> None:
    """Correct a visit's wrong ID."""
    from screening.register import Register, corrections, worklist

    register = Register()
    with register.writing():
        found = [visit for visit in worklist.of_person(register, person) if date in (None, visit["day"])]
        days = list(dict.fromkeys(visit["day"] for visit in found))
        if not days:
            raise ScreeningError(f"The register has no such visit of '{person}'.")
        if days[1:]:
            raise ScreeningError(f"'{person}' has visits on {', '.join(days)}. Name one with --date.")
        for visit in found:
            corrections.correct_id(register, visit["id"], right, operator)
    print(f"The visit of {days[0]} now belongs to {right}.")


@app.command()
def erase(person: PersonArgument, yes: YesOption = False) -> None:
    """Erase a person for good, with their images and findings, and empty the caches."""
    from screening.register import Register, erasure

    _confirm(f"Erase everything about '{person}' for good?", yes)
    print(f"Erased {erasure.erase_person(Register(), person)} visits. Earlier backups and exports still hold them.")


@app.command()
def retention(
    keep: Annotated[
        str | None, typer.Argument(metavar="[forever|DAYS|nothing]", help="How long a visit is kept.")
    ] = None,
    images: Annotated[bool | None, typer.Option(help="Whether a copy of each image is kept.")] = None,
    yes: YesOption = False,
) -> None:
    """Show or set what the register keeps."""
    from screening import settings
    from screening.register import Register, erasure

    register, chosen = Register(), settings.load()
    if keep and not (keep in ("forever", "nothing") or keep.isdecimal()):
        raise ScreeningError("Give `forever`, a number of days, or `nothing`.")
    days = chosen.keep_days if keep is None else int(keep) if keep.isdecimal() else {"nothing": 0}.get(keep)
    images = chosen.keep_images if images is None else images
    if (days, images) != (chosen.keep_days, chosen.keep_images):
        if loss := erasure.loss(register, days, images):
            _confirm(f"{loss} Go ahead?", yes)
        settings.change(keep_days=days, keep_images=images)
        erasure.apply_retention(register)
    kept = "for ever" if days is None else f"for {days} days"
    print(
        "Nothing is kept." if days == 0 else f"Visits are kept {kept}, {'with' if images else 'without'} their images."
    )


@app.command()
def backup(out: OutOption, overwrite: OverwriteOption = False) -> None:
    """Write the register, its images, and your profiles and settings to one ZIP file."""
    from screening.register import Register
    from screening.register.backup import back_up

    check_new(out, overwrite)
    print(f"Wrote {back_up(Register(), out)} visits to {out}. It holds names and is not encrypted.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")]) -> None:
    """Put a backup in the register's place. The present register is first saved beside the backup."""
    from screening.register import Register
    from screening.register.backup import restore

    aside = restore(Register(), file)
    print(f"Restored {file}." + (f" The register as it was is in {aside}." if aside else ""))
