"""The command line. Commands import what they need when they run, so that each starts quickly."""

from typing import Annotated

import typer

import screening
from screening.cli import calibrate, doctor, evaluate, models, profiles, receive, register, report, results, screen
from screening.cli.common import DeviceOption, new_app, run

app = new_app("Screen chest X-rays and fundus photographs on this computer. With no command, opens the app.")


@app.command("app")
def open_app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free one from 7860.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in the browser.")] = True,
    device: DeviceOption = "auto",
) -> None:
    """Open the app."""
    from screening.app.server import serve

    serve(port, browser, device)


@app.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The app's port.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the app in the browser.")] = True,
    device: DeviceOption = "auto",
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(screening.__version__)
        raise typer.Exit
    if not context.invoked_subcommand:
        open_app(port, browser, device)


app.command()(screen.score)
app.command()(screen.batch)
app.command()(receive.receive)
app.command()(calibrate.calibrate)
app.command()(evaluate.evaluate)
app.command()(report.report)
app.command()(doctor.doctor)
register.app.add_typer(results.app)
app.add_typer(register.app, name="register")
app.add_typer(profiles.app, name="profiles")
app.add_typer(models.app, name="models")


def main() -> None:
    run(app)
