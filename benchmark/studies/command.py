"""`screening-benchmark run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from screening.cli import labelled
from screening.cli.common import DeviceOption
from screening.cli.models import import_folder
from screening.core.errors import ScreeningError

if TYPE_CHECKING:
    from screening.api import Source


def label_options(options: dict[str, Any]) -> "Source":
    """Those of a command's options that say where its labels come from."""
    from screening.api import Source

    return cast(Source, {name: value for name, value in options.items() if name in Source.__annotations__})


def encoder_names(models: str) -> list[str]:
    """Encoder names, which may be given with a method's suffix."""
    from screening.models import catalogue
    from screening.profiles.store import encoder_of

    names = [encoder_of(name.strip()) for name in models.split(",") if name.strip()]
    return [name if name == "cnn" else catalogue.load(name).name for name in dict.fromkeys(names)]


def run_study(
    study: Annotated[str, typer.Argument(metavar="chest|fundus|FOLDER", help="A study, or your labelled images.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="Where the report, the tables and the profiles go.")],
    data: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="For a study: the folder of data sets.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="For your own images: the task that the labels answer.")] = None,
    labels: labelled.Labels = None,
    everyone_tested: labelled.EveryoneTested = False,
    positive: labelled.Positive = None,
    negative: labelled.Negative = None,
    file_column: labelled.FileColumn = None,
    label_column: labelled.LabelColumn = None,
    person_column: labelled.PersonColumn = None,
    models: Annotated[
        str, typer.Option(help="Such as cnn,siglip; these are downloaded. By default, the CNN and all that are here.")
    ] = "",
    quick: Annotated[bool, typer.Option("--quick", help="A few images and epochs, to see that it works.")] = False,
    install: Annotated[
        bool, typer.Option("--install", help="Store the run's profiles, for the app and batches.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Run one of the two studies on its public data, or the methods of both on your own labelled folder."""
    from benchmark.studies import chest, folder, fundus, report
    from benchmark.studies.record import Run
    from screening.models import weights

    studies = {"chest": chest.run_study, "fundus": fundus.run_study}
    weights.accelerator(device)  # an absent device is an error, not a model that was "not run"
    named = encoder_names(models) or None
    if task:
        record = Run(data if data and study in studies else Path(study), out, named, device, quick)
        folder.run_study(record, task, label_options(locals()))
        labelled.print_left_out(record.left_out)
    elif data and study in studies and not labels:
        record = Run(data, out, named, device, quick)
        studies[study](record)
    else:
        raise ScreeningError("Name a study with its data (chest --data DIR), or a folder with its task (DIR --task T).")
    report.write(record, "folder" if task else study)
    if not record.rows:
        raise ScreeningError(f"Nothing could be run. {out / 'report.html'} says what is missing.")
    for dataset, findings in record.findings.items():
        print(dataset, *findings, sep="\n  ")
    print(f"Wrote report.html, results.csv, splits.csv, predictions.csv and {len(record.profiles)} profiles to {out}.")
    if install and record.profiles:
        import_folder(out)
