"""Cameras and reporting programs print the patient's details beside a fundus, where they pass for part of its field."""

import numpy as np
from PIL import Image, ImageDraw

_CELLS = 200  # along the long side of the sample in which the retina is found
_STROKE = 5  # cells; what is thinner is lettering


def without_caption(image: Image.Image) -> Image.Image:
    """All around a round retina is made black, if lettering or a page there would be taken for part of it.

    Any other picture is left exactly as it is, and so is one with a second retina in it.
    """
    cell = max(image.size) / _CELLS
    if image.mode != "RGB" or min(image.size) < 20 * max(cell, 3):
        return image
    sample = np.asarray(image.resize([round(side / cell) for side in image.size], Image.Resampling.NEAREST), np.int16)
    warm = sample[..., 0] - sample[..., 2] > 12
    page = _page(sample, warm)
    solid = _opened(_lit(np.where(page, 0, sample[..., 0])))
    left, right = _longest_run(solid.sum(axis=0) > 0)
    top, bottom = _longest_run(solid[:, left:right].sum(axis=1) > 0)
    outside = np.ones_like(solid)
    outside[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = False
    if not (outside & (page | (sample[..., 0] > 80))).any() or (outside & solid & warm).any():
        return image
    retina = solid[top:bottom, left:right]
    if (middle := _middle_row(retina)) is None or warm[top:bottom, left:right][retina].mean() < 0.5:
        return image

    # The models take a row or column for part of the field when 6% of it is lit.
    lit = _lit(np.asarray(image.getchannel(0)))
    columns, rows = (np.flatnonzero(lit.mean(axis) > 0.06) / cell for axis in (0, 1))
    if all(
        ((start - 2 <= span) & (span <= end + 2)).all()
        for span, start, end in ((columns, left, right), (rows, top, bottom))
    ):
        return image
    mask = Image.new("1", image.size)
    ImageDraw.Draw(mask).circle((cell * (left + right) / 2, cell * (top + middle)), cell * (right - left + 1) / 2, 1)
    band = (0, round(cell * top), image.width, round(cell * bottom))
    cleared = Image.new("RGB", image.size)
    cleared.paste(image.crop(band), band, mask.crop(band))
    return cleared


def _lit(red: np.ndarray) -> np.ndarray:
    dark, bright = np.percentile(red[::8, ::8], (2, 90))
    return red > int(dark + max(0.1 * (bright - dark), 4))


def _page(sample: np.ndarray, warm: np.ndarray) -> np.ndarray:
    """Where the picture has the colour of a corner that is neither black nor a retina's."""
    page = np.zeros_like(warm)
    for corner in ((0, 0), (0, -1), (-1, 0), (-1, -1)):
        if sample[corner].max() > 24 and not warm[corner]:
            page |= np.abs(sample - sample[corner]).max(axis=2) <= 10
    return page


def _opened(mask: np.ndarray) -> np.ndarray:
    """Without whatever a square of `_STROKE` cells does not fit into."""
    for combine, margin in ((np.logical_and, 0), (np.logical_or, _STROKE - 1)):
        mask = np.pad(mask, margin)
        for _ in ("rows", "columns"):
            mask = combine.reduce([mask[shift : len(mask) - _STROKE + 1 + shift] for shift in range(_STROKE)]).T
    return mask


def _longest_run(lit: np.ndarray) -> list[int]:
    runs = np.flatnonzero(np.diff(lit, prepend=False, append=False)).reshape(-1, 2)
    return max(runs.tolist(), key=lambda run: run[1] - run[0], default=[0, 0])


def _middle_row(shape: np.ndarray) -> float | None:
    """Of the circle that a shape is, or None. Cameras cut off a circle's top and bottom, but not its sides."""
    height, width = shape.shape
    if not 30 <= 0.6 * width <= height <= 1.05 * width:
        return None
    chords = shape.sum(axis=1)
    middle = float(np.flatnonzero(chords >= 0.95 * chords.max()).mean() + 0.5)
    rows, columns = np.ogrid[:height, :width]
    circle = np.hypot(rows + 0.5 - middle, columns + 0.5 - width / 2) <= width / 2
    return middle if np.mean(circle != shape) < 0.08 else None
