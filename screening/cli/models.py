"""`models`."""

from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import DeviceOption, new_app, print_table

app = new_app("Get, check and carry encoders.", no_args_is_help=True)
NameArgument = Annotated[str, typer.Argument(help="An encoder, as `screening models list` names it.")]


@app.command("list")
def list_models() -> None:
    """List the encoders, with their terms."""
    from screening.models import catalogue

    rows = [
        (
            name,
            "installed" if spec.installed else f"{spec.hub.megabytes} MB to download" if spec.hub else "missing",
            spec.licence,
        )
        for name, spec in sorted(catalogue.available().items())
    ]
    print_table(("Encoder", "Status", "Terms"), rows)


@app.command()
def install(
    name: NameArgument,
    source: Annotated[
        Path | None, typer.Option("--from", exists=True, help="A weights file or folder, in place of the hub.")
    ] = None,
) -> None:
    """Download an encoder's weights at their pinned revision, and convert them."""
    from screening.models import catalogue, weights

    weights.install(catalogue.load(name), source)
    print(f"{name} is ready.")


@app.command()
def verify(
    name: NameArgument,
    image: Annotated[Path | None, typer.Option(help="The image for which the output was published.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Check BiomedCLIP or FLAIR against its published reference output."""
    from screening.models import catalogue, weights
    from screening.models.encoder import Encoder

    weights.foundation()
    from screening.models.foundation import published

    gap = published.verify(Encoder(catalogue.load(name), device), image)
    print(f"{name} matches its published output, to within {gap:.4f}.")


@app.command()
def export(name: NameArgument, folder: Path) -> None:
    """Write an encoder and its profiles to a folder, for a computer with no network."""
    from screening.profiles.transfer import export_model

    print(f"Wrote {name} and {len(export_model(name, folder))} profiles to {folder}.")


@app.command("import")
def import_folder(folder: Path) -> None:
    """Take in an exported folder, or the profiles of a benchmark run."""
    from screening.profiles.transfer import import_model

    for profile in import_model(folder):
        print(f"Stored {profile.name}: --task {profile.task.name} --model {profile.model}")
