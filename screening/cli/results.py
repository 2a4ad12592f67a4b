"""The commands under `register` for confirmed results and for following people up."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from screening.cli.common import OverwriteOption, TaskOption, check_new, new_app, print_table
from screening.core.errors import ScreeningError

if TYPE_CHECKING:
    from screening.intake.confirmed.importing import Summary

app = new_app("")
ListOption = Annotated[Path | None, typer.Option(help="Write the list to this CSV.")]
IdentifyOption = Annotated[bool, typer.Option("--identify", help="Include names in the CSV.")]
ColumnOption = Annotated[str | None, typer.Option(metavar="HEADING", help="If the headings leave it open.")]
_SHOWN = 40  # rows of a list


@app.command()
def confirm(
    table: Annotated[Path, typer.Argument(help="The laboratory's table: CSV, Excel or OpenDocument.")],
    task: TaskOption,
    means: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS=MEANING",
            help="Explain words as positive, negative, invalid, pending or unrelated. It is remembered. Repeatable.",
        ),
    ] = None,
    id_column: ColumnOption = None,
    result_column: ColumnOption = None,
    date_column: ColumnOption = None,
    dates: Annotated[Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2027.")] = None,
    days_before: Annotated[int, typer.Option(min=0, help="How long before its visit a result may be dated.")] = 0,
    days_after: Annotated[
        int | None, typer.Option(min=0, help="How long after. By default, 90 for a film and 180 for eyes.")
    ] = None,
    compare_names: Annotated[bool, typer.Option(help="List a row whose name is unlike the register's.")] = True,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="Its results replace earlier ones of the same specimen or day.")
    ] = False,
    preview: Annotated[bool, typer.Option("--preview", help="Show what would be recorded, and stop.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write the unmatched and conflicting rows to this CSV.")] = None,
    operator: Annotated[str, typer.Option(help="Your name, for the record.")] = "",
    overwrite: OverwriteOption = False,
) -> None:
    """Import confirmed results, by patient ID and date. Importing the same rows again changes nothing."""
    from dataclasses import replace

    from screening.intake.confirmed import importing
    from screening.intake.confirmed.matching import Limits
    from screening.intake.confirmed.table import Layout, read_results
    from screening.register import Register

    register, task = Register(), _known(task)
    if out:
        check_new(out, overwrite)
    if any("=" not in pair for pair in means or []):
        raise ScreeningError('Give --means as words, an equals sign and a meaning, such as --means "TT=positive".')
    meanings = {words: meaning.strip().lower() for words, _, meaning in (pair.rpartition("=") for pair in means or [])}
    layout = Layout(id_column=id_column, result_column=result_column, date_column=date_column, dates=dates)
    limits = Limits(days_before=days_before, days_after=days_after, compare_names=compare_names)
    options = importing.Options(limits=limits, meanings=meanings, corrections=corrections, operator=operator)
    try:
        results = read_results(table, layout)
    except ScreeningError as error:
        error.add_note("--id-column, --result-column, --date-column and --dates day-first say how to read a table.")
        raise
    if sys.stdin.isatty() and not preview:
        unknown = importing.preview(register, task, results, options).unknown
        options = replace(options, meanings=meanings | _asked(words for words, _ in unknown.most_common(10)))
    summary = (importing.preview if preview else importing.record)(register, task, results, options)
    _show(summary, recorded=not preview)
    if out:
        importing.write_listed(summary, out)
        print(f"Wrote {len(summary.listed)} rows to {out}.")


def _asked(unknown: Iterable[str]) -> dict[str, str]:
    from screening.register.vocabulary import MEANINGS

    answers = {}
    for words in unknown:
        answer = ""
        while answer not in (*MEANINGS, "skip"):
            answer = typer.prompt(f"What does '{words}' mean? ({', '.join(MEANINGS)}, skip)", "skip", err=True)
        answers[words] = answer
    return {words: answer for words, answer in answers.items() if answer != "skip"}


def _show(summary: "Summary", *, recorded: bool) -> None:
    from screening import reports

    print(reports.render("results/import_summary.txt", summary=summary, recorded=recorded))
    read_as = [(words, meaning, count) for (words, meaning), count in summary.read_as.items()]
    unknown = [(words, "NOT KNOWN", count) for words, count in summary.unknown.items()]
    _print_list(("Words", "Read as", "Rows"), sorted(unknown) + sorted(read_as))
    if unknown:
        print(f'Explain each unknown word once, such as: --means "{min(unknown)[0]}=positive" (or another meaning).')
    if listed := summary.listed:
        print()
        rows = [(entry.place, entry.person, entry.written_day, entry.words, why) for entry, _, _, why, _ in listed]
        _print_list(("Row", "ID", "Date", "Result", "Problem"), rows)
    if summary.conflicts:
        print("If this table corrects earlier results, import it again with --corrections.")


def _print_list(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print_table(header, [[str(cell) for cell in row] for row in rows[:_SHOWN]])
    if len(rows) > _SHOWN:
        print(f"And {len(rows) - _SHOWN} more. --out writes a list in full.")


def _known(task: str) -> str:
    from screening.profiles import store

    return store.task(task).name


@app.command()
def awaiting(
    task: TaskOption, out: ListOption = None, identify: IdentifyOption = False, overwrite: OverwriteOption = False
) -> None:
    """List who was referred, or picked for audit, and still has no result."""
    from screening.register import Register, follow_up

    people = follow_up.awaiting(Register(), _known(task))
    if out:
        check_new(out, overwrite)
        follow_up.write_awaiting(people, out, identify=identify)
    else:
        _print_list(("ID", "Name", "Visit", "Why", "Days", "So far"), [person[1:] for person in people])
    print(f"Awaiting a result: {len(people)}." + (f" Wrote {out}." if out else ""))


@app.command()
def recall(
    task: TaskOption,
    by: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Due by this day, and not by today.")
    ] = None,
    out: ListOption = None,
    identify: IdentifyOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """List who is due to be screened again."""
    from screening import settings
    from screening.register import Register, follow_up

    people = follow_up.due_for_recall(Register(), _known(task), by.date() if by else None)
    if out:
        check_new(out, overwrite)
        follow_up.write_recall(people, out, identify=identify)
    else:
        _print_list(("ID", "Name", "Last visit", "Due"), [person[1:] for person in people])
    months = settings.load().recall(task)
    counted = f"Due for recall, {months} months after a visit: {len(people)}." if months else "This task has no recall."
    print(counted + (f" Wrote {out}." if out else ""))


@app.command()
def audit(
    share: Annotated[str | None, typer.Argument(help="Such as 5% or 0.05. 0 picks nobody.")] = None,
) -> None:
    """Show or set the share of cleared people who are picked at random for testing."""
    from screening import reports, settings

    if share is not None:
        settings.change(audit_share=_share(share))
    print(reports.render("results/audit.txt", share=settings.load().audit_share))


def _share(text: str) -> float:
    """A bare 1 could be 1% or everybody."""
    try:
        number = float(text.replace(",", ".").removesuffix("%"))
    except ValueError:
        number = -1
    if text.endswith("%") and 0 <= number <= 100:
        return number / 100
    if 0 <= number < 1:
        return number
    raise ScreeningError(f"'{text}' is no share. Give one from 0% to 100%, such as 5% or 0.05.")
