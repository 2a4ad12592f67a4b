"""`screening-benchmark`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from benchmark.own.command import train
from benchmark.studies.command import encoder_names, run_study
from screening.cli.common import DeviceOption, new_app, run
from screening.core.errors import ScreeningError

app = new_app(
    "Run the two studies or their methods on your images, train, rebuild the shipped profiles, and measure speed.",
    no_args_is_help=True,
)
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


app.command("run")(run_study)
app.command()(train)


@app.command()
def sites(
    data: DataOption,
    out: Annotated[Path, typer.Option(help="Where results.csv, the networks and their checkpoints go.")],
    networks: Annotated[str, typer.Option(help="Such as chest-2,disc-2. By default, all.")] = "",
    steps: Annotated[int | None, typer.Option(min=1, help="Cut every run to this many steps, to try a recipe.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train each network without each site, and score that site. An interrupted run resumes."""
    _needs_models()
    from benchmark.sites import Workshop, run_sites
    from benchmark.training.recipes import RECIPES

    names = [name.strip() for name in networks.split(",") if name.strip()] or list(RECIPES)
    if unknown := [name for name in names if name not in RECIPES]:
        raise ScreeningError(f"There is no recipe '{unknown[0]}'. There are: {', '.join(RECIPES)}.")
    results = run_sites(Workshop(data, out, device), [RECIPES[name] for name in names], steps)
    print(results.drop(columns=["method", "metric"]).round(3).to_string(index=False))
    print(f"Wrote {out / 'results.csv'}.")


@app.command()
def profiles(
    data: DataOption,
    out: Annotated[Path, typer.Option(help="Such as calibration_profiles. Networks already there are kept.")],
    work: Annotated[Path, typer.Option(help="For checkpoints; give the --out of `sites` to reuse its runs.")] = Path(
        "runs/profiles"
    ),
    models: Annotated[
        str, typer.Option(help="The foundation encoders to fit; these are downloaded. Others keep their profiles.")
    ] = "siglip,dinov2-small,dinov2-base",
    retrain: Annotated[
        bool, typer.Option("--retrain", help="Replace the recipes' networks. Released ones stay.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Write the shipped networks, profiles and model cards."""
    _needs_models()
    from benchmark.shipping.build import build
    from benchmark.sites import Workshop

    build(Workshop(data, work, device), out, encoder_names(models), retrain=retrain)
    print(f"Wrote {out}.")


@app.command()
def gates(
    data: DataOption,
    out: Annotated[Path, typer.Option(help="Such as calibration_profiles. Gates already there are kept.")],
    work: Annotated[Path, typer.Option(help="Where training keeps its checkpoints.")] = Path("runs/gates"),
    images: Annotated[int, typer.Option(min=4, help="The most images in each group of the card.")] = 200,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train both gates again.")] = False,
) -> None:
    """Write the gates, and the card that says what they stop."""
    _needs_models()
    from benchmark.gates.build import build

    build(data, out, work, retrain=retrain, images=images)
    print(f"Wrote {out / 'cards' / 'gates.md'}.")


@app.command()
def speed(
    data: DataOption,
    images: Annotated[int, typer.Option(min=20, help="Files in each timed folder.")] = 500,
    parts: Annotated[
        str, typer.Option(help="Which measurements to take.")
    ] = "folder,cold,app,foundation,large,features,evaluate,register,station",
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
