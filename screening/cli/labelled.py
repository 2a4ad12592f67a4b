"""The options by which `calibrate`, `evaluate` and `profiles threshold` are told whose results to use."""

from pathlib import Path
from typing import Annotated

import typer

_PANEL = "Labels"
_COLUMN = "The table's {} column, if it is not found by name."
_WORD = "A label or folder name that means {}, if it is not understood. Repeat it for more."

Folder = Annotated[
    Path | None, typer.Argument(help="Images, in sub-folders named after the classes unless --labels is given.")
]
Labels = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="A CSV, TSV or Excel table of results.", rich_help_panel=_PANEL)
]
Register = Annotated[
    bool, typer.Option("--register", help="Use the register's visits, and no folder.", rich_help_panel=_PANEL)
]
Findings = Annotated[
    bool, typer.Option("--findings", help="Take readers' findings as the labels.", rich_help_panel=_PANEL)
]
From = Annotated[
    str | None, typer.Option("--from", metavar="DATE", help="The register's first day to use.", rich_help_panel=_PANEL)
]
To = Annotated[str | None, typer.Option("--to", metavar="DATE", help="Its last.", rich_help_panel=_PANEL)]
EveryoneTested = Annotated[
    bool,
    typer.Option(
        "--everyone-tested",
        help="State that the screening result had no part in who was tested.",
        rich_help_panel=_PANEL,
    ),
]
Positive = Annotated[
    list[str] | None, typer.Option(metavar="WORD", help=_WORD.format("positive"), rich_help_panel=_PANEL)
]
Negative = Annotated[
    list[str] | None, typer.Option(metavar="WORD", help=_WORD.format("negative"), rich_help_panel=_PANEL)
]
FileColumn = Annotated[str | None, typer.Option(help=_COLUMN.format("file"), rich_help_panel=_PANEL)]
LabelColumn = Annotated[str | None, typer.Option(help=_COLUMN.format("label"), rich_help_panel=_PANEL)]
PersonColumn = Annotated[str | None, typer.Option(help=_COLUMN.format("person"), rich_help_panel=_PANEL)]
TestCost = Annotated[float | None, typer.Option(min=0, help="The cost of one confirmatory test, in any currency.")]


def print_left_out(left_out: dict[str, list[str]]) -> None:
    for why, what in left_out.items():
        print(f"Left out. {why} ({len(what)}): {'; '.join(what[:5])}{'; see the report' if what[5:] else ''}")
