"""Options, output and error handling that the commands share."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from screening.core.errors import CannotAssess, ScreeningError

_TASKS = "pneumonia, tuberculosis, diabetic-retinopathy, glaucoma, eye-disease, or one of your own."
TaskOption = Annotated[str, typer.Option("--task", help=_TASKS)]
TasksOption = Annotated[list[str], typer.Option("--task", help=f"{_TASKS} Repeat it to run several in one pass.")]
ModelOption = Annotated[str | None, typer.Option(help="A model, as `screening profiles list` names it.")]
ProfileOption = Annotated[
    str | None, typer.Option(help="A stored profile's name, or a file. By default, the task's active one.")
]
DeviceOption = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="Where the model runs.")]
OverlayOption = Annotated[
    Path | None, typer.Option("--overlay", metavar="DIR", help="Write heat maps into this folder.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace an existing file without asking.")]


def new_app(summary: str, no_args_is_help: bool = False) -> typer.Typer:
    return typer.Typer(
        help=summary,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        no_args_is_help=no_args_is_help,
    )


def run(app: typer.Typer) -> None:
    """A job that cannot run ends with one message and no traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except (ScreeningError, CannotAssess, OSError) as error:
        sys.exit("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())]))


def say(text: str) -> None:
    """To standard error, which keeps standard output for results."""
    print(text, file=sys.stderr)


def agreed(question: str) -> bool:
    return sys.stdin.isatty() and typer.confirm(question, err=True)


def check_new(path: Path, overwrite: bool) -> None:
    if path.exists() and not (overwrite or agreed(f"Replace {path}?")):
        raise ScreeningError(f"{path} exists. Name another file, or add --overwrite.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain columns, never cut short, so that names can be copied."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        job = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(job, completed=done, total=total)
