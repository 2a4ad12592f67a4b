"""`evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from screening.cli import labelled
from screening.cli.common import DeviceOption, OverwriteOption, TaskOption, print_table, progress_bar


def evaluate(
    task: TaskOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report and its tables.")],
    folder: labelled.Folder = None,
    labels: labelled.Labels = None,
    register: labelled.Register = False,
    model: Annotated[list[str] | None, typer.Option(help="A model to judge. Repeat it for more.")] = None,
    profile: Annotated[list[str] | None, typer.Option(help="A stored profile or a file. Repeat it for more.")] = None,
    score_column: Annotated[
        list[str] | None, typer.Option(help="A column of scores in the table, if it is not found. Repeat it for more.")
    ] = None,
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
    """Judge models and profiles, or else the active one, on people with known results. Nothing is fitted."""
    options = dict(locals())  # each is a keyword of the function that does the work
    from screening import api

    with progress_bar("Scoring") as progress:
        evaluation = api.evaluate(**options, progress=progress)
    labelled.print_left_out(evaluation.left_out)
    summary = evaluation.summary
    print_table(("", *summary), [(name, *row) for name, row in summary.iterrows()])
    for pair in evaluation.comparisons:
        print(f"AUROC of {pair.first} less {pair.second}: {pair.auroc_gain:+.3f}, p = {pair.p_auroc:.3g}.")
    for each in evaluation.contenders:
        if each.screener:
            print(f"{each.name}: {each.screener.origin}.")
    print("Figures on a set that a model was trained on flatter it.")
    print(*evaluation.cautions, f"Report: {out / 'report.html'}", sep="\n")
