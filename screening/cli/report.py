"""`report`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import OverwriteOption, TaskOption, check_new


def day_option(name: str, summary: str) -> typer.models.OptionInfo:
    return typer.Option(name, formats=["%Y-%m-%d"], metavar="DATE", help=f"{summary} Write it as 2027-01-31.")


def report(
    task: TaskOption,
    out: Annotated[Path, typer.Option(help="The page to write. A CSV of the same name is written beside it.")],
    first: Annotated[datetime | None, day_option("--from", "The first day.")] = None,
    last: Annotated[datetime | None, day_option("--to", "The last day.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a page that counts who was screened, referred, tested and confirmed. It names nobody."""
    from screening.profiles import store
    from screening.register import Register
    from screening.reports import programme
    from screening.tables.writing import NotOurs, check_ours

    page, table = out.with_suffix(".html"), out.with_suffix(".csv")
    made = programme.report(Register(), store.task(task), first and first.date(), last and last.date())
    if not (page.is_file() and b'class="page programme"' in page.read_bytes()):
        check_new(page, overwrite)
    try:
        check_ours(table, programme.COLUMNS)
    except NotOurs:
        check_new(table, overwrite)
    made.write_csv(table)
    made.write_html(page)
    counts = ("screened", "not_assessed", "referred", "tested", "confirmed", "pending")
    print(f"{made.first} to {made.last}: {', '.join(f'{made.total[n]} {n}'.replace('_', ' ') for n in counts)}.")
    for drift in made.drifts:
        measure, moved = drift.measure.replace("_", " "), f"from {drift.before:.1%} to {drift.share:.1%}"
        print(f"Warning: the {measure} moved {moved}, starting in the week of {drift.first_week}.")
    if made.operators and made.total["not_assessed"]:
        key = ", ".join(f"{number} is {name}" for number, name in made.operators.items())
        print(f"The report gives operators by number: {key}.")
    print(f"Wrote {page} and {table}.")
