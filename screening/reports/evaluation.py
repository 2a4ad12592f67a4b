"""An evaluation as a page, and as the files of its folder."""

from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from screening import home
from screening.calibration import verification
from screening.calibration.evaluation import Evaluation
from screening.core.errors import CannotAssess, ScreeningError
from screening.pipeline.screener import Screener
from screening.reports import plots, render
from screening.tables.writing import write_frame

_PICTURE = (320, 320)
_FILES = ("report.html", "predictions.csv", "subgroups.csv", "results.csv")
_OUR_HEADER = "dataset,model,method,metric,value,low,high,people"


class Mistake(NamedTuple):
    file: str
    positive: bool
    probability: float
    picture: Image.Image | None


def fragment(evaluation: Evaluation) -> str:
    """For the app. `document` takes it as it is, since its pictures take a while to draw."""
    return render("evaluation.html", **_values(evaluation))


def document(evaluation: Evaluation, page: str) -> str:
    return render("evaluation_report.html", evaluation=evaluation, page=page)


def check_ours(folder: Path) -> None:
    """An earlier evaluation may be replaced, but nothing else."""
    results = folder / "results.csv"
    if results.is_file() and results.read_text("utf-8-sig", "replace").partition("\n")[0].strip() == _OUR_HEADER:
        return
    for name in _FILES:
        if (folder / name).exists():
            raise ScreeningError(f"{folder / name} exists, and is not from an evaluation. Name another folder.")


def save(evaluation: Evaluation, folder: Path, page: str = "") -> list[Path]:
    whole = document(evaluation, page or fragment(evaluation))
    for name in ("results", "predictions", "subgroups"):
        write_frame(getattr(evaluation, name), folder / f"{name}.csv")
    home.write(folder / "report.html", whole)
    return [folder / name for name in _FILES]


def _values(evaluation: Evaluation) -> dict[str, Any]:
    judged = [each for each in evaluation.contenders if "auroc" in evaluation.figures[each.name]]
    curves = {each.name: plots.curve(evaluation.assessed(each.name), "probability") for each in judged}
    calibrated = {each.name: curves[each.name] for each in judged if each.screener}
    return {
        "evaluation": evaluation,
        "verification": verification,
        "roc": plots.roc(curves),
        "reliability": plots.reliability(calibrated) if calibrated else "",
        "mistakes": {each.name: _mistakes(evaluation, each.name, each.screener) for each in judged if each.screener},
    }


def _mistakes(evaluation: Evaluation, name: str, screener: Screener) -> list[Mistake]:
    return [
        Mistake(row.file, row.positive, row.probability, _picture(evaluation, row.place, screener))
        for row in evaluation.worst_errors(name).itertuples()
    ]


def _picture(evaluation: Evaluation, place: int, screener: Screener) -> Image.Image | None:
    """With its heat map where the model has one."""
    scan = evaluation.cohort.images[place].open()
    try:
        picture = scan.views.shown.copy()
        picture = screener.overlay(scan)
    except CannotAssess:
        return None
    except ScreeningError:
        pass
    picture.thumbnail(_PICTURE)
    return picture
