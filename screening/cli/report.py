"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import OverwriteOption, TaskOption, check_new


def report(
    task: TaskOption,
    out: Annotated[Path, typer.Option(help="The page to write. A CSV of the same name is written beside it.")],
    first: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="The first day, such as 2027-01-01.")
    ] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a page that counts who was screened, referred, tested and confirmed. It names nobody."""
    from screening import settings
    from screening.core import language
    from screening.core.period import Period
    from screening.profiles import store
    from screening.register import Register
    from screening.reports import programme
    from screening.tables.writing import NotOurs, check_ours

    page, table = out.with_suffix(".html"), out.with_suffix(".csv")
    made = programme.report(Register(), store.task(task), Period.of(first, last))
    if not (page.is_file() and b'class="programme"' in page.read_bytes()):
        check_new(page, overwrite)
    try:
        check_ours(table, programme.COLUMNS)
    except NotOurs:
        check_new(table, overwrite)
    made.write_csv(table)
    with language.using(language.choose(settings.load().language)):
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
