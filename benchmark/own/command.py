"""`screening-benchmark train`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from benchmark.studies.command import label_options
from screening.cli import labelled
from screening.cli.common import DeviceOption, TaskOption
from screening.core.errors import ScreeningError


def train(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Your labelled images.")],
    task: TaskOption,
    name: Annotated[str, typer.Option(help="For the new encoder, whose model is then NAME-cnn.")],
    labels: labelled.Labels = None,
    everyone_tested: labelled.EveryoneTested = False,
    positive: labelled.Positive = None,
    negative: labelled.Negative = None,
    file_column: labelled.FileColumn = None,
    label_column: labelled.LabelColumn = None,
    person_column: labelled.PersonColumn = None,
    start: Annotated[
        str | None,
        typer.Option("--from", help="A shipped network or a timm name. By default, the task's shipped network."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Batches of 16. By default, 20 passes, and 200 steps or more.")
    ] = None,
    rate: Annotated[float, typer.Option(min=0, help="The highest learning rate.")] = 1e-4,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="For the report and the model. By default, in your store.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Fine-tune a network on your folder, fit its profile, and compare it with the active one. Run again to resume."""
    from screening.models import libraries

    if not (libraries.present() and find_spec("cv2")):
        raise ScreeningError(
            'Training needs the `models` extra: pip install ".[models]", or use python run.py benchmark train.'
        )
    from benchmark.labelled import overlap_cautions
    from benchmark.own.job import Job
    from screening import home
    from screening.calibration.review import Review
    from screening.models import catalogue

    job = Job(name=name, start=start, steps=steps, rate=rate, out=out or home.folder("trained") / name, device=device)
    proposal = job.run(folder, task, label_options(locals()))
    labelled.print_left_out(proposal.left_out)
    review, profile = Review(proposal), proposal.profile
    print(f"On {len(proposal.people)} held-out people:")
    for which, figures in review.figures.items():
        print(f"  {which}: AUROC {figures.auroc}, sensitivity {figures.sensitivity}, specificity {figures.specificity}")
    print(*filter(None, (review.worse, review.changes, review.guarantee)))
    judged = [catalogue.load(each.encoder) for each in (profile, proposal.old) if each]
    for caution in overlap_cautions(*judged):
        print(caution)
    print(f"The report is {job.out / 'report.html'}. The model is stored as {profile.model}, and is not active.")
    print(f"To use it: screening profiles activate {profile.name}")
    print(f"To take it to another computer: screening models export {profile.encoder} FOLDER")
