"""What a gate's network is shown, and what it answers."""

import numpy as np
from PIL import Image

from screening.core.records import Kind
from screening.models.prepare import FIELD_SIDE, View, Views

SIZE = 160
DETAIL_SIZE = 2 * SIZE

# The outputs, in order. All but the novelty are log-odds; the appearance follows them.
OVERVIEW = ("wrong", "covered", "cut_off", "tone", "unclear", "left", "disc", "macula")
DETAIL = ("enlarged", "compressed", "grainy")
OUTPUTS = (*OVERVIEW, *DETAIL, "novelty")


def gate_view(views: Views, kind: Kind) -> View:
    return views.base("L") if kind == "chest" else views.base("RGB", field=True)


def detail(view: Image.Image, kind: Kind) -> np.ndarray:
    """In grey, at about the scale that the encoders work at: the whole film, or the middle of the field."""
    if kind == "chest":
        return np.asarray(view.resize((DETAIL_SIZE, DETAIL_SIZE), Image.Resampling.BICUBIC))
    margin = (FIELD_SIDE - DETAIL_SIZE) // 2
    return np.asarray(view.convert("L"))[margin:-margin, margin:-margin]


def interleaved(grey: np.ndarray) -> np.ndarray:
    """Four planes of half the size, so that the detail can share one input with the overview."""
    return np.stack([grey[y::2, x::2] for y in (0, 1) for x in (0, 1)]) * np.float32(1 / 255)


def inputs(views: Views, kind: Kind) -> np.ndarray:
    view = gate_view(views, kind)
    return np.concatenate([view.pixels(SIZE), interleaved(detail(view.image, kind))])
