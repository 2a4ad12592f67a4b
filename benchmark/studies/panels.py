"""The chest study's picture panels."""

from contextlib import suppress

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from benchmark.data.files import picture
from benchmark.studies.record import Run
from benchmark.studies.statistics import Predictions
from screening import reports
from screening.calibration.scorer import Scorer
from screening.core.errors import CannotAssess
from screening.models.prepare import Views
from screening.pipeline import overlay

_ACROSS, _SIDE = 6, 160


def _panel(rows: list[list[tuple[Image.Image, str]]]) -> str:
    sheet = Image.new("RGB", (_ACROSS * _SIDE, len(rows) * (_SIDE + 20)), "white")
    for down, row in enumerate(rows):
        for across, (image, caption) in enumerate(row):
            left, top = across * _SIDE, down * (_SIDE + 20)
            sheet.paste(image.resize((_SIDE - 4, _SIDE - 4)), (left, top))
            ImageDraw.Draw(sheet).text((left, top + _SIDE - 2), caption, "black", font_size=13)
    return reports.embedded(sheet)


def samples(test: pd.DataFrame, found: Predictions) -> str:
    rows = [np.flatnonzero(found.labels == label)[:_ACROSS] for label in (0, 1)]
    return _panel(
        [
            [(picture(test.image.iloc[i]), f"{test.label.iloc[i]}: {found.probabilities[i, 1]:.2f}") for i in row]
            for row in rows
        ]
    )


def add_heat_maps(run: Run, dataset: str, model: str, scorer: Scorer, test: pd.DataFrame) -> None:
    """The study's figure: healthy images on the left and diseased on the right, each above its Grad-CAM."""
    encoder, head, refers = scorer.encoder, scorer.head, np.array(scorer.task.refers)
    direction = head.matrix[refers].mean(0) - head.matrix[~refers].mean(0)

    def drawn(image: Image.Image) -> Image.Image:
        encoded = encoder.encode(views := Views(image), scorer.shrink)
        heat = encoder.heat(encoded, direction, head.feature)
        return overlay.draw(views, heat, encoded.view.box) if np.ptp(heat) else image

    sick = test.label.isin(scorer.task.referable)
    shown = pd.concat([test[~sick].head(_ACROSS // 2), test[sick].head(_ACROSS // 2)])
    above = list(zip(map(picture, shown.image), shown.label, strict=True))
    with suppress(CannotAssess), run.attempt(f"Grad-CAM of {model}"):
        below = [(drawn(image), "") for image, _ in above]
        run.pictures[dataset][f"Grad-CAM of {model}, for disease"] = _panel([above, below])
