"""What can be told about a picture without a network: its size, its borders and its light."""

import numpy as np
from PIL import Image

from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.models.prepare import Views
from screening.pipeline.gate.network import gate_view

MIN_SIDE = 160
MIN_FILM = 200  # pixels along the longer side, less the borders
MIN_FIELD = 340  # pixels across the retina
# A 400 px copy of a camera's whole frame leaves the retina fewer pixels than that, and is still assessed.
WHOLE_FRAME, MIN_FIELD_IN_FRAME = 380, 240
MAX_LIGHT_BORDER = 0.08  # of the width or height
MIN_FILM_SHARE = 0.4  # of the picture's area
MAX_UNLIT = 0.04
_WELL_LIT = (30, 200)  # mean grey levels
_LINES = 100
_MIDDLE = np.hypot(*(np.indices((_LINES, _LINES)) / _LINES - 0.5)) < 0.34  # of a field: no camera's frame cuts it


def check_usable(image: Image.Image) -> None:
    if min(image.size) < MIN_SIDE:
        raise CannotAssess(Code.TOO_SMALL, limit=MIN_SIDE)
    darkest, brightest = np.percentile(_sampled(image), (1, 99))
    if brightest - darkest < 4:
        raise CannotAssess(Code.BLANK)


def framing_fault(views: Views, kind: Kind) -> Code | None:
    grey = _sampled(views.image)
    (top, light_top), (bottom, _), (left, light_left), (right, light_right) = map(
        _border, (grey, grey[::-1], grey.T, grey.T[::-1])
    )
    # A light band below is left out: an abdomen is often white from side to side.
    if max(2 * light_top, light_left + light_right) > MAX_LIGHT_BORDER:
        return Code.BORDER
    if kind == "fundus":
        needed = MIN_FIELD_IN_FRAME if max(views.image.size) >= WHOLE_FRAME else MIN_FIELD
        return Code.REDUCED if field_width(views) < needed else None
    width, height = 1 - left - right, 1 - top - bottom
    if max(width * views.image.width, height * views.image.height) < MIN_FILM:
        return Code.REDUCED
    return Code.BORDER if width * height < MIN_FILM_SHARE else None


def poorly_lit(views: Views) -> bool:
    """Whether the middle of the retina is very dark or very bright."""
    return not _WELL_LIT[0] < _sampled(gate_view(views, "fundus").image)[_MIDDLE].mean() < _WELL_LIT[1]


def partly_unlit(views: Views) -> bool:
    """Whether some of the middle of the retina is black. Even a dark macula is redder than that."""
    red = _sampled(gate_view(views, "fundus").image.getchannel("R"))[_MIDDLE]
    return bool(np.mean(red < 0.08 * np.percentile(red, 90)) > MAX_UNLIT)


def field_width(views: Views) -> float:
    left, _, right, _ = gate_view(views, "fundus").box
    return right - left


def _sampled(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((_LINES, _LINES), Image.Resampling.NEAREST).convert("L"))


def _border(lines: np.ndarray) -> tuple[float, float]:
    """The share of the first lines that are of one shade each, and the share that are also not black."""
    darkest, brightest = np.sort(lines)[:, [2, -3]].T  # lettering in a border does not end it
    flat = np.logical_and.accumulate(brightest - darkest <= 4)
    return float(flat.mean()), float(np.mean(flat & (darkest > 80)))
