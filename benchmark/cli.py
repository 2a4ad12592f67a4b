"""`screening-benchmark`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from screening.cli.common import DeviceOption, new_app, run
from screening.core.errors import ScreeningError

app = new_app("Reproduce the two studies, rebuild the shipped profiles, and measure speed.", no_args_is_help=True)
DataOption = Annotated[
    Path, typer.Option(exists=True, file_okay=False, help="A folder with a sub-folder for each data set.")
]


@app.callback()
def start() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("benchmark").setLevel(logging.INFO)


def _needs_models() -> None:
    from screening.models import libraries

    libraries.require()


def _encoders(models: str) -> list[str]:
    """Encoder names, which may be given with a method's suffix."""
    from screening.models import catalogue
    from screening.profiles.store import encoder_of

    names = [encoder_of(name.strip()) for name in models.split(",") if name.strip()]
    return [name if name == "cnn" else catalogue.load(name).name for name in dict.fromkeys(names)]


@app.command("run")
def run_study(
    study: Literal["chest", "fundus"],
    data: DataOption,
    out: Annotated[Path, typer.Option(help="Where results.csv, report.html and the profiles go.")],
    models: Annotated[
        str, typer.Option(help="Such as cnn,siglip; these are downloaded. By default, whatever is installed.")
    ] = "",
    quick: Annotated[bool, typer.Option("--quick", help="A few images and epochs, to see that it works.")] = False,
    install: Annotated[
        bool, typer.Option("--install", help="Store the run's profiles, for the app and batches.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Run one study."""
    _needs_models()
    from benchmark.studies import chest, fundus, report
    from benchmark.studies.record import Run
    from screening.models import weights
    from screening.profiles.transfer import import_model

    weights.accelerator(device)  # an absent device is an error, not a model that was "not run"
    record = Run(data, out, _encoders(models) or None, device, quick)
    (chest if study == "chest" else fundus).run_study(record)
    report.write(record, study)
    if not record.rows:
        raise ScreeningError(f"Nothing could be run. {out / 'report.html'} says what is missing.")
    print(f"Wrote {out / 'report.html'}, {out / 'results.csv'} and {len(record.profiles)} profiles.")
    for profile in import_model(out) if install else ():
        print(f"Stored {profile.name}: --task {profile.task.name} --model {profile.model}")


@app.command()
def profiles(
    data: DataOption,
    out: Annotated[Path, typer.Option(help="Such as calibration_profiles. Networks already there are kept.")],
    work: Annotated[Path, typer.Option(help="Where the networks that left a site out are kept.")] = Path(
        "runs/profiles"
    ),
    models: Annotated[
        str, typer.Option(help="The foundation encoders to fit; these are downloaded. Others keep their profiles.")
    ] = "siglip,dinov2-small,dinov2-base",
    retrain: Annotated[bool, typer.Option("--retrain", help="Train every network again.")] = False,
    device: DeviceOption = "auto",
) -> None:
    """Write the shipped networks, profiles and model cards."""
    _needs_models()
    from benchmark.shipping.build import build

    build(data, out, work, _encoders(models), retrain, device)
    print(f"Wrote {out}.")


@app.command()
def speed(
    data: DataOption,
    images: Annotated[int, typer.Option(min=20, help="Files in each timed folder.")] = 500,
    parts: Annotated[
        str, typer.Option(help="Which measurements to take.")
    ] = "folder,cold,app,foundation,large,features,register",
    device: DeviceOption = "auto",
) -> None:
    """Time the product beside the usual PyTorch pipeline and TorchXRayVision."""
    _needs_models()
    from benchmark.speed.measure import measure

    measure(data, images, parts.split(","), device)


@app.command()
def download(name: str, data: Annotated[Path, typer.Option(help="The folder of data sets.")] = Path("data")) -> None:
    """Download a data set that needs no account, or say where to get it."""
    _needs_models()
    from benchmark.data.download import download

    download(name, data)
    print(f"{name} is in {data / name}.")


def main() -> None:
    run(app)
