"""The chest study's picture panels."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from benchmark.data.files import picture
from benchmark.studies.statistics import Predictions
from screening import reports
from screening.models.encoder import Encoder
from screening.models.prepare import Views
from screening.pipeline import overlay
from screening.profiles.scoring import Head
from screening.tasks import Task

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


def heat_maps(encoder: Encoder, head: Head, table: pd.DataFrame, task: Task) -> str:
    def drawn(image: Image.Image) -> Image.Image:
        encoded = encoder.encode(views := Views(image))
        heat = encoder.heat(encoded, head.matrix[1] - head.matrix[0], head.feature)
        return overlay.draw(views, heat, encoded.view.box) if np.ptp(heat) else image

    test = table[table.split == "test"]
    return _panel(
        [[(drawn(picture(image)), name) for image in test.image[test.label == name][:_ACROSS]] for name in task.classes]
    )
