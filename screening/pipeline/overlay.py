"""Draw a heat map where it belongs on the picture."""

import io
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from screening import home
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.images.raster import OVERLAY_MARK
from screening.models.prepare import Box, Views


def place(heat: np.ndarray, box: Box, size: tuple[int, int]) -> np.ndarray:
    """Stretch a map over `box` on a canvas of `size`, as levels 0..255."""
    left, top, right, bottom = map(round, box)
    levels = Image.fromarray((255 * (heat - heat.min()) / np.ptp(heat)).astype(np.uint8))
    canvas = Image.new("L", size)
    canvas.paste(levels.resize((max(right - left, 1), max(bottom - top, 1)), Image.Resampling.BICUBIC), (left, top))
    return np.asarray(canvas)


def layer(views: Views, heat: np.ndarray, box: Box) -> Image.Image:
    """A transparent sheet to stretch over the picture. What the model did not see is dimmed, outside a white frame."""
    if not np.ptp(heat) > 0:
        raise ScreeningError(_("No heat map: no part of the image raised the score more than another."))
    size = views.shown.size
    left, top, right, bottom = (edge * size[0] / views.image.width for edge in box)
    frame = (round(left), round(top), round(right), round(bottom))
    colours = Image.fromarray(_palette().take(place(heat, frame, size), axis=0))
    sheet = Image.new("RGBA", size, (0, 0, 0, 128))
    sheet.paste(colours.crop(frame), frame)
    ImageDraw.Draw(sheet).rectangle((frame[0] - 1, frame[1] - 1, frame[2], frame[3]), outline="white")
    return sheet


def draw(views: Views, heat: np.ndarray, box: Box) -> Image.Image:
    shown, sheet = views.shown.copy(), layer(views, heat, box)
    shown.paste(sheet, mask=sheet)
    return shown


@cache
def _palette() -> np.ndarray:
    """Clear, blue, cyan, white-hot yellow: it rises in lightness, and shows on a grey film and an orange retina."""
    stops = np.array([(30, 0, 200, 0), (30, 40, 255, 40), (0, 150, 255, 115), (0, 240, 200, 140), (255, 255, 60, 170)])
    return np.stack([np.interp(range(256), (0, 60, 130, 195, 255), band) for band in stops.T], 1).astype(np.uint8)


def file_for(folder: Path, name: str, task: str) -> Path:
    return folder / f"{name}.{task}.png"


def save(drawn: Image.Image, path: Path) -> None:
    """Marked, so that a later batch does not screen it as a patient."""
    notes, file = PngInfo(), io.BytesIO()
    notes.add_text("Comment", OVERLAY_MARK)
    drawn.save(file, "PNG", compress_level=1, pnginfo=notes)
    home.write(path, file.getvalue())
