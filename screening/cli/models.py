"""`models`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from screening.cli.common import DeviceOption, new_app, print_table, progress_bar, say

app = new_app("Get, check and move encoders.", no_args_is_help=True)
NameArgument = Annotated[str, typer.Argument(help="An encoder, as `screening models list` names it.")]


@contextmanager
def _steps() -> Iterator[Callable[[str, int, int], None]]:
    """Each step on a line of its own, with a bar for those that can be measured."""
    said = set()
    with progress_bar("Megabytes") as bar:

        def report(step: str, done: int, total: int) -> None:
            if step not in said:
                said.add(step)
                say(step)
            if total:
                bar(done // 10**6, total // 10**6)

        yield report


@app.command("list")
def list_models() -> None:
    """List the encoders, with what each still needs and its terms."""
    from screening.models import catalogue, weights
    from screening.profiles.readiness import describe

    rows = []
    for name, spec in sorted(catalogue.available().items()):
        needs = tuple(weights.needs(spec))
        status = f"needs {describe(spec, needs)}" if needs else "installed"
        if needs and spec.hub and spec.hub.converting_gigabytes:
            status += f"; converting takes {spec.hub.converting_gigabytes:g} GB of memory"
        rows.append((name, f"superseded by {spec.superseded_by}" if spec.superseded_by else status, spec.licence))
    print_table(("Encoder", "Status", "Terms"), rows)


@app.command("libraries")
def install_libraries() -> None:
    """Install PyTorch and the other libraries for foundation models and training, into the store."""
    from screening.models import libraries

    with _steps() as progress:
        libraries.install(progress)
    print("The libraries are ready.")


@app.command()
def install(
    name: NameArgument,
    source: Annotated[
        Path | None, typer.Option("--from", exists=True, help="A weights file or folder, in place of the hub.")
    ] = None,
) -> None:
    """Download an encoder's weights at their pinned revision, with any libraries it lacks, and convert them."""
    from screening.models import catalogue, weights

    with _steps() as progress:
        weights.install(catalogue.load(name), source, with_libraries=True, progress=progress)
    print(f"{name} is ready.")


@app.command()
def remove(name: NameArgument) -> None:
    """Delete what was downloaded or imported for an encoder. Its profiles stay."""
    from screening.profiles.transfer import remove_model

    remove_model(name)
    print(f"Removed {name}.")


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
    from screening.profiles import store
    from screening.profiles.transfer import import_model

    profiles = import_model(folder)
    for profile in profiles:
        chosen = store.find(profile.task.name, profile.model.name)  # a shipped profile may come before it
        option = f"--model {profile.model}" if chosen and chosen.name == profile.name else f"--profile {profile.name}"
        print(f"Stored {profile.name}: --task {profile.task.name} {option}")
    if not profiles:
        print("Stored the encoder. It came with no profile, so calibrate it before use.")
